from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Router

from dashboard import accounts, bulk
from dashboard.api import schemas
from dashboard.api.repositories import team_named
from dashboard.views.common import Request, absolute
from runs.models import Forge, Repository
from runs.pipeline import forges, policies
from runs.pipeline.access import require_admin

router = Router(tags=["Administration"])


@router.put("/pause", response={204: None})
def pause(request: Request, body: schemas.Pause) -> None:
    """Pause or resume everything."""
    policies.set_paused(request.user, body.paused)


@router.put("/policy", response={204: None})
def save_fleet_policy(request: Request, body: schemas.Policy) -> None:
    """Replace the fleet's policy, given as TOML."""
    policies.save_policy(request.user, None, body.policy)


@router.post("/policy/preview", response=list[schemas.Effect])
def preview_fleet_policy(request: Request, body: schemas.Policy) -> list[policies.Effect]:
    """Show what a fleet policy would change, and save nothing."""
    require_admin(request.user)
    return policies.preview_policy(None, body.policy)


@router.get("/forges", response=list[schemas.Forge])
def list_forges(request: Request) -> QuerySet[Forge]:
    """List the connected forges."""
    require_admin(request.user)
    return Forge.objects.order_by("pk")


@router.post("/forges", response=schemas.Forge)
def connect_forge(request: Request, body: schemas.NewForge) -> Forge:
    """Connect a forge, or replace its credentials."""
    return forges.connect_forge(request.user, **body.dict())


@router.post("/forges/{int:pk}/import", response=list[schemas.Repository])
def import_repositories(request: Request, pk: int, body: schemas.Import) -> list[Repository]:
    """Import the named repositories, or else all that are not archived."""
    team = team_named(body.team) if body.team else None
    return bulk.import_from(
        request.user, get_object_or_404(Forge, pk=pk), body.organisation, body.names, team
    )


@router.post("/invitations", response={201: schemas.Link})
def invite(request: Request, body: schemas.NewInvitation) -> dict[str, str]:
    """Make a one-time link that creates an account."""
    path = accounts.invite(request.user, body.note, body.role, [team_named(name) for name in body.teams])
    return {"url": absolute(request, path)}
