"""Groups, what people decide about them, and their pull requests."""

from django.db import models
from django.utils import timezone

from runs.models.people import User
from runs.models.repositories import Repository


class Group(models.Model):
    class Category(models.TextChoices):
        SECURITY = "security", "Security"
        SAFE_PATCH = "safe_patch", "Patch"
        MINOR_FEATURE = "minor_feature", "Minor"
        MAJOR_MIGRATION = "major_migration", "Major"
        BLOCKED = "blocked", "Blocked"

    class Decision(models.TextChoices):
        ACCEPTED = "accepted"
        ESCALATED = "escalated"
        DEFERRED = "deferred"

    class State(models.TextChoices):
        WORKING = "working"  # A run is queued or under way.
        WAITING = "waiting"  # In the inbox, under its decision.
        APPROVED = "approved"  # On its way to the forge.
        PUBLISHED = "published"  # Its pull request is open, or with no forge its branch is made.
        MERGED = "merged"
        CLOSED = "closed"
        REJECTED = "rejected"
        SUPERSEDED = "superseded"

    class Origin(models.TextChoices):
        SWEEP = "sweep"
        PERSON = "person"
        BOT = "bot"

    LIVE = (State.WORKING, State.WAITING, State.APPROVED, State.PUBLISHED)

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="groups")
    title = models.TextField()
    category = models.CharField(max_length=20, choices=Category)
    origin = models.CharField(max_length=20, choices=Origin, default=Origin.SWEEP)
    state = models.CharField(max_length=20, choices=State, default=State.WORKING)
    decision = models.CharField(max_length=20, choices=Decision, blank=True)
    reasons = models.JSONField(default=list, blank=True)  # The first one is the headline.
    verdict = models.CharField(max_length=20, blank=True)
    risk = models.CharField(max_length=10, blank=True)
    urgency = models.IntegerField(default=0)  # Higher comes first.
    wake = models.TextField(blank=True)  # What will end a deferral.
    over_budget = models.BooleanField(default=False)
    problem = models.TextField(blank=True)  # Why publishing waits or failed, with the remedy.
    branch = models.CharField(max_length=250, blank=True)
    # The run whose result is on show. A newer one may be under way.
    run = models.ForeignKey("runs.Run", models.SET_NULL, null=True, blank=True, related_name="+")
    # The bot's group whose repair this one carries to a fresh pull request.
    replaces = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="successors")
    approved_commit = models.CharField(max_length=64, blank=True)
    approved_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    approved_at = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    decided_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        indexes = [models.Index(fields=["state", "decision", "-urgency", "id"])]

    def __str__(self) -> str:
        return f"{self.title} in {self.repository}"


class Update(models.Model):
    group = models.ForeignKey(Group, models.CASCADE, related_name="updates")
    ecosystem = models.CharField(max_length=20)
    name = models.CharField(max_length=250, db_index=True)
    current = models.TextField(blank=True)
    target = models.TextField()
    kind = models.CharField(max_length=10)
    projects = models.JSONField(default=list)
    scope = models.CharField(max_length=20, default="runtime")
    direct = models.BooleanField(default=True)
    fixes = models.JSONField(default=list, blank=True)  # Advisories, as runs.ecosystems.values has them.
    family = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.name} {self.target}"


class Hold(models.Model):
    """A person's no, or not yet. It is kept per package and version, so that regrouping cannot undo it."""

    class Kind(models.TextChoices):
        REJECTED = "rejected"
        CLOSED = "closed"
        SNOOZED = "snoozed"

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="holds")
    ecosystem = models.CharField(max_length=20)
    name = models.CharField(max_length=250)
    version = models.TextField()
    kind = models.CharField(max_length=20, choices=Kind)
    reason = models.TextField(blank=True)
    until = models.DateTimeField(null=True, blank=True)
    wakes_on_release = models.BooleanField(default=False)
    advisories = models.JSONField(default=list, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.name} {self.version} {self.kind}"


class PullRequest(models.Model):
    class State(models.TextChoices):
        OPEN = "open"
        MERGED = "merged"
        CLOSED = "closed"

    class Checks(models.TextChoices):
        PENDING = "pending"
        GREEN = "green"
        RED = "red"

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="pulls")
    group = models.OneToOneField(Group, models.SET_NULL, null=True, blank=True, related_name="pull")
    number = models.PositiveIntegerField()
    url = models.CharField(max_length=1000)
    title = models.TextField()
    author = models.CharField(max_length=200, blank=True)
    by_bot = models.BooleanField(default=False)
    branch = models.CharField(max_length=250)
    head = models.CharField(max_length=64)
    head_at = models.DateTimeField(default=timezone.now)  # When we first saw that commit.
    pushed = models.CharField(max_length=64, blank=True)  # The last commit that we pushed to it.
    adopted = models.CharField(max_length=64, blank=True)  # The bot's commit that its group describes.
    state = models.CharField(max_length=20, choices=State, default=State.OPEN)
    checks = models.CharField(max_length=20, choices=Checks, blank=True)  # Empty where there are none.
    check_names = models.JSONField(default=list, blank=True)  # Those that later commits must pass too.
    conflict = models.BooleanField(default=False)
    status = models.TextField(blank=True)  # What we last did about it, or wait for.
    handled = models.CharField(max_length=200, blank=True)  # The state of it that we last acted on.
    attempts = models.PositiveIntegerField(default=0)  # Repairs by the model that nobody asked for.
    said = models.CharField(max_length=64, blank=True)  # A digest of our comment.
    heard = models.BigIntegerField(default=0)  # The last comment with a request that we took up.
    changed_at = models.DateTimeField(null=True, blank=True)  # By the forge's clock.
    looked_at = models.DateTimeField(null=True, blank=True)
    merge_commit = models.CharField(max_length=64, blank=True)
    opened_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, blank=True)
    reverted_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "number"], name="one_row_a_pull")]

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"

    def save_with(self, **fields: object) -> None:
        """Writes these fields alone, since several jobs keep different parts of the row."""
        for name, value in fields.items():
            setattr(self, name, value)
        self.save(update_fields=list(fields))


class Lookout(models.Model):
    """How a repository's forge is being watched, and what the last poll saw."""

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True, related_name="lookout")
    due_at = models.DateTimeField(default=timezone.now)
    branch = models.CharField(max_length=250, blank=True)
    base = models.CharField(max_length=64, blank=True)
    bot_mode = models.CharField(max_length=20, blank=True)
    hook = models.CharField(max_length=64, blank=True)  # A digest of the last attempt to install the webhook.
    hook_note = models.TextField(blank=True)  # Why there is none.
    heard_at = models.DateTimeField(null=True, blank=True)  # When a webhook last came.
    said = models.CharField(max_length=64, blank=True)  # A digest of the summary comment.

    def __str__(self) -> str:
        return f"the lookout on {self.repository}"
