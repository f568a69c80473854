"""Adding repositories, and asking for their scans and sweeps."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from django.db import transaction

from runs.errors import UserError
from runs.forges.git import GitError, git, text
from runs.forges.values import Repo
from runs.models import AuditEntry, Forge, Repository, Run, Team, User
from runs.pipeline import forges, jobs
from runs.pipeline.access import require_admin, require_maintainer

URL = re.compile(r"(?:https?|ssh)://[^\s/]+/\S+|\w[\w.-]*@[\w.-]+:\S+")


def add_repository(user: User | None, location: str, team: Team | None = None) -> Repository:
    require_maintainer(user)
    location = location.strip()
    if not URL.fullmatch(location):
        require_admin(user)
        location = str(checkout_root(Path(location).expanduser()))
    elif location.startswith("http") and "@" in urlsplit(location).netloc:
        raise UserError("That address holds credentials. Leave them out, and connect its forge in Settings.")
    with transaction.atomic():
        repository = _create(user, location.rstrip("/"), team)
        if user and not user.is_admin and not repository.forge:
            raise UserError(
                "That address is not on a connected forge. Ask an admin to add it, or to connect its forge."
            )
        twins = Repository.objects.filter(forge=repository.forge, full_name__iexact=repository.full_name)
        if repository.forge and twins.exclude(pk=repository.pk).exclude(location__startswith="/").exists():
            raise UserError(f"{repository.full_name} has been added already. Find it under Repositories.")
        _welcome(user, repository)
    return repository


@transaction.atomic
def import_repositories(
    user: User | None, forge: Forge, repos: Sequence[Repo], team: Team | None = None
) -> list[Repository]:
    """Those that are here already are passed over."""
    require_maintainer(user)
    known, added = watched_names(forge), []
    for repo in repos:
        if repo.name.lower() not in known and not Repository.objects.filter(location=repo.clone_url).exists():
            fields = {"name": repo.name, "location": repo.clone_url, "full_name": repo.name}
            added.append(Repository.objects.create(forge=forge, team=team, **fields))
            _welcome(user, added[-1])
    return added


def watched_names(forge: Forge) -> set[str]:
    """In lower case. A checkout that only the command line knows is not watched."""
    return {
        one.lower() for one in forge.repositories.filter(scheduled=True).values_list("full_name", flat=True)
    }


def checkout_root(path: Path) -> Path:
    if not path.is_dir():
        raise UserError(
            f"{path} is neither a clone URL nor a folder on this machine. Check it for typing mistakes."
        )
    try:
        root = Path(text(git(path, "-c", "safe.directory=*", "rev-parse", "--show-toplevel")))
        git(root, "-c", "safe.directory=*", "rev-parse", "--verify", "HEAD")
    except GitError:
        raise UserError(
            f"{path} is not a git checkout with a commit. Run `git init` there and commit the files."
        ) from None
    return root


def local_repository(path: Path) -> Repository:
    """The row for a checkout that the command line was pointed at. It is never swept unasked."""
    forges.forge_from_env()
    root = checkout_root(path)
    fields = {"name": root.name, "scheduled": False}
    repository, _ = Repository.objects.get_or_create(location=str(root), defaults=fields)
    if not repository.forge:
        forges.attach(repository)
    return repository


def remove_repository(user: User | None, repository: Repository) -> None:
    require_maintainer(user, repository)
    if repository.runs.filter(state=Run.State.RUNNING).exists():
        raise UserError(f"{repository} has a run under way. Cancel it first.")
    AuditEntry.record(user, "removed", repository)
    shutil.rmtree(forges.folder(repository), ignore_errors=True)
    repository.delete()


def configure(
    user: User | None, repository: Repository, *, team: Team | None, branch: str, bot_mode: str
) -> None:
    require_maintainer(user, repository)
    branch = branch.strip()
    if branch and (not re.fullmatch(r"[^\s~^:?*\[\\-][^\s~^:?*\[\\]*", branch) or ".." in branch):
        raise UserError(f"{branch} is not a branch name. Leave it empty for the default branch.")
    if bot_mode not in Repository.BotMode.values:
        raise UserError("Choose watch, comment or fix for bots' pull requests.")
    moved = branch != repository.branch
    repository.team, repository.branch, repository.bot_mode = team, branch, bot_mode
    repository.save(update_fields=["team", "branch", "bot_mode"])
    AuditEntry.record(
        user, "configured", repository, f"team {team}, branch {branch or 'default'}, bots: {bot_mode}"
    )
    if moved:
        jobs.enqueue("scan", repository.pk, repository)


def request_scan(user: User | None, repository: Repository) -> None:
    require_maintainer(user, repository)
    jobs.enqueue("scan", repository.pk, repository)


def request_first_pass(user: User | None, repository: Repository) -> Run:
    return _request(user, repository, Run.Kind.FIRST_PASS)


def request_sweep(user: User | None, repository: Repository) -> Run:
    return _request(user, repository, Run.Kind.SWEEP)


@transaction.atomic
def _request(user: User | None, repository: Repository, kind: str) -> Run:
    require_maintainer(user, repository)
    Repository.objects.select_for_update().get(pk=repository.pk)
    run = repository.runs.filter(kind=kind, state__in=Run.ACTIVE).first()
    if not run and user:
        AuditEntry.record(user, f"started a {Run.Kind(kind).label.lower()}", repository)
    jobs.enqueue("sweep", repository.pk, repository)
    return run or Run.objects.create(repository=repository, kind=kind)


def _create(user: User | None, location: str, team: Team | None) -> Repository:
    if known := Repository.objects.filter(location=location).first():
        if known.scheduled:
            raise UserError(f"{known} has been added already. Find it under Repositories.")
        known.scheduled, known.team = True, team
        known.save(update_fields=["scheduled", "team"])
        return known
    parts = re.split(r"[/:]", location.removesuffix(".git"))
    name = parts[-1] if location.startswith("/") else "/".join(parts[-2:])
    repository = Repository.objects.create(name=name, location=location, team=team)
    forges.attach(repository)
    return repository


def _welcome(user: User | None, repository: Repository) -> None:
    """The scan is asked for apart, so that dependencies show while first passes queue."""
    AuditEntry.record(user, "added", repository, repository.location)
    jobs.enqueue("scan", repository.pk, repository)
    request_first_pass(None, repository)
