"""Making accounts, and the links and tokens that stand for them."""

from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from dashboard.models import Invitation, Token, digest, new_secret
from runs.errors import UserError
from runs.models import AuditEntry, Installation, Team, User
from runs.pipeline.access import require_admin

SPENT = "This link has been used or has expired. Ask an admin for a new one."


def first_admin_secret() -> str | None:
    """Accounts are deactivated and never deleted, so once there is one this is gone for good."""
    return None if User.objects.exists() else salted_hmac("first admin", "", algorithm="sha256").hexdigest()


def first_admin_path() -> str | None:
    secret = first_admin_secret()
    return secret and reverse("first-admin", args=[secret])


def _take_turns() -> None:
    """Makes changes to who is an admin happen one after the other."""
    Installation.objects.select_for_update().get(pk=Installation.get().pk)


@transaction.atomic
def create_first_admin(user: User) -> None:
    _take_turns()
    if User.objects.exists():
        raise UserError(SPENT)
    user.role = User.Role.ADMIN
    user.save()
    AuditEntry.record(user, "joined", user, "as the first admin")


@transaction.atomic
def invite(admin: User, note: str, role: str, teams: Iterable[Team] = ()) -> str:
    """The path of a new one-time link."""
    require_admin(admin)
    secret = new_secret()
    Invitation.objects.create(digest=digest(secret), note=note, role=role, sender=admin).teams.set(teams)
    AuditEntry.record(admin, "invited", note, f"as {role}")
    return reverse("join", args=[secret])


@transaction.atomic
def offer_password_reset(admin: User, user: User) -> str:
    require_admin(admin)
    secret = new_secret()
    Invitation.objects.filter(user=user).delete()
    Invitation.objects.create(
        digest=digest(secret), note=user.username, role=user.role, user=user, sender=admin
    )
    AuditEntry.record(admin, "made a password link", user)
    return reverse("join", args=[secret])


def open_invitations() -> QuerySet[Invitation]:
    """A link is worth no more than its sender, who may have left since."""
    return Invitation.objects.filter(
        expires_at__gt=timezone.now(), sender__is_active=True, sender__role=User.Role.ADMIN
    ).exclude(user__is_active=False)


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    """Saves the new account, or the new password, and spends the link."""
    teams = list(invitation.teams.all())
    if not open_invitations().filter(pk=invitation.pk).delete()[0]:
        raise UserError(SPENT)
    if invitation.user_id:
        user.save(update_fields=["password"])
        AuditEntry.record(user, "set a new password", user)
        return
    user.role = invitation.role
    user.save()
    user.teams.set(teams)
    AuditEntry.record(user, "joined", user, f"as {user.role}, invited by {invitation.sender}")


@transaction.atomic
def change_person(admin: User, user: User, role: str, teams: Iterable[Team], active: bool) -> None:
    require_admin(admin)
    _take_turns()
    User.objects.filter(pk=user.pk).update(role=role, is_active=active)
    if not User.objects.filter(role=User.Role.ADMIN, is_active=True).exists():
        raise UserError("That would leave no admin. Make someone else an admin first.")
    user.teams.set(teams)
    names = ", ".join(team.name for team in user.teams.all()) or "none"
    standing = role if active else "deactivated"
    AuditEntry.record(admin, "changed an account", user, f"{standing}; teams: {names}")


def create_token(user: User, name: str) -> str:
    secret = f"gb_{new_secret()}"
    Token.objects.create(digest=digest(secret), name=name, user=user)
    AuditEntry.record(user, "created an API token", name)
    return secret


def token_owner(secret: str) -> User | None:
    token = Token.objects.select_related("user").filter(digest=digest(secret), user__is_active=True).first()
    if not token:
        return None
    now = timezone.now()
    if not token.used_at or now - token.used_at > timedelta(minutes=5):  # Spares most reads a write.
        Token.objects.filter(pk=token.pk).update(used_at=now)
    return token.user
