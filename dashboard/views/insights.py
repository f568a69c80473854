from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from statistics import median

from django.db.models import Count, Expression, IntegerField, OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import Cast, Floor, Least
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from dashboard.display.charts import Chart, chart
from dashboard.templatetags.ui import dollars
from dashboard.views import common
from dashboard.views.common import Request
from runs.models import PullRequest, Repository, Snapshot, Spend
from runs.pipeline.report import Epoch

WEEKS = 12


@dataclass
class Period:
    """How the pull requests of a time ended. A measure is None where there is nothing to take it of."""

    spent: float
    closed: int = 0
    waits: list[float] = field(default_factory=list)  # For each that was merged, the hours in review.

    def rate(self) -> float | None:
        return 100 * len(self.waits) / ended if (ended := len(self.waits) + self.closed) else None

    def hours(self) -> float | None:
        return median(self.waits) if self.waits else None

    def cost(self) -> float | None:
        return self.spent / len(self.waits) if self.waits else None


def _percent(value: float) -> str:
    return f"{value:.0f}%"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}".removesuffix(".0")


MEASURES: list[tuple[str, str, Callable[[Period], float | None], Callable[[float], str]]] = [
    ("Merge rate", "Of the pull requests that ended, the share that was merged.", Period.rate, _percent),
    ("Hours in review", "From opening to merging, as a median.", Period.hours, _number),
    ("Cost per merged PR", "All spending on the model, failed repairs included.", Period.cost, dollars),
]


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
    start = datetime.combine(mondays[0], time(), UTC)
    pulls = PullRequest.objects.filter(Q(by_bot=False) | ~Q(pushed=""))
    spends = Spend.objects.all()
    if scope is not None:
        pulls, spends = pulls.filter(repository__in=scope), spends.filter(run__repository__in=scope)
    spent = dict(spends.filter(at__gte=start).values_list(_week("at", start)).annotate(Sum("dollars")))
    weeks = [Period(spent.get(number, 0)) for number in range(WEEKS)]
    ended = pulls.filter(ended_at__gte=start).exclude(state=PullRequest.State.OPEN)
    hours = (Epoch("ended_at") - Epoch("opened_at")) / 3600
    for number, state, wait in ended.values_list(_week("ended_at", start), "state", hours):
        if state == "merged":
            weeks[number].waits.append(wait)
        else:
            weeks[number].closed += 1
    waits = [wait for week in weeks for wait in week.waits]
    whole = Period(sum(week.spent for week in weeks), sum(week.closed for week in weeks), waits)
    charts = [
        chart(title, about, mondays, list(map(measure, weeks)), measure(whole), spell)
        for title, about, measure, spell in MEASURES
    ]
    reverted = pulls.filter(reverted_at__gte=start).values_list(_week("reverted_at", start))
    return [*charts, _reverts(mondays, dict(reverted.annotate(Count("pk"))), whole.rate() is not None)]


def _week(column: str, start: datetime) -> Expression:
    """Counted from `start`. A forge's clock may be ahead of ours."""
    weeks = Floor((Epoch(column) - start.timestamp()) / timedelta(weeks=1).total_seconds())
    return Least(Cast(weeks, IntegerField()), WEEKS - 1)


def _reverts(mondays: list[date], found: dict[int, int], any_ended: bool) -> Chart:
    known = any_ended or bool(found)
    values = [found.get(number, 0) if known else None for number in range(WEEKS)]
    about = "Merged upgrades that were taken back."
    return chart("Reverts", about, mondays, values, sum(found.values()) if known else None, _number)
