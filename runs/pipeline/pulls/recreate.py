"""Carries a repair from a bot's stale pull request to a fresh one of our own."""

from django.db import transaction
from django.utils import timezone

from runs.ecosystems import catalog
from runs.errors import UserError
from runs.models import AuditEntry, Group, Run, User
from runs.pipeline import forges, records, upgrades
from runs.pipeline.access import require_maintainer


@transaction.atomic
def recreate(user: User | None, group: Group) -> Run:
    """The bot's pull request is closed once the new one is open. A second click finds the same run."""
    require_maintainer(user, group.repository)
    group.refresh_from_db(from_queryset=Group.objects.select_for_update())
    if begun := Run.objects.filter(group__replaces=group, group__state__in=Group.LIVE).order_by("pk").last():
        return begun
    earlier, families = _carried(group), records.families_of(group)
    fields = {"origin": Group.Origin.PERSON, "state": Group.State.WAITING, "replaces": group}
    fresh = records.create_group(group.repository, families, **fields)
    AuditEntry.record(user, "recreated", group)
    if earlier.commit != group.pull.pushed:
        return upgrades.start(fresh, Run.Kind.UPGRADE, earlier=earlier)
    # It was approved before it was pushed, and an approval survives if the same change verifies again.
    Group.objects.filter(pk=fresh.pk).update(approved_by=user, approved_at=timezone.now())
    return upgrades.start(fresh, Run.Kind.REFRESH, earlier=earlier)


def loses_nothing(fresh: Group, old: Group) -> bool:
    """Under our repair lies one commit, and the fresh pull request changes each of its files too."""
    if not (fresh.run and hasattr(old, "pull")):
        return False
    theirs = old.pull.adopted
    forges.fetch_base(old.repository, published=True)
    mirror = forges.fetch_branch(old.repository, old.pull.branch, theirs)
    mirror.unbundle(bytes(fresh.run.evidence.bundle))
    start = mirror.merge_base(theirs, fresh.run.base)
    ours = mirror.changed(fresh.run.base, fresh.run.commit)
    return mirror.resolve(f"{theirs}^") == start and mirror.changed(start, theirs).keys() <= ours.keys()


def _carried(group: Group) -> Run:
    if group.origin != Group.Origin.BOT or group.state not in (Group.State.WAITING, Group.State.PUBLISHED):
        raise UserError(f"{group.title} is not a bot's pull request at rest. Reload the page.")
    ecosystems = set(group.updates.values_list("ecosystem", flat=True))
    if len(ecosystems) > 1 or not ecosystems <= set(catalog.ECOSYSTEMS):
        raise UserError("Greenbump cannot make this upgrade by itself. Ask the bot to recreate it.")
    if not (earlier := group.runs.filter(repaired=True).order_by("pk").last()):
        raise UserError(f"{group.title} has no repair to carry. Ask the bot to rebase it.")
    return earlier
