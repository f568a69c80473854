"""All repositories at once: their health, their readiness, and adding more."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db.models import Count, F, Q, Sum
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboard import bulk, sample
from dashboard.display.charts import sparkline
from dashboard.forms import AddRepositoryForm, PolicyForm, SelectionForm, TeamForm
from dashboard.views import common
from dashboard.views.common import Request, admin_only
from runs.errors import UserError
from runs.models import Forge, Repository, Run, Snapshot
from runs.pipeline import forges, repositories
from runs.pipeline.access import require_maintainer

COLUMNS = (
    *("name", "team__name", "scanned_at", "scan_error", "audit_error", "readiness", "dependency_count"),
    *("advisory_count", "major_count", "minor_count", "patch_count", "unknown_count", "libyears", "swept_at"),
)
ORDERS = {
    "risk": ("Most at risk", ("-scan_error", "-advisory_count", "-libyears", "name")),
    "libyears": ("Furthest behind", ("-libyears", "name")),
    "name": ("By name", ("name",)),
    "swept": ("Longest unswept", (F("swept_at").asc(nulls_first=True), "name")),
}
# For each cause of a missing baseline: what to do about it, and a setting that often does it.
REMEDIES = {
    "install": ("Name the runtime, or the commands that set the project up.", 'runtime = "3.11"'),
    "red": ("The tests may need a service or a variable.", 'services = ["postgres"]'),
    "no_tests": (
        "Say how the tests run. Without any, an upgrade is at best unverified.",
        '[checks]\ntest = "make test"',
    ),
    "no_project": ("Greenbump reads Python and JavaScript manifests. Check the base branch.", ""),
    "unknown": ("A first pass scans and runs the baseline. It costs nothing.", ""),
}
PER_CAUSE = 50
UNCHECKED = ~Q(audit_error="") | ~Q(scan_error="") | Q(scanned_at=None)
HEALTHS = {
    "": ("Any health", Q()),
    "failed": ("Scan failed", ~Q(scan_error="")),
    "unchecked": ("Not audited", UNCHECKED),
    "advisories": ("With advisories", Q(advisory_count__gt=0)),
}


def index(request: Request) -> HttpResponse:
    team, owned = common.team_filter(request, "team")
    health, narrow = common.choose(request, "health", "Health", HEALTHS)
    sort, order = common.choose(request, "sort", "Sort", ORDERS)
    found = Repository.objects.filter(owned, narrow, common.search(request, "name")).order_by(*order)
    if common.wants_csv(request):
        header = [name.replace("__", " ") for name in COLUMNS]
        return common.export("repositories", header, found.values_list(*COLUMNS))
    page = common.page_of(request, found.select_related("team").only(*COLUMNS))
    context = {
        "page": page,
        "rows": _with_trends(list(page)),
        "totals": _totals(),
        "selects": [team, health, sort],
        "busy": any(not row.scanned_at and not row.scan_error for row in page),
    }
    return render(request, "fleet/index.html", context)


def _totals() -> dict[str, Any]:
    return Repository.objects.aggregate(
        all=Count("pk"),
        advisories=Sum("advisory_count"),
        years=Sum("libyears"),
        outdated=Sum(F("major_count") + F("minor_count") + F("patch_count")),
        failed=Count("pk", filter=~Q(scan_error="")),
        unaudited=Count("pk", filter=~Q(audit_error="")),
        unready=Count("pk", filter=~Q(readiness=Repository.Readiness.READY)),
    )


def _with_trends(rows: list[Repository]) -> list[tuple[Repository, str]]:
    since = timezone.now().date() - timedelta(weeks=12)
    recent = Snapshot.objects.filter(repository__in=rows, day__gte=since)
    years = defaultdict(list)
    for pk, value in recent.order_by("day").values_list("repository", "libyears"):
        years[pk].append(value)
    return [(row, sparkline(years[row.pk])) for row in rows]


def add(request: Request) -> HttpResponse:
    require_maintainer(request.user)
    form = AddRepositoryForm(common.posted(request))
    if added := common.submit(form, lambda values: repositories.add_repository(request.user, **values)):
        return redirect("repository", added.pk)
    connected = Forge.objects.only("kind", "url", "account")
    return render(request, "fleet/add.html", {"form": form, "forges": connected})


@require_POST
def add_sample(request: Request) -> HttpResponse:
    return redirect("repository", sample.add_sample(request.user).pk)


@admin_only
def pick(request: Request, pk: int) -> HttpResponse:
    """The page comes at once, and the forge's list, which can take a while, follows."""
    forge = get_object_or_404(Forge, pk=pk)
    organisation = request.GET.get("organisation", "").strip()[:200]
    context: dict[str, Any] = {"forge": forge, "organisation": organisation, "form": TeamForm()}
    if request.method == "POST":
        if not (names := request.POST.getlist("name")):
            raise UserError("Select at least one repository.")
        team = common.cleaned(request, TeamForm)["team"]
        added = bulk.import_from(request.user, forge, organisation, names, team)
        messages.success(request, f"Imported {len(added)} of {len(names)}. Their first passes are under way.")
        return redirect("readiness")
    if request.htmx:
        try:
            context["offered"] = forges.client(forge).repos(organisation or None)
        except UserError as error:
            context["error"] = error
        context["known"] = repositories.watched_names(forge)
    return render(request, "fleet/pick.html", context)


def readiness(request: Request) -> HttpResponse:
    counts = dict(Repository.objects.values_list("readiness").annotate(Count("pk")))
    listed = Repository.objects.only("name", "readiness_detail", "scan_error").order_by("name")
    labels = dict(Repository.Readiness.choices)
    causes = [
        (cause, labels[cause], *remedy, counts[cause], listed.filter(readiness=cause)[:PER_CAUSE])
        for cause, remedy in REMEDIES.items()
        if cause in counts
    ]
    context = {
        "causes": causes,
        "ready": counts.get("ready", 0),
        "total": sum(counts.values()),
        "passing": Run.objects.filter(state__in=Run.ACTIVE, kind=Run.Kind.FIRST_PASS).count(),
    }
    return render(request, "fleet/readiness.html", context)


@require_POST
def retry(request: Request) -> HttpResponse:
    require_maintainer(request.user)
    settings = common.cleaned(request, PolicyForm)["policy"]
    if cause := request.POST.get("everyone"):
        chosen = Repository.objects.filter(readiness=cause if cause in REMEDIES else "")
    else:
        chosen = common.cleaned(request, SelectionForm)["repository"]
    return common.show_results(request, bulk.retry(request.user, list(chosen), settings))
