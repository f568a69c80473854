"""Reading, previewing and saving policies."""

import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any

from django.db import transaction
from django.utils import timezone

from runs.ecosystems import values
from runs.errors import UserError
from runs.models import AuditEntry, Dependency, Installation, Repository, Sighting, User
from runs.pipeline import records
from runs.pipeline.access import require_admin, require_maintainer
from runs.triage import policy
from runs.triage.policy import Policy, load_policy
from runs.triage.selection import Rules, select
from runs.triage.values import Update

ABSENT = "Not the target."
PREVIEWED = (
    *("repository", "ecosystem", "name", "file", "project", "spec"),
    *("current", "base", "patch", "minor", "next_major", "target", "published"),
)
Sightings = dict[str, dict[str, datetime]]  # By a package's name, and then by key.


@dataclass(frozen=True)
class Effect:
    repository: str
    update: str
    before: str
    after: str


def policy_of(repository: Repository) -> Policy:
    """As of its last scan."""
    return load_policy(Installation.get().policy, repository.policy_file, repository.policy)


def rules_for(repository: Repository, rules: Policy) -> Rules:
    def first_seen(update: Update) -> datetime | None:
        known = Sighting.objects.filter(key=_sighting(update.ecosystem, update.name, update.target)).first()
        return known.at if known and repository.scheduled else None

    return Rules(rules, timezone.now(), records.holds_of(repository), first_seen)


def note_sightings(findings: Sequence[values.Finding]) -> None:
    """Where a mirror gives no dates, the cooldown counts from these. Only the dashboard keeps watch."""
    undated = [
        (one.dependency, release) for one in findings for release in one.offers if not release.published
    ]
    keys = {_sighting(one.ecosystem, one.name, release.version) for one, release in undated}
    Sighting.objects.bulk_create([Sighting(key=key) for key in sorted(keys)], ignore_conflicts=True)


def _sighting(ecosystem: str, name: str, version: str) -> str:
    return f"{ecosystem} {name} {version}"[:500]


@transaction.atomic
def save_policy(user: User | None, repository: Repository | None, text: str) -> None:
    if repository:
        require_maintainer(user, repository)
        policy.parse(text, policy.PAGE)
        repository.policy = text
        Repository.objects.filter(pk=repository.pk).update(policy=text, next_sweep_at=None)
    else:
        require_admin(user)
        policy.parse(text, policy.FLEET)
        Installation.objects.filter(pk=Installation.get().pk).update(policy=text)
        Repository.objects.update(next_sweep_at=None)  # The scheduler works it out again.
    AuditEntry.record(user, "changed the policy", repository or "the fleet", text)


def extend_policy(user: User | None, repository: Repository, text: str) -> None:
    """Adds settings to the repository's own, keeping its comments."""
    import tomlkit  # Slow to import, and a sweep does without it.

    policy.parse(text, "the new settings")
    document, own = tomlkit.parse(repository.policy), tomllib.loads(repository.policy)
    for name, value in policy.merge(own, tomllib.loads(text)).items():
        if value != own.get(name):
            document[name] = value
    save_policy(user, repository, tomlkit.dumps(document))


def import_bot_rules(user: User | None, repository: Repository) -> None:
    require_maintainer(user, repository)
    if not repository.bot_policy.get("policy"):
        raise UserError("There are no rules to import. Scan the repository again.")
    extend_policy(user, repository, repository.bot_policy["policy"])


def preview_policy(repository: Repository | None, text: str) -> list[Effect]:
    """Which updates of the last scan would be held back or let through. Nothing is saved."""
    policy.parse(text, policy.PAGE if repository else policy.FLEET)
    fleet, load = Installation.get().policy, cache(load_policy)
    chosen = {repository.pk: repository} if repository else Repository.objects.in_bulk()
    seen = cache(_sightings_within)
    effects: list[Effect] = []
    for pk, rows in _outdated(repository):
        if not (one := chosen.get(pk)):  # It was added a moment ago.
            continue
        layers = (fleet, one.policy_file, text) if repository else (text, one.policy_file, one.policy)
        sides = load(fleet, one.policy_file, one.policy), load(*layers)
        sightings = seen(max(side.cooldown_days for side in sides)) if one.scheduled else {}
        effects += _effects(one, _at_stake(list(rows), *sides, sightings), sides, sightings)
    return sorted(effects, key=attrgetter("repository"))


