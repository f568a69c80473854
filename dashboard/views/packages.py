"""Packages and advisories across the fleet."""

from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.models import Case, Count, Max, Min, Q, QuerySet, Value, When
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from dashboard import bulk
from dashboard.views import common, inbox
from dashboard.views.common import Request
from dashboard.views.fleet import UNCHECKED
from runs.models import Advisory, Dependency, Exposure, Group, Registry, Repository, Update

ECOSYSTEMS = {"": "Any ecosystem", **dict(Registry.Ecosystem.choices)}
ORDERS = {"outdated": "Most outdated", "uses": "Most used", "name": "By name"}
SEVERITIES = ("critical", "high", "medium", "low")
USE_COLUMNS = "repository__name", "file", "status", "current", "target", "kind"
ELSEWHERE, TARGETS = 6, 5
OUTCOMES = {
    **{verdict: Q(group__verdict=verdict) for verdict in ("verified", "unverified", "failed")},
    "repaired": Q(group__run__repaired=True),
    "merged": Q(group__state=Group.State.MERGED),
    "reverted": Q(group__pull__reverted_at__isnull=False),
}


class Package(NamedTuple):
    name: str
    ecosystem: str
    uses: int
    outdated: int


@lru_cache(maxsize=1)
def _packages(stamp: object) -> list[Package]:
    """Reads every dependency, so it is kept until a scan ends or a repository comes or goes."""
    counts = Dependency.objects.values_list("name", "ecosystem").order_by("name", "ecosystem")
    late = Count(Value(1), Q(status="outdated"))  # Counting a column would read it for each row.
    return list(map(Package._make, counts.annotate(uses=Count("*"), late=late)))


def packages(request: Request) -> HttpResponse:
    ecosystem = common.select(request, "ecosystem", "Ecosystem", ECOSYSTEMS)
    sort = common.select(request, "sort", "Sort", ORDERS)
    scans = Repository.objects.aggregate(Count("pk"), Max("scanned_at"))
    stamp = (*scans.values(), Dependency.objects.aggregate(last=Max("pk"))["last"])
    found = [row for row in _packages(stamp) if ecosystem.value in ("", row.ecosystem)]
    for word in common.words(request):
        found = [row for row in found if word.lower() in row.name.lower()]
    found.sort(key=attrgetter(sort.value), reverse=sort.value != "name")
    if common.wants_csv(request):
        return common.export("packages", Package._fields, found)
    context = {"page": common.page_of(request, found), "selects": [ecosystem, sort]}
    return render(request, "packages/index.html", context)


def track_record(updates: QuerySet[Update]) -> QuerySet[Any]:
    """For each version that was tried, in how many repositories it had each outcome."""
    counts = {name: Count("group__repository", when, distinct=True) for name, when in OUTCOMES.items()}
    tried = updates.exclude(group__verdict="").order_by()
    return tried.values("ecosystem", "name", "target").annotate(last=Max("group"), **counts)


def package(request: Request, ecosystem: str, name: str) -> HttpResponse:
    uses = Dependency.objects.filter(ecosystem=ecosystem, name=name)
    versions = list(uses.values("current").annotate(uses=Count("pk")).order_by("-uses", "current"))
    if not versions:
        raise Http404
    ordered = uses.order_by(Case(When(status="outdated", then=0), default=1), "repository__name", "pk")
    if common.wants_csv(request):
        return common.export("uses", ["repository", *USE_COLUMNS[1:]], ordered.values_list(*USE_COLUMNS))
    updates = Update.objects.filter(ecosystem=ecosystem, name=name)
    tried = updates.exclude(group__verdict="").order_by("-group")
    context = {
        "ecosystem": ecosystem,
        "name": name,
        "versions": versions[:8],
        "more_versions": len(versions[8:]),
        "behind": uses.filter(status="outdated").values("repository").distinct().count(),
        "page": common.page_of(request, ordered.values("repository", "spec", *USE_COLUMNS)),
        "record": track_record(updates).order_by("-last")[:TARGETS],
        "groups": inbox.rows(tried.values_list("group", flat=True).distinct()[:ELSEWHERE]),
        "advisories": Advisory.objects.filter(exposures__dependency__in=uses).distinct().order_by("pk"),
    }
    return render(request, "packages/detail.html", context)


@require_POST
def upgrade_everywhere(request: Request, ecosystem: str, name: str) -> HttpResponse:
    return common.show_results(request, bulk.upgrade_everywhere(request.user, ecosystem, name))


def advisories(request: Request) -> HttpResponse:
    options = {"": "Any severity", **{name: name.capitalize() for name in SEVERITIES}}
    severity = common.select(request, "severity", "Severity", options)
    fields = "advisory__id", "advisory__summary", "advisory__aliases", "dependency__name"
    exposures = Exposure.objects.filter(common.search(request, *fields))
    if severity.value:
        exposures = exposures.filter(advisory__severity=severity.value)
    columns = "advisory", "advisory__severity", "advisory__malicious", "advisory__summary"
    grouped = exposures.values(*columns).annotate(
        package=Min("dependency__name"),
        repositories=Count("dependency__repository", distinct=True),
        fixable=Count("pk", ~Q(fixed="")),
    )
    found = sorted(grouped.order_by("advisory"), key=_gravity)
    if common.wants_csv(request):
        header = "advisory", "severity", "malicious", "summary", "package", "repositories", "uses with a fix"
        return common.export("advisories", header, (list(row.values()) for row in found))
    blind = Repository.objects.filter(UNCHECKED).count()
    context = {"page": common.page_of(request, found), "selects": [severity], "blind": blind}
    return render(request, "packages/advisories.html", context)


def _gravity(row: dict[str, Any]) -> tuple[bool, int, int]:
    severity = row["advisory__severity"]
    rank = SEVERITIES.index(severity) if severity in SEVERITIES else len(SEVERITIES)
    return not row["advisory__malicious"], rank, -row["repositories"]


def advisory(request: Request, pk: str) -> HttpResponse:
    found = get_object_or_404(Advisory, pk=pk)
    exposures = found.exposures.order_by("dependency__repository__name", "pk")
    fields = "ecosystem", "name", "file", "project", "current", "via", "scope", "repository__name"
    shown = "advisory", "fixed", *(f"dependency__{name}" for name in fields)
    rows = exposures.select_related("dependency__repository").only(*shown)
    tried = Update.objects.filter(name__in=exposures.values("dependency__name"), fixes__icontains=f'"{pk}"')
    context = {
        "advisory": found,
        "page": common.page_of(request, rows),
        "fixable": exposures.exclude(fixed="").values("dependency__repository").distinct().count(),
        "groups": inbox.rows(tried.order_by("-group").values_list("group", flat=True).distinct()[:ELSEWHERE]),
    }
    return render(request, "packages/advisory.html", context)


@require_POST
def fix_everywhere(request: Request, pk: str) -> HttpResponse:
    found = get_object_or_404(Advisory, pk=pk)
    return common.show_results(request, bulk.fix_everywhere(request.user, found.pk))
