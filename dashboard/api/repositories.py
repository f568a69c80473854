from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Router, Status
from ninja.pagination import paginate

from dashboard import bulk, sample
from dashboard.api import schemas
from dashboard.bulk import Result
from dashboard.views.common import Request
from runs.errors import UserError
from runs.models import Advisory, Dependency, PullRequest, Repository, Run, Team
from runs.pipeline import policies, repositories, upgrades
from runs.pipeline.access import require_maintainer

router = Router(tags=["Repositories"])


def team_named(name: str) -> Team:
    if team := Team.objects.filter(name=name).first():
        return team
    raise UserError(f"There is no team called {name}. An admin can add it in Settings.")


def _repository(pk: int) -> Repository:
    return get_object_or_404(Repository, pk=pk)


@router.get("/repositories", response=list[schemas.Repository])
@paginate
def list_repositories(request: Request) -> QuerySet[Repository]:
    """List repositories with their health."""
    return Repository.objects.select_related("team").order_by("pk")


@router.post("/repositories", response={201: schemas.Repository})
def add_repository(request: Request, body: schemas.NewRepository) -> Status[Repository]:
    """Add a repository, and start its scan and first pass."""
    team = team_named(body.team) if body.team else None
    return Status(201, repositories.add_repository(request.user, body.location, team))


@router.post("/repositories/sample", response=schemas.Repository)
def add_sample(request: Request) -> Repository:
    """Add the sample repository."""
    return sample.add_sample(request.user)


@router.post("/repositories/retry", response=list[schemas.Result])
def retry(request: Request, body: schemas.Retry) -> list[Result]:
    """Add settings to several repositories, and run their baselines again."""
    chosen = list(Repository.objects.filter(pk__in=body.ids).order_by("pk"))
    if missing := set(body.ids) - {one.pk for one in chosen}:
        raise UserError(f"There is no repository {min(missing)}. Leave it out.")
    return bulk.retry(request.user, chosen, body.policy)


@router.get("/repositories/{int:pk}", response=schemas.Repository)
def get_repository(request: Request, pk: int) -> Repository:
    """Read one repository."""
    return _repository(pk)


@router.put("/repositories/{int:pk}", response=schemas.Repository)
def configure(request: Request, pk: int, body: schemas.RepositorySettings) -> Repository:
    """Set its team, its base branch and what is done about bots' pull requests."""
    team = team_named(body.team) if body.team else None
    repositories.configure(request.user, _repository(pk), team=team, **body.dict(exclude={"team"}))
    return _repository(pk)


@router.delete("/repositories/{int:pk}", response={204: None})
def remove_repository(request: Request, pk: int) -> None:
    """Remove it from Greenbump, with its runs."""
    repositories.remove_repository(request.user, _repository(pk))


@router.get("/repositories/{int:pk}/dependencies", response=list[schemas.Dependency])
@paginate
def list_dependencies(request: Request, pk: int) -> QuerySet[Dependency]:
    """List what its last scan found."""
    return _repository(pk).dependencies.prefetch_related("exposures").order_by("name", "pk")


@router.get("/repositories/{int:pk}/pulls", response=list[schemas.Pull])
@paginate
def list_pulls(request: Request, pk: int) -> QuerySet[PullRequest]:
    """List Greenbump's and the bots' pull requests, the newest first."""
    return _repository(pk).pulls.order_by("-number")


@router.post("/repositories/{int:pk}/scan", response={202: None})
def scan(request: Request, pk: int) -> None:
    """Scan it again."""
    repositories.request_scan(request.user, _repository(pk))


@router.post("/repositories/{int:pk}/first-pass", response={202: schemas.Run})
def first_pass(request: Request, pk: int) -> Run:
    """Scan it and run its baseline."""
    return repositories.request_first_pass(request.user, _repository(pk))


@router.post("/repositories/{int:pk}/sweep", response={202: schemas.Run})
def sweep(request: Request, pk: int) -> Run:
    """Triage all its updates."""
    return repositories.request_sweep(request.user, _repository(pk))


@router.post("/repositories/{int:pk}/upgrade", response={202: schemas.Run})
def upgrade(request: Request, pk: int, body: schemas.Upgrade) -> Run:
    """Upgrade one package."""
    return upgrades.request_upgrade(request.user, _repository(pk), **body.dict())


@router.put("/repositories/{int:pk}/policy", response={204: None})
def save_policy(request: Request, pk: int, body: schemas.Policy) -> None:
    """Replace its policy, given as TOML."""
    policies.save_policy(request.user, _repository(pk), body.policy)


@router.patch("/repositories/{int:pk}/policy", response={204: None})
def extend_policy(request: Request, pk: int, body: schemas.Policy) -> None:
    """Add settings to its policy."""
    policies.extend_policy(request.user, _repository(pk), body.policy)


@router.post("/repositories/{int:pk}/policy/import", response={204: None})
def import_policy(request: Request, pk: int) -> None:
    """Add the rules of its Dependabot or Renovate configuration to its policy."""
    policies.import_bot_rules(request.user, _repository(pk))


@router.post("/repositories/{int:pk}/policy/preview", response=list[schemas.Effect])
def preview_policy(request: Request, pk: int, body: schemas.Policy) -> list[policies.Effect]:
    """Show what a policy would change, and save nothing."""
    require_maintainer(request.user, repository := _repository(pk))
    return policies.preview_policy(repository, body.policy)


@router.post("/packages/upgrade", response=list[schemas.Result])
def upgrade_everywhere(request: Request, body: schemas.FleetUpgrade) -> list[Result]:
    """Upgrade a package in every repository where it is outdated."""
    return bulk.upgrade_everywhere(request.user, body.ecosystem, body.name)


@router.post("/advisories/{advisory}/fix", response=list[schemas.Result])
def fix_everywhere(request: Request, advisory: str) -> list[Result]:
    """Upgrade to the fixed version in every affected repository."""
    return bulk.fix_everywhere(request.user, get_object_or_404(Advisory, pk=advisory).pk)