def set_paused(user: User | None, paused: bool) -> None:
    require_admin(user)
    Installation.objects.filter(pk=Installation.get().pk).update(paused=paused)
    AuditEntry.record(user, "paused" if paused else "resumed", "everything")


def _outdated(repository: Repository | None) -> Iterator[tuple[int, Iterator[Any]]]:
    rows = (repository.dependencies if repository else Dependency.objects).filter(
        status="outdated", direct=True
    )
    light = rows.order_by("repository", "pk").values_list(*PREVIEWED, named=True)
    return groupby(light.iterator(), attrgetter("repository"))


def _sightings_within(days: float) -> Sightings:
    """Older ones hold nothing back."""
    found: Sightings = {}
    recent = Sighting.objects.filter(at__gt=timezone.now() - timedelta(days=days))
    for key, at in recent.values_list("key", "at"):
        found.setdefault(key.split(" ")[1], {})[key] = at
    return found


def _at_stake(rows: list[Any], old: Policy, new: Policy, sightings: Sightings) -> list[Any]:
    """The rows of the packages that two policies might treat differently. Judging a whole fleet is slow.

    A scan keeps no release's runtime, so only the cooldown and the rules that name packages can matter.
    """
    names = {row.name for row in rows}
    patterns = _patterns_changed(old, new)
    found = {name for name in names if any(policy.matches(pattern, name) for pattern in patterns)}
    if old.cooldown_days != new.cooldown_days:
        since = timezone.now() - timedelta(days=max(old.cooldown_days, new.cooldown_days))
        found |= {row.name for row in rows if row.name in sightings or (row.published or since) > since}
    return [row for row in rows if row.name in found]


def _patterns_changed(old: Policy, new: Policy) -> set[str]:
    """Those of the rules that came or went. The first rule to match wins, so a new order changes all."""
    sides = [
        [
            *((rule.package, rule) for rule in side.ignore),
            *side.pin.items(),
            *((pattern, group) for group in side.group for pattern in group.packages),
        ]
        for side in (old, new)
    ]
    kept = set(sides[0]) & set(sides[1])
    before, after = ([rule for rule in side if rule in kept] for side in sides)
    return {rule[0] for side in sides for rule in side if rule not in kept or before != after}


def _effects(
    repository: Repository, rows: list[Any], sides: Sequence[Policy], sightings: Sightings
) -> list[Effect]:
    def first_seen(update: Update) -> datetime | None:
        return sightings.get(update.name, {}).get(_sighting(update.ecosystem, update.name, update.target))

    if not rows:
        return []
    findings, holds = [_finding(row) for row in rows], records.holds_of(repository)
    before, after = (dict(_fates(findings, Rules(side, timezone.now(), holds, first_seen))) for side in sides)
    return [
        Effect(repository.name, update, before.get(update, ABSENT), after.get(update, ABSENT))
        for update in sorted(before | after)
        if before.get(update) != after.get(update)
    ]


def _fates(findings: list[values.Finding], rules: Rules) -> Iterator[tuple[str, str]]:
    selection = select(findings, rules)
    for update in selection.wanted:
        groups = [
            one.name
            for one in rules.policy.group
            if any(policy.matches(p, update.name) for p in one.packages)
        ]
        yield str(update), f"Tried, in the group {groups[0]}." if groups else "Tried."
    for proposal in selection.blocked:
        yield str(proposal.updates[0]), f"Deferred. {proposal.reasons[0]}"


def _finding(row: Any) -> values.Finding:
    declared = values.Dependency(
        row.ecosystem, row.name, row.file, row.project, row.spec, row.current or None
    )
    versions = dict.fromkeys(filter(None, [row.patch, row.minor, row.next_major, row.target]))
    offers = tuple(values.Release(one, row.published if one == row.target else None) for one in versions)
    return values.Finding(declared, "outdated", base=row.base or None, offers=offers)
