"""The morning report: what happened since a given time, and what needs a person."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import F, Q, Sum
from django.utils import timezone

from runs.models import Group, Installation, PullRequest, Repository, Run, Team
from runs.pipeline.budget import month_start, spent

STALE = timedelta(days=2)  # Scans repeat several times a day, so one this old means that something is stuck.


@dataclass(frozen=True)
class Alarm:
    repository: Repository
    message: str


@dataclass(frozen=True)
class Report:
    since: datetime
    alarms: list[Alarm]  # Scans and sweeps that failed, or are stale.
    accepted: list[Group]
    escalated: list[Group]  # The first reason of each is its one line on what breaks.
    deferred: list[Group]
    over_budget: list[Group]
    pulls: list[PullRequest]  # Opened since. `pull.group.risk` is the risk.
    sweeps: int
    wall_time: timedelta
    dollars: float
    month_dollars: float
    month_limit: float


def morning_report(since: datetime, team: Team | None = None) -> Report:
    theirs = Q(repository__team=team) if team else Q()
    decided = Group.objects.filter(theirs, decided_at__gte=since, state__in=Group.LIVE).select_related(
        "repository"
    )
    groups = list(decided.order_by("-urgency", "pk"))
    sweeps = Run.objects.filter(theirs, kind=Run.Kind.SWEEP, finished_at__gte=since)
    pulls = PullRequest.objects.filter(theirs, opened_at__gte=since, by_bot=False).exclude(group=None)
    return Report(
        since=since,
        alarms=_alarms(team, since),
        accepted=[group for group in groups if group.decision == "accepted"],
        escalated=[group for group in groups if group.decision == "escalated"],
        deferred=[group for group in groups if group.decision == "deferred" and not group.over_budget],
        over_budget=[group for group in groups if group.over_budget],
        pulls=list(pulls.select_related("repository", "group")),
        sweeps=sweeps.count(),
        wall_time=sweeps.aggregate(total=Sum(F("finished_at") - F("started_at")))["total"] or timedelta(),
        dollars=spent(Q(at__gte=since) & (Q(run__repository__team=team) if team else Q())),
        month_dollars=spent(Q(at__gte=month_start())),
        month_limit=Installation.get().monthly_dollars,
    )


def _alarms(team: Team | None, since: datetime) -> list[Alarm]:
    watched = Repository.objects.filter(Q(team=team) if team else Q(), scheduled=True)
    stopped = Run.objects.filter(
        repository__in=watched, group=None, state=Run.State.STOPPED, finished_at__gte=since
    )
    errors = dict(stopped.order_by("pk").values_list("repository", "error"))
    found = ((one, _trouble(one, errors.get(one.pk, ""))) for one in watched.defer("inferred", "bot_policy"))
    return [Alarm(repository, message) for repository, message in found if message]


def _trouble(repository: Repository, sweep_error: str) -> str:
    if repository.scan_error:
        return f"The scan failed: {repository.scan_error}"
    if sweep_error:
        return f"The sweep stopped: {sweep_error}"
    if (last := repository.scanned_at or repository.created_at) < timezone.now() - STALE:
        return f"It has not been scanned since {last:%Y-%m-%d}. Check that a worker is running."
    if repository.audit_error not in ("", "off"):
        return f"Advisories could not be checked: {repository.audit_error}"
    if repository.problems:
        return "{file}:{line} cannot be read: {message}".format(**repository.problems[0])
    return f"{repository.unknown_count} of its packages could not be looked up." * bool(
        repository.unknown_count
    )
