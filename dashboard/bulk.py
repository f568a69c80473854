"""One decision on many groups or repositories, with a result for each. The pages and the API share it."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial

from django.urls import reverse

from dashboard.views.common import Result, attempt
from runs.errors import UserError
from runs.models import Forge, Group, Repository, Team, User
from runs.pipeline import decisions, forges, policies, repositories, upgrades
from runs.pipeline.access import require_admin, require_maintainer
from runs.triage import policy

MAX_GROUPS = 500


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
        attempt(groups[pk], reverse("group", args=[pk]), partial(act, groups[pk]))
        if pk in groups
        else Result(f"Group {pk}", False, "It no longer exists.", reverse("inbox"))
        for pk in dict.fromkeys(ids)
    ]


def _on_repositories(chosen: list[Repository], act: Callable[[Repository], str]) -> list[Result]:
    return [attempt(each, reverse("repository", args=[each.pk]), partial(act, each)) for each in chosen]


def retry(user: User, chosen: list[Repository], settings: str) -> list[Result]:
    def act(repository: Repository) -> str:
        if settings:
            policies.extend_policy(user, repository, settings)
        repositories.request_first_pass(user, repository)
        return "Settings added, and a new first pass started." if settings else "A new first pass started."

    require_maintainer(user)
    policy.parse(settings, "the new settings")  # A typing mistake is one refusal, which keeps the text.
    return _on_repositories(chosen, act)


def upgrade_everywhere(user: User, ecosystem: str, name: str) -> list[Result]:
    def act(repository: Repository) -> str:
        upgrades.request_upgrade(user, repository, name, ecosystem=ecosystem)
        return "Upgrade started."

    require_maintainer(user)
    behind = Repository.objects.filter(
        dependencies__ecosystem=ecosystem, dependencies__name=name, dependencies__status="outdated"
    )
    return _on_repositories(list(behind.distinct().order_by("name")), act)


def fix_everywhere(user: User, advisory: str) -> list[Result]:
    """Takes each affected package to the lowest version that has the fix."""

    def act(repository: Repository, ecosystem: str, name: str, project: str, fixed: str) -> str:
        if not fixed:
            raise UserError(f"No release of {name} fixes this yet.")
        upgrades.request_upgrade(user, repository, name, ecosystem=ecosystem, project=project, target=fixed)
        return f"Upgrade of {name} to {fixed} started."

    require_maintainer(user)
    affected = Repository.objects.filter(dependencies__exposures__advisory=advisory)
    fields = [f"dependencies__{field}" for field in ("ecosystem", "name", "project", "exposures__fixed")]
    found = {each.pk: each for each in affected}
    rows = affected.order_by("name").values_list("pk", *fields)
    # The same step in several projects of a repository is one upgrade.
    steps = {(pk, ecosystem, name, fixed): project for pk, ecosystem, name, project, fixed in rows}
    return [
        attempt(
            found[pk],
            reverse("repository", args=[pk]),
            partial(act, found[pk], ecosystem, name, project, fixed),
        )
        for (pk, ecosystem, name, fixed), project in steps.items()
    ]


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
