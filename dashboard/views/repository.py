"""One repository: a page for each tab, and its buttons."""

from typing import Any

from django.contrib import messages
from django.db.models import Case, Exists, OuterRef, Q, When
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from dashboard.forms import PolicyForm, RepositoryForm, UpgradeForm
from dashboard.views import common, inbox, runs
from dashboard.views.common import Request
from runs.models import Exposure, Group, Installation, Job, Repository, Run, Update
from runs.pipeline import policies, repositories, schedule, upgrades
from runs.pipeline.access import require_admin, require_maintainer

COLUMNS = (
    *("ecosystem", "name", "file", "direct", "scope", "status"),
    *("current", "target", "kind", "libyears", "notice"),
)
STATUSES = {
    "": ("Any status", Q()),
    "outdated": ("Outdated", Q(status="outdated")),
    "vulnerable": ("With advisories", Q(vulnerable=True)),
    "unknown": ("Look-up failed", Q(status="unknown")),
}
AUTHORS = {"": ("Any author", Q()), "bots": ("Bots", Q(by_bot=True)), "us": ("Greenbump", Q(by_bot=False))}
MAX_EFFECTS = 200


def _repository(pk: int) -> Repository:
    return get_object_or_404(Repository.objects.select_related("team"), pk=pk)


def _page(request: Request, repository: Repository, tab: str, **context: Any) -> HttpResponse:
    own_runs, now = repository.runs.filter(state__in=Run.ACTIVE), timezone.now()
    context |= {
        "repository": repository,
        "tab": tab,
        "may_decide": request.user.may_decide(repository),
        "scanning": Job.objects.filter(key=f"scan:{repository.pk}").exists(),
        "unscheduled": (repository.next_sweep_at or now) > now + schedule.NEVER / 2,
        "passes": list(own_runs.filter(group=None)),
        "waiting": repository.groups.filter(state=Group.State.WAITING).count(),
    }
    context["busy"] = context["scanning"] or own_runs.exists()
    return render(request, f"repository/{tab}.html", context)


def dependencies(request: Request, pk: int) -> HttpResponse:
    repository = _repository(pk)
    status, narrow = common.choose(request, "status", "Status", STATUSES)
    exposed = Exists(Exposure.objects.filter(dependency=OuterRef("pk")))
    found = repository.dependencies.annotate(vulnerable=exposed)
    found = found.filter(narrow, common.search(request, "name", "file"))
    rank = Case(When(status="outdated", then=0), When(status="unknown", then=1), default=2)
    found = found.order_by("-vulnerable", rank, "name", "pk")
    if common.wants_csv(request):
        return common.export("dependencies", COLUMNS, found.values_list(*COLUMNS))
    page = common.page_of(request, found.prefetch_related("exposures__advisory"))
    underway = Update.objects.filter(group__repository=repository, group__state__in=Group.LIVE)
    fields = "ecosystem", "name", "target", "group", "group__state"
    groups = {row[:3]: row[3:] for row in underway.values_list(*fields)}
    rows = [(row, groups.get((row.ecosystem, row.name, row.target))) for row in page]
    untried = not repository.groups.exists()
    return _page(request, repository, "dependencies", page=page, rows=rows, selects=[status], untried=untried)


def groups(request: Request, pk: int) -> HttpResponse:
    repository = _repository(pk)
    rank = Case(When(state__in=Group.LIVE, then=0), default=1)
    page = common.page_of(request, repository.groups.order_by(rank, "-pk").values_list("pk", flat=True))
    return _page(request, repository, "groups", page=page, groups=inbox.rows(page))


def history(request: Request, pk: int) -> HttpResponse:
    repository = _repository(pk)
    return _page(request, repository, "runs", **runs.listing(request, repository.runs.all()))


def pulls(request: Request, pk: int) -> HttpResponse:
    repository = _repository(pk)
    author, narrow = common.choose(request, "by", "Author", AUTHORS)
    found = repository.pulls.filter(narrow, common.search(request, "title"))
    page = common.page_of(request, found.order_by(Case(When(state="open", then=0), default=1), "-number"))
    return _page(request, repository, "pulls", page=page, selects=[author])


def settings(request: Request, pk: int) -> HttpResponse:
    """Two forms post here. The one that was not sent shows what is stored."""
    repository = _repository(pk)
    if request.method == "POST":
        require_maintainer(request.user, repository)
    data, is_policy = common.posted(request), "policy" in request.POST
    stored = {"team": repository.team, "branch": repository.branch, "bot_mode": repository.bot_mode}
    form = RepositoryForm(None if is_policy else data, initial=stored)
    policy = PolicyForm(data if is_policy else None, initial={"policy": repository.policy})
    common.submit(form, lambda values: repositories.configure(request.user, repository, **values))
    common.submit(policy, lambda values: policies.save_policy(request.user, repository, values["policy"]))
    if form.is_valid() or policy.is_valid():
        messages.success(request, "Saved.")
        return redirect("repository-settings", pk)
    known = {"inferred": list(repository.inferred.items()), "fleet_policy": Installation.get().policy}
    return _page(request, repository, "settings", form=form, policy=policy, **known)


@require_POST
def preview(request: Request, pk: int | None = None) -> HttpResponse:
    repository = _repository(pk) if pk is not None else None
    if repository:
        require_maintainer(request.user, repository)
    else:
        require_admin(request.user)
    effects = policies.preview_policy(repository, common.cleaned(request, PolicyForm)["policy"])
    context = {"effects": effects[:MAX_EFFECTS], "total": len(effects)}
    return render(request, "repository/preview.html", context)


@require_POST
def import_policy(request: Request, pk: int) -> HttpResponse:
    policies.import_bot_rules(request.user, _repository(pk))
    messages.success(request, "The rules are now part of this repository's policy.")
    return redirect("repository-settings", pk)


@require_POST
def upgrade(request: Request, pk: int) -> HttpResponse:
    run = upgrades.request_upgrade(request.user, _repository(pk), **common.cleaned(request, UpgradeForm))
    return redirect("run", run.pk)


@require_POST
def scan(request: Request, pk: int) -> HttpResponse:
    repositories.request_scan(request.user, _repository(pk))
    return redirect("repository", pk)


@require_POST
def sweep(request: Request, pk: int) -> HttpResponse:
    return redirect("run", repositories.request_sweep(request.user, _repository(pk)).pk)


@require_POST
def first_pass(request: Request, pk: int) -> HttpResponse:
    return redirect("run", repositories.request_first_pass(request.user, _repository(pk)).pk)


@require_POST
def remove(request: Request, pk: int) -> HttpResponse:
    repository = _repository(pk)
    repositories.remove_repository(request.user, repository)
    messages.success(request, f"Removed {repository} from Greenbump.")
    return redirect("repositories")
