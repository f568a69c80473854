"""A group's review page, and the decisions that are taken on it."""

from dataclasses import dataclass
from typing import Any

from django.contrib import messages
from django.db.models import Exists, OuterRef
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.html import format_html
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from dashboard.display import diffs
from dashboard.forms import ApproveForm, ChangesForm, ReasonForm, SnoozeForm, UpgradeForm
from dashboard.views import common
from dashboard.views.common import Request
from dashboard.views.packages import track_record
from runs.models import Event, Evidence, Group, Hold, Run, Update
from runs.pipeline import access, decisions, upgrades
from runs.pipeline.pulls.recreate import recreate as recreate_pull
from runs.trial.values import Outcome

INLINE_LINES = 300  # The rest of a diff loads as it comes into view.


@dataclass(frozen=True)
class Shown:
    file: diffs.File
    html: str
    reason: str


def _group(pk: int) -> Group:
    return get_object_or_404(Group.objects.select_related("repository", "run", "pull", "approved_by"), pk=pk)


def _state(request: Request, group: Group) -> dict[str, Any]:
    active = group.runs.filter(state__in=Run.ACTIVE).last()
    return {
        "group": group,
        "run": group.run,
        "active": active,
        "stamp": f"{group.state}.{group.run_id}.{active and active.pk}.{len(group.problem)}",
        "may_decide": request.user.may_decide(group.repository),
        **_offers(group),
    }


def _offers(group: Group) -> dict[str, bool]:
    """Which buttons would do something."""
    pull = getattr(group, "pull", None)
    bots = pull if pull and group.origin == Group.Origin.BOT and pull.state == "open" else None
    commit = group.run.commit if group.run else ""
    repaired = bool(group.run and group.run.repaired)
    left_red = bool(bots and bots.checks == "red" and not repaired)
    return {
        "can_approve": bool(commit) and not (bots and commit == bots.head and not repaired),
        "can_upgrade": not commit or group.verdict == "failed" or left_red,
        "can_recreate": bool(bots and (bots.pushed or (bots.conflict and repaired))),
    }


def review(request: Request, pk: int) -> HttpResponse:
    group = _group(pk)
    context = _state(request, group)
    if context["active"] and not group.run:
        return redirect("run", context["active"].pk)
    evidence = Evidence.objects.defer("patch", "bundle").filter(run=group.run_id).first()
    outcome = evidence.outcome if evidence else None
    reasons = list(outcome.verification.reasons or group.reasons[:1]) if outcome else group.reasons
    proofs = outcome.verification.proofs if outcome else ()
    updates = list(group.updates.all())
    others = _elsewhere(group, updates)
    context |= {
        "updates": [
            (row, [proof for proof in proofs if proof.name == row.name], others.get(_step(row)))
            for row in updates
        ],
        "history": list(group.runs.order_by("-pk")[:10]),
        "held": _is_held(group),
        "reasons": reasons,
        "attention": [line for line in _attention(group, outcome) if line not in reasons],
        "keyless": (group.state, group.verdict) == ("waiting", "failed") and not access.model_access(),
        "next": _next(request, group),
    }
    if evidence and outcome:
        context |= {"outcome": outcome, "found": outcome.verification, **_changes(request, evidence)}
        context["turns"] = Event.objects.filter(run=evidence.pk, kind=Event.Kind.TURN).count()
        context["notes"] = [impact for impact in outcome.verification.impacts if impact.notes]
    return render(request, "review/review.html", context)


def _is_held(group: Group) -> bool:
    same = group.updates.filter(name=OuterRef("name"), target=OuterRef("version"))
    snoozes = group.repository.holds.filter(Exists(same), kind=Hold.Kind.SNOOZED)
    return group.state in (Group.State.REJECTED, Group.State.CLOSED) or snoozes.exists()


def _step(update: Update) -> tuple[str, str, str]:
    return update.ecosystem, update.name, update.target


def _elsewhere(group: Group, updates: list[Update]) -> dict[tuple[str, str, str], dict[str, Any]]:
    names, targets = {row.name for row in updates}, {row.target for row in updates}
    alike = Update.objects.filter(name__in=names, target__in=targets)
    rows = track_record(alike.exclude(group__repository=group.repository_id))
    return {(row["ecosystem"], row["name"], row["target"]): row for row in rows}


def progress(request: Request, pk: int) -> HttpResponse:
    """Polled while a worker has the group. The page reloads once what it shows is out of date."""
    same = _state(request, _group(pk))["stamp"] == request.GET.get("stamp")
    return HttpResponse(status=204) if same else HttpResponseClientRefresh()


