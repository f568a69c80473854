"""Reads updates out of a project's declarations before and after a commit."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from runs.ecosystems import catalog
from runs.ecosystems.lookup import Lookup, LookupFailed
from runs.ecosystems.values import Dependency
from runs.triage.values import Update


def moves(
    old: Sequence[Dependency], new: Sequence[Dependency], lookup: Lookup, when: datetime
) -> tuple[Update, ...]:
    before, after = _by_name(old), _by_name(new)
    found: dict[tuple[str, str, str], Update] = {}
    for place in sorted(before.keys() & after.keys()):
        if not (step := _step(before[place], after[place], lookup, when)):
            continue
        one, versions = after[place][0], catalog.versions(after[place][0].ecosystem)
        update = Update(one.ecosystem, one.name, *step, versions.kind(*step), (), one.scope)
        update = found.get((one.name, *step), update)
        found[one.name, *step] = replace(update, projects=(*update.projects, one.project))
    return tuple(found.values())


def added_tools(old: Sequence[Dependency], new: Sequence[Dependency]) -> tuple[str, ...]:
    known = {one.name for one in old}
    added = {one.name: one for one in new if one.scope == "development" and one.name not in known}
    signs = {"python": "==", "javascript": "@"}
    return tuple(
        f"{name}{signs[one.ecosystem]}{one.current}" if one.current else name for name, one in added.items()
    )


def _by_name(dependencies: Sequence[Dependency]) -> dict[tuple[str, str], list[Dependency]]:
    found: dict[tuple[str, str], list[Dependency]] = {}
    for one in dependencies:
        found.setdefault((one.project, one.name), []).append(one)
    return found


def _step(
    old: Sequence[Dependency], new: Sequence[Dependency], lookup: Lookup, when: datetime
) -> tuple[str, str] | None:
    """A range stands for the newest release that it admitted on the day."""
    if {(one.spec, one.current) for one in old} == {(one.spec, one.current) for one in new}:
        return None
    key = catalog.versions(new[0].ecosystem).key
    lower, upper = _pins(old), _pins(new)
    if not (lower and upper):
        releases = _released(new[0], lookup, when)
        lower, upper = lower or _admitted(old, releases), upper or _admitted(new, releases)
        if lower[-1:] == upper[-1:]:  # Only the floor rose: start from the last release that it drops.
            lower = [version for version in lower if version not in upper]
    return (lower[-1], upper[-1]) if lower and upper and key(lower[-1]) < key(upper[-1]) else None


def _pins(declared: Sequence[Dependency]) -> list[str]:
    key = catalog.versions(declared[0].ecosystem).key
    return sorted((one.current for one in declared if one.current and key(one.current) is not None), key=key)


def _released(dependency: Dependency, lookup: Lookup, when: datetime) -> list[str]:
    stable = catalog.versions(dependency.ecosystem).stable
    try:
        releases = lookup.releases(dependency)
    except LookupFailed:
        return []
    return [one.version for one in releases if stable(one.version) and (one.published or when) <= when]


def _admitted(declared: Sequence[Dependency], releases: Sequence[str]) -> list[str]:
    admits = catalog.versions(declared[0].ecosystem).admits
    return [version for version in releases if all(admits(one.spec, version) for one in declared)]
