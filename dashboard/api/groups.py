from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Router
from ninja.pagination import paginate

from dashboard import bulk
from dashboard.api import schemas
from dashboard.bulk import Result
from dashboard.views import runs
from dashboard.views.common import Request
from runs.models import Event, Evidence, Group, Run
from runs.pipeline import decisions, upgrades
from runs.pipeline.pulls.recreate import recreate as recreate_pull

router = Router(tags=["Groups and runs"])
# A join would be made for every group, before the page is cut out of them.
GROUPS = Group.objects.prefetch_related("run", "pull", "updates")


def _group(pk: int) -> Group:
    return get_object_or_404(GROUPS, pk=pk)


def _given(**wanted: object) -> Q:
    return Q(*((name, value) for name, value in wanted.items() if value is not None))


@router.get("/groups", response=list[schemas.Group])
@paginate
def list_groups(
    request: Request,
    state: Group.State = Group.State.WAITING,
    decision: Group.Decision | None = None,
    repository: schemas.Id | None = None,
) -> QuerySet[Group]:
    """List groups, the most urgent first. By default, those in the inbox."""
    wanted = _given(state=state, decision=decision, repository=repository)
    return GROUPS.filter(wanted).order_by("-urgency", "pk")


@router.get("/groups/{int:pk}", response=schemas.Group)
def get_group(request: Request, pk: int) -> Group:
    """Read one group."""
    return _group(pk)


@router.post("/groups/{int:pk}/approve", response=schemas.Group)
def approve(request: Request, pk: int, body: schemas.Approval) -> Group:
    """Publish exactly this commit. One that is not verified needs `despite_verdict`."""
    decisions.approve(request.user, _group(pk), **body.dict())
    return _group(pk)


@router.post("/groups/{int:pk}/reject", response=schemas.Group)
def reject(request: Request, pk: int, body: schemas.Rejection) -> Group:
    """Refuse these versions."""
    decisions.reject(request.user, _group(pk), body.reason)
    return _group(pk)


@router.post("/groups/{int:pk}/snooze", response=schemas.Group)
def snooze(request: Request, pk: int, body: schemas.Snooze) -> Group:
    """Defer it until a date, a release or an advisory."""
    decisions.snooze(request.user, _group(pk), **body.dict())
    return _group(pk)


@router.post("/groups/{int:pk}/reconsider", response=schemas.Group)
def reconsider(request: Request, pk: int) -> Group:
    """Undo a snooze or a rejection."""
    decisions.reconsider(request.user, _group(pk))
    return _group(pk)


@router.post("/groups/{int:pk}/upgrade", response={202: schemas.Run})
def upgrade_group(request: Request, pk: int) -> Run:
    """Run it, and repair what breaks."""
    return upgrades.upgrade_group(request.user, _group(pk))


@router.post("/groups/{int:pk}/request-changes", response={202: schemas.Run})
def request_changes(request: Request, pk: int, body: schemas.Changes) -> Run:
    """Tell the agent what to change."""
    return upgrades.request_changes(request.user, _group(pk), body.text)


@router.post("/groups/{int:pk}/drop", response={202: schemas.Run})
def drop(request: Request, pk: int, body: schemas.Package) -> Run:
    """Take a package out, and verify the rest again."""
    return upgrades.drop_update(request.user, _group(pk), body.name)


@router.post("/groups/{int:pk}/recreate", response={202: schemas.Run})
def recreate(request: Request, pk: int) -> Run:
    """Carry the repair of a bot's stale pull request to a fresh one."""
    return recreate_pull(request.user, _group(pk))


@router.post("/groups/approve", response=list[schemas.Result])
def approve_many(request: Request, body: schemas.Approvals) -> list[Result]:
    """Approve accepted groups. `commits` maps each group's id to its commit."""
    return bulk.approve(request.user, **body.dict())


@router.post("/groups/reject", response=list[schemas.Result])
def reject_many(request: Request, body: schemas.Rejections) -> list[Result]:
    """Reject several groups."""
    return bulk.reject(request.user, **body.dict())


@router.post("/groups/snooze", response=list[schemas.Result])
def snooze_many(request: Request, body: schemas.Snoozes) -> list[Result]:
    """Snooze several groups."""
    return bulk.snooze(request.user, **body.dict())


@router.get("/runs", response=list[schemas.Run])
@paginate
def list_runs(
    request: Request,
    state: Run.State | None = None,
    repository: schemas.Id | None = None,
    group: schemas.Id | None = None,
) -> QuerySet[Run]:
    """List runs, the newest first."""
    return Run.objects.filter(_given(state=state, repository=repository, group=group)).order_by("-pk")


@router.get("/runs/{int:pk}", response=schemas.Run)
def get_run(request: Request, pk: int) -> Run:
    """Read one run."""
    return get_object_or_404(Run, pk=pk)


@router.get("/runs/{int:pk}/events", response=list[schemas.Event])
@paginate
def list_events(request: Request, pk: int, after: int = 0) -> QuerySet[Event]:
    """List its log and transcript, after an event's id."""
    return get_object_or_404(Run, pk=pk).events.filter(pk__gt=after).order_by("pk")


@router.get("/runs/{int:pk}/outcome")
def get_outcome(request: Request, pk: int) -> HttpResponse:
    """Read its gates, proofs, impact and report."""
    return HttpResponse(get_object_or_404(Evidence.objects.only("data"), run=pk).data, "application/json")


@router.get("/runs/{int:pk}/patch")
def get_patch(request: Request, pk: int) -> HttpResponse:
    """Download its commits for `git am`."""
    return runs.patch_file(request, pk)


@router.post("/runs/{int:pk}/cancel", response={202: None})
def cancel(request: Request, pk: int) -> None:
    """Stop it."""
    upgrades.cancel(request.user, get_object_or_404(Run, pk=pk))
