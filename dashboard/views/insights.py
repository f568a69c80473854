from bisect import bisect
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from statistics import median
from typing import Any, NamedTuple, TypeVar

from django.db.models import OuterRef, Q, QuerySet, Subquery, Sum
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from dashboard.display.charts import Chart, chart
from dashboard.templatetags.ui import dollars
from dashboard.views import common
from dashboard.views.common import Request
from runs.models import PullRequest, Repository, Snapshot, Spend

T = TypeVar("T")
WEEKS = 12


class Ended(NamedTuple):
    state: str
    opened: datetime
    ended: datetime


def insights(request: Request) -> HttpResponse:
    team, owned = common.team_filter(request, "team")
    repositories = Repository.objects.filter(owned)
    today = timezone.now().date()
    mondays = [today - timedelta(days=today.weekday(), weeks=back) for back in reversed(range(WEEKS))]
    scope = None if team.value == "all" else repositories
    charts = [_debt(repositories, mondays), *_outcomes(scope, mondays)]
    if common.wants_csv(request):
        columns = [[bar.value for bar in each.bars] for each in charts]
        return common.export(
            "insights", ["week", *(each.title for each in charts)], zip(mondays, *columns, strict=True)
        )
    return render(request, "insights.html", {"charts": charts, "selects": [team], "weeks": WEEKS})


def _debt(repositories: QuerySet[Repository], mondays: list[date]) -> Chart:
    """A repository counts with its latest scan, even in a week when it had none."""
    latest = Snapshot.objects.filter(repository=OuterRef("pk")).order_by("-day").values("libyears")
    weekly = {str(day): Sum(Subquery(latest.filter(day__lt=day + timedelta(weeks=1))[:1])) for day in mondays}
    values = list(repositories.aggregate(**weekly).values())
    about = "Years between the versions in use and the newest, summed over all dependencies."
    return chart("Debt in libyears", about, mondays, values, values[-1], _number)


def _outcomes(scope: QuerySet[Repository] | None, mondays: list[date]) -> list[Chart]:
    starts = [datetime.combine(day, time(), UTC) for day in mondays]
    pulls = PullRequest.objects.filter(Q(by_bot=False) | ~Q(pushed=""))
    spends = Spend.objects.all()
    if scope is not None:
        pulls, spends = pulls.filter(repository__in=scope), spends.filter(run__repository__in=scope)
    ended = pulls.filter(ended_at__gte=starts[0]).exclude(state=PullRequest.State.OPEN)
    rows = map(Ended._make, ended.values_list("state", "opened_at", "ended_at"))
    weeks = _weekly(starts, [(pull.ended, pull) for pull in rows])
    reverted = pulls.filter(reverted_at__gte=starts[0]).values_list("reverted_at", flat=True)
    reverts = [len(week) for week in _weekly(starts, [(moment, moment) for moment in reverted])]
    sums = {
        f"week{number}": Sum("dollars", filter=Q(at__gte=start, at__lt=start + timedelta(weeks=1)), default=0)
        for number, start in enumerate(starts)
    }
    spent = list(spends.filter(at__gte=starts[0]).aggregate(**sums).values())
    whole = [pull for week in weeks for pull in week]
    return [
        chart(
            "Merge rate",
            "Of the pull requests that ended, the share that was merged.",
            mondays,
            [_rate(week) for week in weeks],
            _rate(whole),
            "{:.0f}%".format,
        ),
        chart(
            "Hours in review",
            "From opening to merging, as a median.",
            mondays,
            [_hours(week) for week in weeks],
            _hours(whole),
            _number,
        ),
        chart(
            "Cost per merged PR",
            "All spending on the model, failed repairs included.",
            mondays,
            list(map(_cost, spent, weeks)),
            _cost(sum(spent), whole),
            dollars,
        ),
        chart(
            "Reverts",
            "Merged upgrades that were taken back.",
            mondays,
            reverts if whole or any(reverts) else [None] * WEEKS,
            sum(reverts) if whole or any(reverts) else None,
            _number,
        ),
    ]


def _weekly(starts: list[datetime], items: Iterable[tuple[Any, T]]) -> list[list[T]]:
    weeks: list[list[T]] = [[] for _ in starts]
    for moment, item in items:
        weeks[bisect(starts, moment) - 1].append(item)
    return weeks


def _merged(pulls: Sequence[Ended]) -> list[Ended]:
    return [pull for pull in pulls if pull.state == "merged"]


def _rate(pulls: Sequence[Ended]) -> float | None:
    return 100 * len(_merged(pulls)) / len(pulls) if pulls else None


def _hours(pulls: Sequence[Ended]) -> float | None:
    waits = [(pull.ended - pull.opened).total_seconds() / 3600 for pull in _merged(pulls)]
    return median(waits) if waits else None


def _cost(spent: float, pulls: Sequence[Ended]) -> float | None:
    return spent / merged if (merged := len(_merged(pulls))) else None


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}".removesuffix(".0")
