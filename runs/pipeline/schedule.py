"""What happens by the clock. Two ticks at once do no harm."""

from contextlib import suppress
from datetime import timedelta

from django.db import close_old_connections, transaction
from django.db.models import Q
from django.utils import timezone

from runs.errors import UserError
from runs.models import AuditEntry, Delivery, Group, Hold, Installation, Job, Repository
from runs.pipeline import decisions, jobs, notify, publish, repositories
from runs.pipeline.policies import policy_of
from runs.pipeline.pulls import polling
from runs.triage.schedule import next_sweep

RESCAN = timedelta(hours=6)  # How soon a new advisory is noticed.
REDELIVERY = timedelta(days=1)  # A webhook that comes again later costs one more look.
LOWERED = timedelta(days=1)  # How long hasty approvals keep the cap on open pull requests down.
NEVER = timedelta(days=3650)


def tick() -> None:
    close_old_connections()
    if not Installation.get().paused:
        _start_sweeps()
        _rescan()
        _wake_snoozes()
        polling.enqueue_due()
    _lift_review_caps()
    Delivery.objects.filter(at__lt=timezone.now() - REDELIVERY).delete()
    notify.enqueue_if_due()


def _start_sweeps() -> None:
    now = timezone.now()
    due = Q(next_sweep_at=None) | Q(next_sweep_at__lte=now)
    for repository in Repository.objects.filter(due, scheduled=True):
        with suppress(UserError), transaction.atomic():
            following = next_sweep(policy_of(repository), repository.location, now) or now + NEVER
            unchanged = Repository.objects.filter(pk=repository.pk, next_sweep_at=repository.next_sweep_at)
            if unchanged.update(next_sweep_at=following) and repository.next_sweep_at:
                repositories.request_sweep(None, repository)


def _rescan() -> None:
    stale = Q(scan_tried_at=None) | Q(scan_tried_at__lt=timezone.now() - RESCAN)
    asked = Job.objects.filter(kind="scan").values("subject")
    for repository in Repository.objects.filter(stale, scheduled=True).exclude(pk__in=asked)[:5]:
        jobs.enqueue("scan", repository.pk, repository)


def _lift_review_caps() -> None:
    recent = AuditEntry.objects.filter(action="lowered the cap", at__gt=timezone.now() - LOWERED)
    for repository in Repository.objects.exclude(review_cap=None).exclude(name__in=recent.values("subject")):
        if Repository.objects.filter(pk=repository.pk).exclude(review_cap=None).update(review_cap=None):
            repository.review_cap = None
            AuditEntry.record(None, "lifted the cap", repository)
            with suppress(UserError):
                publish.release(repository)


@transaction.atomic
def _wake_snoozes() -> None:
    for hold in Hold.objects.filter(kind=Hold.Kind.SNOOZED, until__lte=timezone.now()):
        asleep = hold.repository.groups.filter(state=Group.State.WAITING, category=Group.Category.BLOCKED)
        held = asleep.filter(updates__name=hold.name, updates__target=hold.version)
        for group in held.select_for_update(of=["self"]):  # Or waking could undo a person's click.
            decisions.wake(group)
        hold.delete()
