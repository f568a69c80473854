"""The morning report: what happened since a given time, and what needs a person."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, FloatField, Func, Q, QuerySet, Sum
from django.utils import timezone

from runs.models import Group, Installation, PullRequest, Repository, Run, Team
from runs.pipeline.budget import spent, spent_this_month
from runs.pipeline.running import SWEEPS

STALE = timedelta(days=2)  # Scans repeat several times a day, so one this old means that something is stuck.


class Epoch(Func):
    """A time in seconds since 1970. On SQLite, Django would parse each time in Python to compute with it."""

    template = "CAST(EXTRACT(EPOCH FROM %(expressions)s) AS double precision)"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "ROUND((JULIANDAY(%(expressions)s) - 2440587.5) * 86400, 3)"
        return self.as_sql(compiler, connection, template=template, **context)


@dataclass(frozen=True)
class Alarm:
    repository: Repository
    message: str


@dataclass(frozen=True)
class Report:
    since: datetime
    alarms: list[Alarm]  # Scans and sweeps that failed, or are stale.
    # These are read only as far as they are shown.
    accepted: QuerySet[Group]
    escalated: QuerySet[Group]  # The first reason of each is its one line on what breaks.
    deferred: QuerySet[Group]
    over_budget: QuerySet[Group]
    pulls: QuerySet[PullRequest]  # Opened since. `pull.group.risk` is the risk.
    sweeps: int
    wall_time: timedelta
    dollars: float
    month_dollars: float
    month_limit: float


def morning_report(since: datetime, team: Team | None = None) -> Report:
    theirs = Q(repository__team=team) if team else Q()
    decided = Group.objects.filter(theirs, decided_at__gte=since, state__in=Group.LIVE)
    groups = decided.select_related("repository").order_by("-urgency", "pk")
    sweeps = Run.objects.filter(theirs, kind=Run.Kind.SWEEP, finished_at__gte=since).aggregate(
        number=Count("pk"), seconds=Sum(Epoch("finished_at") - Epoch("started_at"), default=0)
    )
    pulls = PullRequest.objects.filter(theirs, opened_at__gte=since, by_bot=False).exclude(group=None)
    return Report(
        since=since,
        alarms=_alarms(team, since),
        accepted=groups.filter(decision="accepted"),
        escalated=groups.filter(decision="escalated"),
        deferred=groups.filter(decision="deferred", over_budget=False),
        over_budget=groups.filter(decision="deferred", over_budget=True),
        pulls=pulls.select_related("repository", "group").order_by("pk"),
        sweeps=sweeps["number"],
        wall_time=timedelta(seconds=sweeps["seconds"]),
        dollars=spent(Q(at__gte=since) & (Q(run__repository__team=team) if team else Q())),
        month_dollars=spent_this_month(),
        month_limit=Installation.get().monthly_dollars,
    )


def _alarms(team: Team | None, since: datetime) -> list[Alarm]:
    watched = Repository.objects.filter(Q(team=team) if team else Q(), scheduled=True)
    stopped = Run.objects.filter(
        repository__in=watched, kind__in=SWEEPS, state=Run.State.STOPPED, finished_at__gte=since
    )
    errors = dict(stopped.order_by("pk").values_list("repository", "error"))
    sound = Q(scan_error="", audit_error__in=("", "off"), problems=[], unknown_count=0)
    doubtful = watched.exclude(sound & Q(scanned_at__gte=timezone.now() - STALE) & ~Q(pk__in=errors))
    rows = doubtful.defer("inferred", "bot_policy").order_by("pk")
    found = ((one, _trouble(one, errors.get(one.pk, ""))) for one in rows)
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
    unknown = repository.unknown_count
    return f"{unknown} of its packages could not be looked up." if unknown else ""
