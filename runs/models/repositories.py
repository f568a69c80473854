"""Repositories, and what their last scan found."""

from django.db import models
from django.utils import timezone

from runs.models.installation import Forge
from runs.models.people import Team


class Health(models.Model):
    """Counts kept beside the rows that they sum up, so that lists need not read those."""

    dependency_count = models.PositiveIntegerField(default=0)
    patch_count = models.PositiveIntegerField(default=0)
    minor_count = models.PositiveIntegerField(default=0)
    major_count = models.PositiveIntegerField(default=0)
    unknown_count = models.PositiveIntegerField(default=0)
    advisory_count = models.PositiveIntegerField(default=0)
    libyears = models.FloatField(default=0)

    class Meta:
        abstract = True


class Repository(Health):
    class BotMode(models.TextChoices):
        WATCH = "watch"
        COMMENT = "comment"
        FIX = "fix"

    class Readiness(models.TextChoices):
        UNKNOWN = "unknown", "Not tried yet"
        READY = "ready", "Ready"
        NO_PROJECT = "no_project", "No Python or JavaScript project"
        NO_TESTS = "no_tests", "No tests found"
        INSTALL = "install", "Does not install"
        RED = "red", "No test passes"

    name = models.CharField(max_length=300)
    location = models.CharField(max_length=1000, unique=True)  # A clone URL or an absolute path.
    forge = models.ForeignKey(Forge, models.SET_NULL, null=True, blank=True, related_name="repositories")
    full_name = models.CharField(max_length=300, blank=True)  # On the forge.
    branch = models.CharField(max_length=250, blank=True)  # Empty for the remote's default.
    team = models.ForeignKey(Team, models.SET_NULL, null=True, blank=True, related_name="repositories")
    scheduled = models.BooleanField(default=True)  # False for one that only the command line has used.
    policy = models.TextField(blank=True)
    policy_file = models.TextField(blank=True)  # greenbump.toml as last read from the base branch.
    bot_policy = models.JSONField(default=dict, blank=True)  # On offer for import: file, policy, left_out.
    bot_mode = models.CharField(max_length=20, choices=BotMode, default=BotMode.WATCH)
    review_cap = models.PositiveIntegerField(null=True, blank=True)  # Set when approvals came too fast.

    commit = models.CharField(max_length=64, blank=True)
    scanned_at = models.DateTimeField(null=True, blank=True)
    scan_tried_at = models.DateTimeField(null=True, blank=True)
    scan_error = models.TextField(blank=True)
    audit_error = models.TextField(blank=True)
    problems = models.JSONField(default=list, blank=True)  # Each has file, line and message.
    readiness = models.CharField(max_length=20, choices=Readiness, default=Readiness.UNKNOWN)
    readiness_detail = models.TextField(blank=True)
    inferred = models.JSONField(default=dict, blank=True)  # A project's folder to sentences.
    flaky_tests = models.JSONField(default=list, blank=True)
    swept_at = models.DateTimeField(null=True, blank=True)
    next_sweep_at = models.DateTimeField(null=True, blank=True)
    polled_at = models.DateTimeField(null=True, blank=True)
    poll_error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.name

    @property
    def is_local(self) -> bool:
        return self.location.startswith("/")


class Snapshot(Health):
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="snapshots")
    day = models.DateField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "day"], name="one_snapshot_a_day")]

    def __str__(self) -> str:
        return f"{self.repository} on {self.day}"


class Dependency(models.Model):
    """Every direct dependency, and the transitive ones that have an advisory."""

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="dependencies")
    ecosystem = models.CharField(max_length=20)
    name = models.CharField(max_length=250)
    project = models.TextField()
    file = models.TextField()
    line = models.PositiveIntegerField(default=0)
    spec = models.TextField(blank=True)
    direct = models.BooleanField(default=True)
    scope = models.CharField(max_length=20, default="runtime")
    via = models.TextField(blank=True)
    status = models.CharField(max_length=20)
    current = models.TextField(blank=True)
    base = models.TextField(blank=True)  # With no `current`, the highest release that the range admits.
    target = models.TextField(blank=True)
    kind = models.CharField(max_length=10, blank=True)
    patch = models.TextField(blank=True)
    minor = models.TextField(blank=True)
    next_major = models.TextField(blank=True)
    published = models.DateTimeField(null=True, blank=True)  # Of the target.
    libyears = models.FloatField(null=True, blank=True)
    notice = models.TextField(blank=True)  # Yanked or deprecated, held back, or why it is unknown.

    class Meta:
        indexes = [models.Index(fields=["name", "ecosystem", "status"])]

    def __str__(self) -> str:
        return f"{self.name} in {self.file}"


class Advisory(models.Model):
    id = models.CharField(max_length=100, primary_key=True)
    aliases = models.JSONField(default=list)
    summary = models.TextField(blank=True)
    severity = models.CharField(max_length=20, blank=True)
    malicious = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.id


class Exposure(models.Model):
    advisory = models.ForeignKey(Advisory, models.CASCADE, related_name="exposures")
    dependency = models.ForeignKey(Dependency, models.CASCADE, related_name="exposures")
    fixed = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.advisory_id} in {self.dependency}"
