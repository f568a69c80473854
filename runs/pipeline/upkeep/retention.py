"""What leaves the database with age. Decisions, evidence, transcripts and the audit log never do."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from runs.models import Baseline, Event, Group, Run
from runs.wording import count


def drop_old_output(days: int) -> None:
    """Steps, notes and commands stay, and so does all of a run whose group is still open."""
    output = Event.objects.filter(kind=Event.Kind.OUTPUT)
    old = Run.objects.filter(finished_at__lt=timezone.now() - timedelta(days=days))
    settled = old.exclude(group__state__in=Group.LIVE).filter(Exists(output.filter(run=OuterRef("pk"))))
    note = f"What the commands printed was removed after {count(days, 'day')}."
    for run, ended in list(settled.values_list("pk", "finished_at")):
        with transaction.atomic():  # One run at a time, so that no other writer waits for long.
            if output.filter(run=run).delete()[0]:
                Event.objects.create(run_id=run, kind=Event.Kind.NOTE, text=note, at=ended or timezone.now())


def drop_old_baselines(days: int) -> None:
    Baseline.objects.filter(created_at__lt=timezone.now() - timedelta(days=days)).delete()
