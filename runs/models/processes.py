from django.db import models
from django.utils import timezone


class Process(models.Model):
    """A web server, worker or scheduler, as it last reported itself."""

    class Role(models.TextChoices):
        WEB = "web", "Web server"
        SCHEDULER = "scheduler", "Scheduler"
        QUICK = "quick", "Quick worker"  # A worker's role is the name of its queue.
        SLOW = "slow", "Slow worker"

    name = models.CharField(max_length=200, primary_key=True)  # The leases that it holds start with this.
    host = models.CharField(max_length=200)
    role = models.CharField(max_length=20, choices=Role)
    slots = models.PositiveIntegerField(default=0)
    key = models.CharField(max_length=64)  # A digest of the key that it encrypts with.
    sandbox = models.CharField(max_length=20, blank=True)
    problem = models.TextField(blank=True)  # Why it has no sandbox.
    disk_free = models.BigIntegerField()
    disk_total = models.BigIntegerField()
    seen_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.get_role_display()} on {self.host}"
