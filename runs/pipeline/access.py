"""Who may do what, and the credentials that admins have stored."""

import os

from django.core.exceptions import PermissionDenied

from runs.agent.values import ModelAccess
from runs.ecosystems import registries
from runs.models import Forge, Installation, Registry, Repository, User


def require_admin(user: User | None) -> None:
    """No user means Greenbump itself, or whoever has the command line and so the whole database."""
    if user and not user.is_admin:
        raise PermissionDenied("Only an admin may do this.")


def require_maintainer(user: User | None, repository: Repository | None = None) -> None:
    if user and not (user.may_decide(repository) if repository else user.role != User.Role.VIEWER):
        whose = f" in the team {repository.team}" if repository and repository.team else ""
        raise PermissionDenied(f"Only an admin or a maintainer{whose} may do this.")


def model_access() -> ModelAccess | None:
    """A key goes only to the address that was set beside it."""
    stored = Installation.get()
    model = os.environ.get("GREENBUMP_MODEL") or stored.model_name or ModelAccess.model
    if key := os.environ.get("ANTHROPIC_API_KEY"):
        return ModelAccess(key, model, os.environ.get("ANTHROPIC_BASE_URL"))
    url = stored.model_url or os.environ.get("ANTHROPIC_BASE_URL")
    return ModelAccess(stored.model_key, model, url) if stored.model_key else None


def known_registries() -> registries.Registries:
    listed = [
        registries.Registry(
            one.url,
            one.ecosystem,
            one.username,
            token=one.token,
            private=tuple(one.private_names.split()),
            mirror=one.mirror,
        )
        for one in Registry.objects.all()
    ]
    return registries.Registries.from_env(listed, Installation.get().hosts.split())


def secrets(known: registries.Registries) -> tuple[str, ...]:
    known.access()  # Runs the commands that renew tokens, so that those are among the secrets.
    stored = [secret for forge in Forge.objects.all() for secret in (forge.token, forge.app_key)]
    given = [os.environ.get(name, "") for name in ("ANTHROPIC_API_KEY", "GREENBUMP_FORGE_TOKEN")]
    return tuple(filter(None, [*known.secrets(), *stored, *given, Installation.get().model_key]))
