"""What a person decides about a group."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from runs.errors import UserError
from runs.models import AuditEntry, Group, Hold, Repository, User
from runs.pipeline import jobs, lessons, records
from runs.pipeline.access import require_maintainer
from runs.triage import values
from runs.triage.decision import rule
from runs.triage.selection import snooze_wake

# Three approvals of repaired code within a minute cannot each have been read.
HASTY_COUNT, HASTY_SPAN, HASTY_CAP = 3, timedelta(minutes=1), 3


@transaction.atomic
def approve(user: User | None, group: Group, commit: str, *, despite_verdict: bool = False) -> None:
    """Binds the approval to `commit`, the one that was shown. Approving it twice changes nothing."""
    record_approval(user, group, commit, despite_verdict)
    if group.state == Group.State.APPROVED:
        jobs.enqueue("publish", group.pk, group.repository)


@transaction.atomic
def record_approval(user: User | None, group: Group, commit: str, despite_verdict: bool) -> None:
    require_maintainer(user, group.repository)
    group.refresh_from_db(from_queryset=Group.objects.select_for_update())
    approved = group.state in (Group.State.APPROVED, Group.State.PUBLISHED)
    if approved and group.runs.filter(commit=commit).exists():
        return
    _require_waiting(group)
    if not (group.run and group.run.commit):
        raise UserError(f"{group.title} has no commit to approve. Click Upgrade first.")
    if commit != group.run.commit:
        raise UserError(f"{group.title} has changed since you saw it. Reload the page and review it again.")
    if group.verdict != "verified" and not despite_verdict:
        raise UserError(f"{group.title} is {group.verdict}. Open it and confirm that you approve it anyway.")
    group.state, group.problem = Group.State.APPROVED, ""
    group.approved_commit, group.approved_by, group.approved_at = commit, user, timezone.now()
    group.save()
    AuditEntry.record(user, "approved", group, f"{commit}, {group.verdict}")
    if user:
        lessons.learn(group.run.evidence.outcome)
        _notice_haste(user)


@transaction.atomic
def reject(user: User | None, group: Group, reason: str = "") -> None:
    _decide(user, group, "rejected", reason)
    records.hold(group, Hold.Kind.REJECTED, reason)
    group.state = Group.State.REJECTED
    group.reasons = [f"A person rejected it. {reason}".strip(), *group.reasons]
    group.save()


@transaction.atomic
def snooze(
    user: User | None, group: Group, reason: str, *, until: datetime | None = None, on_release: bool = False
) -> None:
    if not reason.strip():
        raise UserError("Give a reason for the snooze, so that whoever sees it wake knows why it slept.")
    if until and until <= timezone.now():
        raise UserError("That date has passed. Choose a later one.")
    _decide(user, group, "snoozed", reason)
    records.hold(group, Hold.Kind.SNOOZED, reason, until=until, wakes_on_release=on_release)
    group.wake = snooze_wake(values.Hold("", "", "", "snoozed", reason, until, on_release))
    group.decision, group.reasons = Group.Decision.DEFERRED, [f"Snoozed: {reason}"]
    group.category, group.origin, group.over_budget = Group.Category.BLOCKED, _unowned(group), False
    group.save()


@transaction.atomic
def reconsider(user: User | None, group: Group) -> None:
    """Undoes a snooze or a rejection."""
    require_maintainer(user, group.repository)
    group.refresh_from_db(from_queryset=Group.objects.select_for_update())
    if group.state not in (Group.State.WAITING, Group.State.REJECTED, Group.State.CLOSED):
        raise UserError(f"{group.title} is {group.state}, so there is nothing to undo.")
    for update in group.updates.all():
        group.repository.holds.filter(
            ecosystem=update.ecosystem, name=update.name, version=update.target
        ).delete()
    wake(group)
    AuditEntry.record(user, "reconsidered", group)


def wake(group: Group) -> None:
    """Puts it back under the decision that its last run earned."""
    group.state = Group.State.WAITING
    if group.run:
        ruling = rule(group.run.evidence.outcome)
        group.category, group.decision = ruling.category, ruling.decision
        group.reasons, group.wake = list(ruling.reasons), ruling.wake
    else:
        group.decision, group.reasons = Group.Decision.DEFERRED, ["It has not been tried yet."]
        group.wake = "The next sweep, or when you click Upgrade."
    group.save()


def _unowned(group: Group) -> str:
    """A snoozed group is the sweep's to wake, whoever asked for it first."""
    return Group.Origin.SWEEP if group.origin == Group.Origin.PERSON else group.origin


def _decide(user: User | None, group: Group, action: str, reason: str) -> None:
    require_maintainer(user, group.repository)
    group.refresh_from_db(from_queryset=Group.objects.select_for_update())
    _require_waiting(group)
    AuditEntry.record(user, action, group, reason)


def _require_waiting(group: Group) -> None:
    if group.state != Group.State.WAITING:
        raise UserError(f"{group.title} is {group.state} now. Reload the page to see where it stands.")


def _notice_haste(user: User) -> None:
    recent = Group.objects.filter(
        approved_by=user, approved_at__gt=timezone.now() - HASTY_SPAN, run__repaired=True
    )
    if recent.count() < HASTY_COUNT:
        return
    for repository in Repository.objects.filter(groups__in=recent, review_cap=None).distinct():
        repository.review_cap = HASTY_CAP
        repository.save(update_fields=["review_cap"])
        detail = (
            f"{user} approved repaired code too fast to have read it, "
            f"so at most {HASTY_CAP} pull requests stay open."
        )
        AuditEntry.record(None, "lowered the cap", repository, detail)