def _next(request: Request, group: Group) -> int | None:
    _, owned = common.team_filter(request, "repository__team", mine_first=True)
    waiting = Group.objects.filter(owned, state=Group.State.WAITING).values_list("pk", flat=True)
    decision = group.decision if group.decision == Group.Decision.ACCEPTED else Group.Decision.ESCALATED
    others = waiting.filter(decision=decision).exclude(pk=group.pk).order_by("-urgency", "pk")
    later = others.filter(urgency__lte=group.urgency).exclude(urgency=group.urgency, pk__lt=group.pk)
    return later.first() or others.first()


def _attention(group: Group, outcome: Outcome | None) -> list[str]:
    if not outcome:
        return []
    changes = [
        f"The agent proposes a change to `{change.path}`: {change.reason}" for change in outcome.test_changes
    ]
    ruling = group.reasons if group.decision != Group.Decision.ACCEPTED else []
    lines = [*ruling, outcome.stopped, *outcome.verification.concerns, *changes]
    return list(dict.fromkeys(filter(None, lines)))


def _changes(request: Request, evidence: Evidence) -> dict[str, Any]:
    split = request.GET.get("diff") == "split"
    reasons = {change.path: change.reason for change in evidence.outcome.test_changes}
    files = diffs.files_of(evidence.diff)
    groups: dict[str, list[Shown]] = {"tests": [], "sources": [], "lockfiles": []}
    room = INLINE_LINES
    kinds = dict.fromkeys(evidence.lockfiles, "lockfiles") | dict.fromkeys(reasons, "tests")
    for file in files:
        kind = kinds.get(file.path, "sources")
        inline = kind != "lockfiles" and room > 0
        room -= min(len(file.lines), diffs.PIECE) if inline else 0
        html = diffs.to_html(file, 0, split) if inline else ""
        groups[kind].append(Shown(file, html, reasons.get(file.path, "")))
    totals = {"added": sum(file.added for file in files), "removed": sum(file.removed for file in files)}
    return {**groups, **totals, "files": len(files), "all_files": files, "split": split}


def diff_piece(request: Request, pk: int, number: int, piece: int) -> HttpResponse:
    files = diffs.files_of(get_object_or_404(Evidence.objects.only("diff"), run=pk).diff)
    if number >= len(files) or piece not in files[number].pieces:
        raise Http404
    html = diffs.to_html(files[number], piece, request.GET.get("diff") == "split")
    return HttpResponse(format_html('<div class="piece">{}</div>', html))


def more_notes(request: Request, pk: int) -> HttpResponse:
    impacts = get_object_or_404(Evidence.objects.only("data"), run=pk).outcome.verification.impacts
    notes = next((impact.notes for impact in impacts if impact.package == request.GET.get("package")), ())
    return render(request, "review/notes.html", {"shown": notes[5:]})


@require_POST
def approve(request: Request, pk: int) -> HttpResponse:
    decisions.approve(request.user, _group(pk), **common.cleaned(request, ApproveForm))
    return redirect("group", pk)


@require_POST
def reject(request: Request, pk: int) -> HttpResponse:
    decisions.reject(request.user, _group(pk), **common.cleaned(request, ReasonForm))
    messages.success(request, "Rejected. These versions will not be offered again.")
    return redirect("group", pk)


@require_POST
def snooze(request: Request, pk: int) -> HttpResponse:
    decisions.snooze(request.user, _group(pk), **common.cleaned(request, SnoozeForm))
    messages.success(request, "Snoozed.")
    return redirect("group", pk)


@require_POST
def reconsider(request: Request, pk: int) -> HttpResponse:
    decisions.reconsider(request.user, _group(pk))
    return redirect("group", pk)


@require_POST
def upgrade(request: Request, pk: int) -> HttpResponse:
    return redirect("run", upgrades.upgrade_group(request.user, _group(pk)).pk)


@require_POST
def request_changes(request: Request, pk: int) -> HttpResponse:
    text = common.cleaned(request, ChangesForm)["text"]
    return redirect("run", upgrades.request_changes(request.user, _group(pk), text).pk)


@require_POST
def drop(request: Request, pk: int) -> HttpResponse:
    name = common.cleaned(request, UpgradeForm)["name"]
    return redirect("run", upgrades.drop_update(request.user, _group(pk), name).pk)


@require_POST
def recreate(request: Request, pk: int) -> HttpResponse:
    return redirect("run", recreate_pull(request.user, _group(pk)).pk)
