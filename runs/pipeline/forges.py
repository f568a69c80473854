"""Connected forges, and where a repository's git data comes from and goes to."""

import hashlib
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import cast

from runs.errors import UserError
from runs.forges import values
from runs.forges.addresses import repo_name, web_address
from runs.forges.git import GitError, Remote, git, text
from runs.forges.mirror import Mirror
from runs.home import home
from runs.models import AuditEntry, Forge, Repository, User
from runs.pipeline.access import require_admin


def connect_forge(
    user: User | None, kind: str, url: str, *, token: str = "", app_id: str = "", app_key: str = ""
) -> Forge:
    """Connecting the same address again replaces its credentials."""
    require_admin(user)
    url = web_address(url)
    forge = Forge.objects.filter(url__iexact=url).first() or Forge(url=url)
    forge.kind, forge.token = kind, token.strip()
    forge.app_id, forge.app_key = app_id.strip(), app_key.strip()
    forge.account = client(forge).whoami()
    forge.save()
    for repository in Repository.objects.filter(forge=None):
        attach(repository)
    AuditEntry.record(user, "connected", forge, f"as {forge.account}")
    return forge


def forge_from_env() -> None:
    """For a CI job, which has no dashboard. The token stays in the environment."""
    kind, url = os.environ.get("GREENBUMP_FORGE"), _url_from_env()
    if kind or url:
        if kind not in Forge.Kind.values or not url:
            raise UserError(
                "Set GREENBUMP_FORGE to github, gitlab or gitea, and GREENBUMP_FORGE_URL to its address."
            )
        Forge.objects.get_or_create(url=url, defaults={"kind": kind})


def client(forge: Forge) -> values.Forge:
    given = os.environ.get("GREENBUMP_FORGE_TOKEN", "") if forge.url == _url_from_env() else ""
    credentials = values.Credentials(given or forge.token, forge.app_id, forge.app_key)
    return _client(forge.kind, forge.url, credentials)


def _url_from_env() -> str:
    url = os.environ.get("GREENBUMP_FORGE_URL", "")
    return url and web_address(url)


@lru_cache(maxsize=32)
def _client(kind: str, url: str, credentials: values.Credentials) -> values.Forge:
    """Kept between jobs, since it holds the ETags that make polling free."""
    from runs.forges.connect import connect

    return connect(cast(values.ForgeKind, kind), url, credentials)


def attach(repository: Repository) -> None:
    """Finds the connected forge that holds it. A local checkout is looked up by its `origin`."""
    url = _origin(repository) if repository.is_local else repository.location
    for forge in Forge.objects.all() if url else ():
        if name := repo_name(forge.url, url):
            repository.forge, repository.full_name = forge, name
            repository.save(update_fields=["forge", "full_name"])
            return


def folder(repository: Repository) -> Path:
    return home() / "repositories" / hashlib.sha256(repository.location.encode()).hexdigest()[:20]


def mirror(repository: Repository) -> Mirror:
    return Mirror.at(folder(repository) / "git")


def origin(repository: Repository) -> Remote:
    """Where its base commit is read from."""
    return Remote(repository.location) if repository.is_local else upstream(repository)


def upstream(repository: Repository) -> Remote:
    """Where its branches go. The address is built from the forge's, so the token goes nowhere else."""
    if not repository.forge:
        return Remote(repository.location)
    name = repository.full_name
    return Remote(f"{repository.forge.url}/{name}.git", client(repository.forge).git_authorization(name))


def base_branch(repository: Repository) -> str:
    store = mirror(repository)
    return (
        repository.branch
        or store.default_branch(origin(repository))
        or store.default_branch(upstream(repository))
    )


def fetch_base(repository: Repository, published: bool = False) -> str:
    """With `published`, the base as the forge has it, which a local checkout may lag behind."""
    if published and repository.forge:
        remote, ref = upstream(repository), f"refs/heads/{base_branch(repository)}"
    else:
        remote, ref = origin(repository), f"refs/heads/{repository.branch}" if repository.branch else "HEAD"
    try:
        return mirror(repository).fetch(remote, ref)
    except GitError as error:
        remedy = "Check the address and the branch, and connect its forge if it is private."
        raise type(error)(f"Could not read {repository.name}: {error}. {remedy}") from None


def fetch_branch(repository: Repository, branch: str, commit: str) -> Mirror:
    """The mirror, once it holds this commit of a branch on the forge."""
    store = mirror(repository)
    with suppress(GitError):
        store.resolve(commit)
        return store
    try:
        store.fetch(upstream(repository), f"refs/heads/{branch}")
        store.resolve(commit)
    except GitError as error:
        said = f"Could not read {commit[:10]} from {branch}, which may have moved: {error}"
        raise type(error)(said) from None
    return store


def _origin(repository: Repository) -> str:
    try:
        return text(git(Path(repository.location), "config", "--get", "remote.origin.url"))
    except GitError:
        return ""
