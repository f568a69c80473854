from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Router

from dashboard import bulk
from dashboard.admin_forms import remove
from dashboard.api import schemas
from dashboard.api.repositories import team_named
from dashboard.views.common import Request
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
    forge = get_object_or_404(Forge, pk=pk)
    return bulk.import_from(request.user, forge, body.organisation, body.names, team)


@router.delete("/forges/{int:pk}", response={204: None})
def disconnect_forge(request: Request, pk: int) -> None:
    """Disconnect a forge. Its repositories stay."""
    remove(request.user, get_object_or_404(Forge, pk=pk))
