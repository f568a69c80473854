"""Keeps a group for each bot's pull request, so that it shows in the inbox and sweeps leave it to the bot."""

from dataclasses import replace

from django.db import transaction
from django.utils import timezone

from runs.ecosystems.lookup import Lookup
from runs.models import Exposure, Group, PullRequest, Repository
from runs.pipeline import access, benches, forges, records, repositories
from runs.pipeline.policies import policy_of
from runs.pipeline.pulls import unread
from runs.pipeline.pulls.moves import moves
from runs.triage.grouping import category
from runs.triage.values import Update


def under_our_repair(row: PullRequest) -> str:
    """The head, or where that is a repair of ours, the commit that it was made on."""
    run = row.group.runs.filter(commit=row.head).first() if row.group else None
    return (run and run.evidence.outcome.bumped) or row.head


def fork_point(row: PullRequest, commit: str) -> str:
    """Brings `commit`, and finds where it left the base branch."""
    mirror = forges.fetch_branch(row.repository, row.branch, commit)
    return mirror.merge_base(commit, forges.fetch_base(row.repository, published=True))


def adopt(row: PullRequest, commit: str) -> None:
    updates = updates_in(row, commit)
    with transaction.atomic():
        group = Group.objects.select_for_update(of=["self"]).filter(pull=row).first()
        if group and group.state in (Group.State.WORKING, Group.State.APPROVED):
            return  # A person has just clicked. The end of that work brings another look.
        steps = {(one.name, one.target) for one in updates}
        same = group and steps == set(group.updates.values_list("name", "target"))
        if group and not updates:
            Group.objects.filter(pk=group.pk).update(state=Group.State.SUPERSEDED)
        elif updates:
            group = _describe(row, group, updates, bool(same))
        # A run that has just been cancelled may be counting its attempt at this very moment.
        row.save_with(group=group if updates else None, adopted=commit, **({} if same else {"attempts": 0}))
        waiting = row.repository.groups.filter(origin=Group.Origin.SWEEP, state=Group.State.WAITING)
        if not same and waiting.filter(updates__name__in=[one.name for one in updates]).exists():
            sweep_again(row.repository)


def sweep_again(repository: Repository) -> None:
    """What the bots cover has changed. A repository's first sweep is never started this way."""
    if repository.scheduled and repository.swept_at and policy_of(repository).schedule != "off":
        repositories.request_sweep(None, repository)


def _describe(row: PullRequest, group: Group | None, updates: list[Update], same: bool) -> Group:
    """The result on show was for another commit, so it goes. A rejection or snooze of these updates stays."""
    group = group or Group(repository=row.repository, origin=Group.Origin.BOT, branch=row.branch)
    group.run, group.verdict, group.risk, group.problem = None, "", "", ""
    if not (same and (group.state == Group.State.REJECTED or is_snoozed(group))):
        group.state, group.category = Group.State.WAITING, category(updates)
        group.decision, group.decided_at = Group.Decision.DEFERRED, timezone.now()
        group.reasons, group.wake = [f"{row.author} has a pull request open for it."], ""
    records.set_families(group, [tuple(updates)])  # One family, since we cannot take its commit apart.
    if updates[0].ecosystem == unread.ECOSYSTEM:
        group.title = row.title
        group.save(update_fields=["title"])
    return group


def is_snoozed(group: Group) -> bool:
    holds = set(group.repository.holds.filter(kind="snoozed").values_list("name", "version"))
    return bool(holds & set(group.updates.values_list("name", "target")))


def updates_in(row: PullRequest, commit: str) -> list[Update]:
    repository, lookup = row.repository, Lookup(access.known_registries(), benches.FRESH_SECONDS)
    with benches.open_source(repository, fork_point(row, commit)) as source, source.checkout(commit) as new:
        found = moves(source.reading, source.read(new.tree), lookup)
        if not found and policy_of(repository).checks:
            return unread.updates(source, commit)
    return [_with_fixes(repository, update) for update in found]


def _with_fixes(repository: Repository, update: Update) -> Update:
    exposures = Exposure.objects.filter(
        dependency__repository=repository,
        dependency__ecosystem=update.ecosystem,
        dependency__name=update.name,
        dependency__project__in=update.projects,
    )
    return replace(update, fixes=records.fixed_by(exposures, update.ecosystem, update.target))
