"""One decision on many groups or repositories, with a result for each. The pages and the API share it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from django.core.exceptions import PermissionDenied
from django.urls import reverse

from runs.errors import UserError
from runs.models import Dependency, Exposure, Forge, Group, Repository, Team, User
from runs.pipeline import decisions, forges, policies, repositories, upgrades
from runs.pipeline.access import require_admin, require_maintainer
from runs.triage import policy

MAX_GROUPS = 500


@dataclass(frozen=True)
class Result:
    subject: str
    ok: bool
    message: str
    url: str


class Fix(NamedTuple):
    repository: int
    ecosystem: str
    name: str
    version: str  # Empty where no release has it.
    project: str | None  # None for all of them.


def _attempt(subject: Group | Repository, act: Callable[[Any], str]) -> Result:
    """One of many. A refusal is its result, and does not stop the others."""
    page = "group" if isinstance(subject, Group) else "repository"
    name, url = str(subject), reverse(page, args=[subject.pk])
    try:
        return Result(name, True, act(subject), url)
    except (UserError, PermissionDenied) as error:
        return Result(name, False, str(error) or "Your role does not allow this.", url)


def approve(user: User, commits: Mapping[int, str], despite_verdict: bool) -> list[Result]:
    """`commits` holds, for each group, the commit that was on show."""

    def act(group: Group) -> str:
        if group.decision != Group.Decision.ACCEPTED:
            raise UserError("Only accepted groups are approved from the list. Open this one to review it.")
        decisions.approve(user, group, commits[group.pk], despite_verdict=despite_verdict)
        return "Approved."

    return _each(user, list(commits), act)


def snooze(user: User, ids: list[int], reason: str, until: datetime | None, on_release: bool) -> list[Result]:
    def act(group: Group) -> str:
        decisions.snooze(user, group, reason, until=until, on_release=on_release)
        return "Snoozed."

    return _each(user, ids, act)


def reject(user: User, ids: list[int], reason: str) -> list[Result]:
    def act(group: Group) -> str:
        decisions.reject(user, group, reason)
        return "Rejected."

    return _each(user, ids, act)


def _each(user: User, ids: list[int], act: Callable[[Group], str]) -> list[Result]:
    require_maintainer(user)
    if len(ids) > MAX_GROUPS:
        raise UserError(f"That is more than {MAX_GROUPS} groups at once. Choose fewer.")
    groups = Group.objects.select_related("repository", "run").in_bulk(ids)
    return [
        _attempt(groups[pk], act)
        if pk in groups
        else Result(f"Group {pk}", False, "It no longer exists.", reverse("inbox"))
        for pk in dict.fromkeys(ids)
    ]


def retry(user: User, chosen: list[Repository], settings: str) -> list[Result]:
    def act(repository: Repository) -> str:
        if settings:
            policies.extend_policy(user, repository, settings)
        repositories.request_first_pass(user, repository)
        return "Settings added, and a new first pass started." if settings else "A new first pass started."

    require_maintainer(user)
    policy.parse(settings, "the new settings")  # A typing mistake is one refusal, which keeps the text.
    return [_attempt(repository, act) for repository in chosen]


def upgrade_everywhere(user: User, ecosystem: str, name: str) -> list[Result]:
    def act(repository: Repository) -> str:
        upgrades.request_upgrade(user, repository, name, ecosystem=ecosystem)
        return "Upgrade started."

    require_maintainer(user)
    behind = Repository.objects.filter(
        dependencies__ecosystem=ecosystem, dependencies__name=name, dependencies__status="outdated"
    )
    return [_attempt(repository, act) for repository in behind.distinct().order_by("name")]


def fix_everywhere(user: User, advisory: str) -> list[Result]:
    """Takes each affected package to the lowest version that has the fix."""

    def act(fix: Fix, repository: Repository) -> str:
        if not fix.version:
            raise UserError(f"No release of {fix.name} fixes this yet.")
        upgrades.request_upgrade(
            user, repository, fix.name, ecosystem=fix.ecosystem, project=fix.project, target=fix.version
        )
        return f"Upgrade of {fix.name} to {fix.version} started{f' in {fix.project}' if fix.project else ''}."

    require_maintainer(user)
    fixes = list(_fixes(advisory))
    found = Repository.objects.in_bulk({fix.repository for fix in fixes})
    return [_attempt(found[fix.repository], partial(act, fix)) for fix in fixes]


def _fixes(advisory: str) -> Iterator[Fix]:
    """One for a whole repository where all its projects need the same. Else one each, to spare the others."""
    exposures = Exposure.objects.filter(advisory=advisory).order_by("dependency__repository__name", "pk")
    columns = "repository", "ecosystem", "name", "project"
    affected, declaring = defaultdict(set), defaultdict(set)
    exposed = exposures.values_list(*(f"dependency__{name}" for name in columns), "fixed")
    for *package, project, fixed in exposed:
        affected[tuple(package), fixed].add(project)
    uses = Dependency.objects.filter(name__in=exposures.values("dependency__name"))
    for *package, project in uses.values_list(*columns):
        declaring[tuple(package)].add(project)
    for (which, fixed), projects in affected.items():
        together = not fixed or projects == declaring[which]
        for project in [None] if together else sorted(projects):
            yield Fix._make((*which, fixed, project))


def import_from(
    user: User, forge: Forge, organisation: str | None, names: list[str] | None, team: Team | None
) -> list[Repository]:
    """With no names, all that are not archived."""
    require_admin(user)
    offered = {repo.name: repo for repo in forges.client(forge).repos(organisation or None)}
    if names is None:
        names = [name for name, repo in offered.items() if not repo.archived]
    if missing := [name for name in names if name not in offered]:
        raise UserError(f"{forge} does not list {missing[0]}. Check the name, and what the token may read.")
    return repositories.import_repositories(user, forge, [offered[name] for name in names], team)
