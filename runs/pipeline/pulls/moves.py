"""What a pull request upgrades, read from the files on both sides of it and never from its title."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from runs.ecosystems import catalog
from runs.ecosystems.lookup import Lookup
from runs.ecosystems.scan import examine
from runs.ecosystems.values import Dependency, Reading
from runs.errors import UserError
from runs.triage.selection import merge
from runs.triage.values import Update

Place = tuple[str, str, str]  # Ecosystem, name, project.


def moves(old: Reading, new: Reading, lookup: Lookup) -> list[Update]:
    """Transitive packages count only in an ecosystem where no direct one moves."""
    direct = list(_moves(old, new, lookup, direct=True))
    led = {update.ecosystem for update in direct}
    found = direct + [one for one in _moves(old, new, lookup, direct=False) if one.ecosystem not in led]

    def step(update: Update) -> tuple[str, str, str]:
        return update.ecosystem, update.name, update.target

    return [merge(list(same)) for _, same in groupby(sorted(found, key=step), step)]


def _moves(old: Reading, new: Reading, lookup: Lookup, direct: bool) -> Iterator[Update]:
    before, after = _declared(old, direct), _declared(new, direct)
    for place in sorted(before.keys() & after.keys()):
        sides, versions = (before[place], after[place]), catalog.versions(place[0])
        if {(one.spec, one.current) for one in sides[0]} == {(one.spec, one.current) for one in sides[1]}:
            continue
        was, now = (_versions(side, lookup) for side in sides)
        if target := max(now - was, key=versions.key, default=None):
            lower = [one for one in was if versions.key(one) < versions.key(target)]
            if current := max(lower, key=versions.key, default=None):
                runtime = any(one.scope == "runtime" for one in sides[1])
                step = (current, target, versions.kind(current, target), (place[2],))
                yield Update(place[0], place[1], *step, "runtime" if runtime else "development", direct)


def _declared(reading: Reading, direct: bool) -> dict[Place, list[Dependency]]:
    found: dict[Place, list[Dependency]] = {}
    for project in reading.projects:
        for one in project.dependencies:
            if one.direct == direct and not one.unmanaged:
                found.setdefault((one.ecosystem, one.name, one.project), []).append(one)
    return found


def _versions(declared: Sequence[Dependency], lookup: Lookup) -> set[str]:
    """Where nothing is pinned or locked, an install takes the highest release that the range admits."""
    found = [one.current for one in declared if one.current]
    if not found:
        findings, _ = examine(declared, lookup, dates=False)
        if failed := next((one for one in findings if one.status == "unknown"), None):
            raise UserError(f"{failed.dependency.name} could not be looked up: {failed.error}")
        found = [one.base for one in findings if one.base]
    return {one for one in found if catalog.versions(declared[0].ecosystem).key(one) is not None}
