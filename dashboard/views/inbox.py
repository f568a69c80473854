import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from dashboard import bulk
from dashboard.forms import ReasonForm, SnoozeForm
from dashboard.views import common
from dashboard.views.common import Request
from runs.models import Group, Repository, Run, Update, User

PREVIEW = 6
DECISIONS = {
    "escalated": "Read these before you decide.",
    "accepted": "Tried in the sandbox, and nothing failed.",
    "deferred": "Held back. Each says what will wake it.",
}
STATES = {
    "working": ("In progress", ("working", "approved")),
    "published": ("Published", ("published",)),
    "done": ("Done", ("merged", "closed", "rejected", "superseded")),
}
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
    about: str
    total: int
    groups: list[Group]


def rows(ids: Iterable[int]) -> list[Group]:
    """What inbox/row.html shows. Sorting bare ids first is far quicker than sorting whole rows."""
    own = "title category origin state decision reasons verdict risk wake problem created_at"
    groups = Group.objects.select_related("repository", "run").only(
        *own.split(), "repository__name", "run__commit"
    )
    found = groups.in_bulk(order := list(ids))
    return [found[pk] for pk in order if pk in found]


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
    show = common.select(request, "show", "", dict.fromkeys(["", *DECISIONS, *STATES], "")).value
    sort = selects[-1].value
    ids = groups.order_by(*ORDERS["newest" if (show, sort) == ("done", "urgency") else sort])
    counts = _counts(groups)
    context: dict[str, Any] = {"selects": selects, "show": show, "tabs": _tabs(counts)}
    if show:
        chosen = Q(state__in=STATES[show][1]) if show in STATES else Q(state="waiting", decision=show)
        page = context["page"] = common.page_of(request, ids.filter(chosen).values_list("pk", flat=True))
        sections = [
            Section(
                show,
                STATES[show][0] if show in STATES else show.capitalize(),
                DECISIONS.get(show, ""),
                page.paginator.count,
                rows(page),
            )
        ]
    else:
        waiting = ids.filter(state="waiting").values_list("pk", flat=True)
        sections = [
            Section(
                name, name.capitalize(), about, counts[name], rows(waiting.filter(decision=name)[:PREVIEW])
            )
            for name, about in DECISIONS.items()
        ]
    context["sections"] = [section for section in sections if section.groups]
    context["choosing"] = request.user.role != User.Role.VIEWER and show not in STATES
    context["active"] = Run.objects.filter(state__in=Run.ACTIVE).count()
    context["busy"] = context["active"] or counts["working"]
    context["failed_scans"] = Repository.objects.exclude(scan_error="").count()
    context["narrowed"] = any(request.GET.get(name) for name in ("q", "class", "verdict"))
    return render(request, "inbox/inbox.html", context)


def _counts(groups: QuerySet[Group]) -> dict[str, int]:
    counts = dict.fromkeys([*DECISIONS, "working", "published"], 0)
    live = groups.filter(state__in=Group.LIVE).values_list("state", "decision").annotate(Count("pk"))
    for state, decision, number in live:
        name = {"waiting": decision, "approved": "working"}.get(state, state)
        counts[name] = counts.get(name, 0) + number
    return counts


def _tabs(counts: dict[str, int]) -> list[tuple[str, str, int | None]]:
    return [
        ("", "All", sum(counts[name] for name in DECISIONS)),
        *((name, name.capitalize(), counts[name]) for name in DECISIONS),
        *((name, label, counts.get(name)) for name, (label, _) in STATES.items()),
    ]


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
