import msgspec
from django.db.models import Q, QuerySet
from django.http import Http404, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from dashboard import live
from dashboard.display import logs, transcript
from dashboard.views import common
from dashboard.views.common import Request
from runs.models import Event, Evidence, Group, Run
from runs.pipeline import upgrades

STATES = {
    "": ("Any state", Q()),
    "active": ("In progress", Q(state__in=Run.ACTIVE)),
    "stopped": ("Stopped", Q(state=Run.State.STOPPED)),
    "finished": ("Finished", Q(state=Run.State.FINISHED)),
}


def listing(request: Request, runs: QuerySet[Run]) -> dict[str, object]:
    """What runs/table.html shows."""
    page = common.page_of(request, runs.order_by("-pk").values_list("pk", flat=True))
    own = "kind state step verdict dollars created_at started_at finished_at"
    shown = Run.objects.select_related("repository", "group").only(
        *own.split(), "repository__name", "group__title"
    )
    rows = list(shown.filter(pk__in=list(page)).order_by("-pk"))
    return {"page": page, "runs": rows, "busy": any(row.state in Run.ACTIVE for row in rows)}


def index(request: Request) -> HttpResponse:
    state, narrow = common.choose(request, "state", "State", STATES)
    runs = Run.objects.filter(narrow, common.search(request, "repository__name", "group__title"))
    return render(request, "runs/index.html", {"selects": [state], **listing(request, runs)})


def _run(pk: int) -> Run:
    return get_object_or_404(Run.objects.select_related("repository", "group"), pk=pk)


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 19 else 0


def _events(request: Request, pk: int) -> QuerySet[Event]:
    """The whole log, or the step that the address names."""
    events = logs.events_of(pk)
    if step := _number(request.GET.get("step", "")):
        following = events.filter(kind=Event.Kind.STEP, pk__gt=step).first()
        events = events.filter(pk__gte=step)
        return events.filter(pk__lt=following.pk) if following else events
    return events


def detail(request: Request, pk: int) -> HttpResponse:
    run = _run(pk)
    cursor = live.newest_event(pk)
    events = _events(request, pk).filter(pk__lte=cursor)
    words = request.GET.get("q", "").strip()[:200]
    context = {
        "run": run,
        "active": run.state in Run.ACTIVE,
        "may_decide": request.user.may_decide(run.repository),
        "steps": logs.steps_of(run),
        "chosen_step": _number(request.GET.get("step", "")),
        "cursor": cursor,
        "words": words,
        "piece": logs.find(events, words) if words else logs.tail(events),
        "most": logs.MAX_MATCHES,
        "has_turns": run.events.filter(kind=Event.Kind.TURN).exists(),
    }
    if run.group and run.group.state == Group.State.SUPERSEDED and run.state == Run.State.CANCELLED:
        context["abandoned"] = list(run.group.updates.all())  # Its group left the inbox with it.
    if run.kind == Run.Kind.SWEEP:
        context |= listing(request, run.runs.all())
    return render(request, "runs/detail.html", context)


def earlier(request: Request, pk: int) -> HttpResponse:
    piece = logs.tail(_events(request, pk), request.GET.get("before", ""))
    return render(request, "runs/piece.html", {"run": _run(pk), "piece": piece})


def stream(request: Request, pk: int) -> StreamingHttpResponse:
    cursor = _number(request.headers.get("Last-Event-ID") or request.GET.get("after", ""))
    headers = {"X-Accel-Buffering": "no", "Content-Encoding": "identity"}  # Nothing may hold a line back.
    return StreamingHttpResponse(live.stream(_run(pk).pk, cursor), "text/event-stream", headers=headers)


def conversation(request: Request, pk: int) -> HttpResponse:
    context = {"run": _run(pk), "exchanges": transcript.conversation(transcript.turns_of(pk))}
    return render(request, "runs/transcript.html", context)


def log_file(request: Request, pk: int) -> HttpResponse:
    return common.download(f"run-{pk}.log", logs.as_text(logs.events_of(_run(pk).pk)))


def transcript_file(request: Request, pk: int) -> HttpResponse:
    turns = msgspec.json.format(msgspec.json.encode(transcript.turns_of(_run(pk).pk)))
    return common.download(f"run-{pk}-transcript.json", turns, "application/json")


def patch_file(request: Request, pk: int) -> HttpResponse:
    patch = bytes(get_object_or_404(Evidence.objects.only("patch"), run=pk).patch)
    if not patch:
        raise Http404
    return common.download(f"greenbump-{pk}.patch", patch, "text/x-patch")


@require_POST
def cancel(request: Request, pk: int) -> HttpResponse:
    upgrades.cancel(request.user, _run(pk))
    return redirect("run", pk)
