import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from dashboard import bulk
from dashboard.forms import ReasonForm, SnoozeForm
from dashboard.views import common
from dashboard.views.common import Request
from runs.models import Group, Repository, Run, Update, User

PREVIEW, PAGE = 6, 50
DECISIONS = {
    "escalated": "Read these before you decide.",
    "accepted": "Tried in the sandbox, and nothing failed.",
    "deferred": "Held back. Each says what will wake it.",
}
TABS = {name: name.capitalize() for name in DECISIONS}
TABS |= {"working": "In progress", "published": "Published", "done": "Done"}
ORDERS = {
    "urgency": ("-urgency", "pk"),
    "newest": ("-pk",),
    "oldest": ("pk",),
    "repository": ("repository__name", "pk"),
}


@dataclass(frozen=True)
class Section:
    name: str
    label: str
    total: int
    groups: list[Group]

    @property
    def about(self) -> str:
        return DECISIONS.get(self.name, "")


def rows(ids: Iterable[int]) -> list[Group]:
    """What inbox/row.html shows. Sorting bare ids first is far quicker than sorting whole rows."""
    own = "title category origin state decision reasons verdict risk wake problem created_at"
    groups = Group.objects.select_related("repository", "run").only(
        *own.split(), "repository__name", "run__commit"
    )
    found = groups.in_bulk(order := list(ids))
    return [found[pk] for pk in order if pk in found]


def previews(lists: Sequence[tuple[str, str, list[int]]], size: int) -> list[Section]:
    """A section for each name, label and list of ids that is not empty, with its first rows."""
    found = {group.pk: group for group in rows(pk for *_, ids in lists for pk in ids[:size])}
    return [
        Section(name, label, len(ids), [found[pk] for pk in ids[:size] if pk in found])
        for name, label, ids in lists
        if ids
    ]


def _filtered(request: Request) -> tuple[QuerySet[Group], list[common.Select]]:
    team, owned = common.team_filter(request, "repository__team", mine_first=True)
    kinds = {"": "Any class", **dict(Group.Category.choices)}
    category = common.select(request, "class", "Class", kinds)
    verdicts = {"": "Any verdict", "verified": "Verified", "unverified": "Unverified", "failed": "Failed"}
    verdict = common.select(request, "verdict", "Verdict", verdicts)
    orders = {"urgency": "Most urgent", "newest": "Newest", "oldest": "Oldest", "repository": "By repository"}
    groups = Group.objects.filter(owned)
    for word in common.words(request):
        holds = Update.objects.filter(group=OuterRef("pk"), name__icontains=word)
        groups = groups.filter(Q(title__icontains=word) | Q(repository__name__icontains=word) | Exists(holds))
    if category.value:
        groups = groups.filter(category=category.value)
    if verdict.value:
        groups = groups.filter(verdict=verdict.value)
    return groups, [team, category, verdict, common.select(request, "sort", "Sort", orders)]


def inbox(request: Request) -> HttpResponse:
    if not Repository.objects.exists():
        return render(request, "inbox/welcome.html")
    groups, selects = _filtered(request)
    show = common.select(request, "show", "", {"": "All", **TABS}).value
    sort = selects[-1].value
    ordered = groups.order_by(*ORDERS["newest" if (show, sort) == ("done", "urgency") else sort])
    live = _by_tab(ordered)
    context: dict[str, Any] = {"selects": selects, "show": show, "tabs": _tabs(live)}
    if show:
        done = ordered.exclude(state__in=Group.LIVE).values_list("pk", flat=True)
        context["all_ticked"] = bool(request.htmx) and "everything" in request.GET
        size = bulk.MAX_GROUPS if context["all_ticked"] else PAGE
        page = context["page"] = common.page_of(request, done if show == "done" else live[show], size)
        sections = [Section(show, TABS[show], page.paginator.count, rows(page))]
    else:
        sections = previews([(name, TABS[name], live[name]) for name in DECISIONS], PREVIEW)
    context["sections"] = [section for section in sections if section.groups]
    context["choosing"] = request.user.role != User.Role.VIEWER and show in ("", *DECISIONS)
    context["active"] = Run.objects.filter(state__in=Run.ACTIVE).count()
    context["busy"] = context["active"] or live["working"]
    context["most"] = bulk.MAX_GROUPS
    context["failed_scans"] = Repository.objects.exclude(scan_error="").count()
    context["narrowed"] = any(request.GET.get(name) for name in ("q", "class", "verdict"))
    return render(request, "inbox/inbox.html", context)


def _by_tab(groups: QuerySet[Group]) -> dict[str, list[int]]:
    """One pass gives the order and the counts, so that a search is made once."""
    found: dict[str, list[int]] = defaultdict(list)
    for pk, state, decision in groups.filter(state__in=Group.LIVE).values_list("pk", "state", "decision"):
        found[{"waiting": decision, "approved": "working"}.get(state, state)].append(pk)
    return found


def _tabs(live: dict[str, list[int]]) -> list[tuple[str, str, int]]:
    waiting = sum(len(live[name]) for name in DECISIONS)
    return [("", "All", waiting), *((name, label, len(live[name])) for name, label in TABS.items())]


def _selection(request: Request) -> dict[int, str]:
    """A ticked box names a group and the commit that its row stood for."""
    boxes = (re.fullmatch(r"([0-9]{1,18}):(\w*)", box) for box in request.POST.getlist("group"))
    return {int(box[1]): box[2] for box in boxes if box}


@require_POST
def approve(request: Request) -> HttpResponse:
    despite_verdict = "despite_verdict" in request.POST
    return common.show_results(request, bulk.approve(request.user, _selection(request), despite_verdict))


@require_POST
def snooze(request: Request) -> HttpResponse:
    values = common.cleaned(request, SnoozeForm)
    return common.show_results(request, bulk.snooze(request.user, list(_selection(request)), **values))


@require_POST
def reject(request: Request) -> HttpResponse:
    values = common.cleaned(request, ReasonForm)
    return common.show_results(request, bulk.reject(request.user, list(_selection(request)), **values))
