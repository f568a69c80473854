"""What is remembered so that nothing is done or paid for twice."""

from django.db import models
from django.utils import timezone

from runs.models.repositories import Repository


class Baseline(models.Model):
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="baselines")
    key = models.CharField(max_length=64)  # A digest of the commit, the environment and the checks.
    data = models.BinaryField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "key"], name="one_baseline_a_key")]

    def __str__(self) -> str:
        return self.key


class Lesson(models.Model):
    """How one name of a library's API became another. It never holds a repository's own code."""

    ecosystem = models.CharField(max_length=20)
    name = models.CharField(max_length=250, db_index=True)
    old_version = models.TextField()
    new_version = models.TextField()
    old = models.TextField()
    new = models.TextField()

    def __str__(self) -> str:
        return f"{self.old} → {self.new}"


class Sighting(models.Model):
    """When we first saw a release whose registry gives no date."""

    key = models.CharField(max_length=500, unique=True)
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.key


class Delivery(models.Model):
    """A webhook that has been handled."""

    key = models.CharField(max_length=300, unique=True)
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.key
