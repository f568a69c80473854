from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Router
from ninja.pagination import paginate

from dashboard import accounts
from dashboard.admin_forms import remove
from dashboard.api import schemas
from dashboard.api.repositories import team_named
from dashboard.models import Invitation, Token
from dashboard.views.common import Request, absolute
from runs.models import AuditEntry, User
from runs.pipeline.access import require_admin

router = Router(tags=["People"])


@router.get("/people", response=list[schemas.Person])
@paginate
def list_people(request: Request) -> QuerySet[User]:
    """List the accounts."""
    require_admin(request.user)
    return User.objects.prefetch_related("teams").order_by("pk")


@router.put("/people/{int:pk}", response=schemas.Person)
def change_person(request: Request, pk: int, body: schemas.Membership) -> User:
    """Set an account's role and teams, or deactivate it."""
    teams = [team_named(name) for name in body.teams]
    accounts.change_person(request.user, get_object_or_404(User, pk=pk), body.role, teams, body.active)
    return User.objects.get(pk=pk)


@router.post("/people/{int:pk}/password-link", response={201: schemas.Link})
def make_password_link(request: Request, pk: int) -> dict[str, str]:
    """Make a one-time link that sets a new password."""
    path = accounts.offer_password_reset(request.user, get_object_or_404(User, pk=pk))
    return {"url": absolute(request, path)}


@router.get("/invitations", response=list[schemas.Invitation])
def list_invitations(request: Request) -> QuerySet[Invitation]:
    """List the links that still work."""
    require_admin(request.user)
    return accounts.open_invitations().order_by("pk")


@router.post("/invitations", response={201: schemas.Link})
def invite(request: Request, body: schemas.NewInvitation) -> dict[str, str]:
    """Make a one-time link that creates an account."""
    path = accounts.invite(request.user, body.note, body.role, [team_named(name) for name in body.teams])
    return {"url": absolute(request, path)}


@router.delete("/invitations/{int:pk}", response={204: None})
def withdraw(request: Request, pk: int) -> None:
    """Withdraw a link."""
    remove(request.user, get_object_or_404(Invitation, pk=pk))


@router.get("/tokens", response=list[schemas.Token])
def list_tokens(request: Request) -> QuerySet[Token]:
    """List your tokens. New ones are made only on the page, so that a leaked one cannot outlive itself."""
    return request.user.tokens.order_by("pk")


@router.delete("/tokens/{int:pk}", response={204: None})
def revoke(request: Request, pk: int) -> None:
    """Revoke one of your tokens."""
    remove(request.user, get_object_or_404(request.user.tokens, pk=pk))


@router.get("/audit", response=list[schemas.AuditEntry])
@paginate
def list_audit_entries(request: Request, after: int = 0) -> QuerySet[AuditEntry]:
    """List decisions and changes of settings, after an entry's id."""
    require_admin(request.user)
    return AuditEntry.objects.filter(pk__gt=after).order_by("pk")
