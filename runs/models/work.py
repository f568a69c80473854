"""Runs with their records, and the jobs that workers claim."""

from functools import cached_property

import msgspec
from django.db import models
from django.utils import timezone

from runs.models.groups import Group
from runs.models.repositories import Repository
from runs.trial.values import Outcome


class Run(models.Model):
    """One pass of a group through the pipeline, or a sweep, which has no group and starts such passes."""

    class Kind(models.TextChoices):
        UPGRADE = "upgrade"  # Repairs what breaks.
        TRIAL = "trial"  # Started by a sweep or a bot's pull request.
        REFRESH = "refresh"  # Carries a result over to a base that has moved.
        SWEEP = "sweep"
        FIRST_PASS = "first_pass"  # Scan and baseline only.
        EVALUATION = "evaluation"
        REPLAY = "replay"  # One attempt of an evaluation at a past upgrade.

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        FINISHED = "finished"
        CANCELLED = "cancelled"
        STOPPED = "stopped"  # By something other than the upgrade; `error` says what.

    ACTIVE = (State.QUEUED, State.RUNNING)

    repository = models.ForeignKey(Repository, models.CASCADE, related_name="runs")
    group = models.ForeignKey(Group, models.CASCADE, null=True, blank=True, related_name="runs")
    sweep = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="runs")
    earlier = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="+")
    kind = models.CharField(max_length=20, choices=Kind)
    request = models.TextField(blank=True)  # What a reviewer asked to have changed in `earlier`.
    state = models.CharField(max_length=20, choices=State, default=State.QUEUED, db_index=True)
    step = models.CharField(max_length=200, blank=True)
    cancelling = models.BooleanField(default=False)
    error = models.TextField(blank=True)
    verdict = models.CharField(max_length=20, blank=True)
    base = models.CharField(max_length=64, blank=True)
    commit = models.CharField(max_length=64, blank=True)
    repaired = models.BooleanField(default=False)
    dollars = models.FloatField(default=0)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    started_at = models.DateTimeField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"run {self.pk}"


class Evidence(models.Model):
    """The heavy part of a finished run, apart from it so that lists stay light."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="evidence")
    data = models.TextField()
    diff = models.TextField(blank=True)
    lockfiles = models.JSONField(default=list)  # Those among the diff's files that a manager wrote.
    patch = models.BinaryField(default=bytes)  # For `git am`.
    bundle = models.BinaryField(default=bytes)

    def __str__(self) -> str:
        return f"evidence of run {self.run_id}"

    @cached_property
    def outcome(self) -> Outcome:
        return msgspec.json.decode(self.data, type=Outcome)


class Event(models.Model):
    """Append-only. A run's events have one writer, so their ids are a cursor that misses nothing."""

    class Kind(models.TextChoices):
        STEP = "step"
        NOTE = "note"
        COMMAND = "command"
        OUTPUT = "output"  # Whole lines, with the colour codes that the command printed.
        TURN = "turn"  # A runs.agent.values.Turn as JSON.

    run = models.ForeignKey(Run, models.CASCADE, related_name="events", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    text = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["run", "id"])]

    def __str__(self) -> str:
        return f"{self.kind} of run {self.run_id}"


class Spend(models.Model):
    """One model request. It counts at its reserved price until the real one is known."""

    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="spends")
    dollars = models.FloatField()
    at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"${self.dollars:.2f}"


class Job(models.Model):
    """Work that is owed. The row goes when the work is done, and its key keeps out a second one."""

    key = models.CharField(max_length=100, unique=True)
    kind = models.CharField(max_length=20)
    subject = models.BigIntegerField()  # The id of what `kind` works on.
    repository = models.ForeignKey(Repository, models.CASCADE, null=True, related_name="jobs")
    queue = models.CharField(max_length=10)
    not_before = models.DateTimeField(default=timezone.now)
    turn_at = models.DateTimeField(default=timezone.now)  # When its repository last joined the line.
    worker = models.CharField(max_length=200, blank=True)
    lease_until = models.DateTimeField(null=True, blank=True)
    attempts = models.PositiveIntegerField(default=0)
    again = models.BooleanField(default=False)  # Asked for once more while it ran.
    problem = models.TextField(blank=True)  # Why the last attempt was put off.
    limited = models.BooleanField(default=False)  # That was a forge's rate limit.

    def __str__(self) -> str:
        return self.key
