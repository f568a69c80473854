"""From a package that a person names to the update that they mean."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from runs.ecosystems import catalog
from runs.ecosystems.lookup import Lookup
from runs.ecosystems.scan import examine
from runs.ecosystems.values import Dependency, Finding, Project, Reading, Release
from runs.errors import UserError
from runs.triage.selection import fixed_by, merge
from runs.triage.values import Update
from runs.wording import listed


def declarations(reading: Reading, name: str, folder: str) -> list[Dependency]:
    """Its declarations in the project that holds `folder`. None are needed where no lockfile could tell."""
    here = [project for project in reading.projects if _holds(project, folder)]
    if found := _named(here, name):
        if all(one.unmanaged for one in found):
            raise UserError(
                f"{name} comes from a {found[0].unmanaged} source, not a registry. Change it by hand."
            )
        return [one for one in found if not one.unmanaged]
    if elsewhere := dict.fromkeys(one.project for one in _named(reading.projects, name)):
        raise UserError(
            f"{name} is not a dependency of this folder. {listed(elsewhere)} declares it: upgrade it there."
        )
    if reading.problems:
        first = reading.problems[0]
        raise UserError(
            f"{name} was not found, and {first.file}:{first.line} cannot be read: {first.message}"
        )
    if not here:
        raise UserError(
            "No Python or JavaScript project is committed in this folder. Name one that has a manifest."
        )
    return []


def unknown(reading: Reading, name: str) -> UserError:
    close = get_close_matches(
        name, {one.name for project in reading.projects for one in project.dependencies}, n=1
    )
    hint = f"Did you mean {close[0]}?" if close else "`greenbump scan` lists those that are."
    return UserError(f"{name} is not a dependency of this folder, direct or not. {hint}")


def open_ended(reading: Reading, name: str, folder: str) -> list[Dependency]:
    """Where there is no whole lockfile, it may be a transitive package that only resolving shows."""
    projects = [project for project in reading.projects if _holds(project, folder) and not project.lockfiles]
    return [
        Dependency(
            one.ecosystem, catalog.versions(one.ecosystem).normalise(name), "", one.folder, direct=False
        )
        for one in projects
    ]


def update_for(declared: Sequence[Dependency], lookup: Lookup, old: str | None, new: str | None) -> Update:
    versions, name = catalog.versions(declared[0].ecosystem), declared[0].name
    pinned = {one.current for one in declared if one.current}
    if old and pinned and versions.key(old) not in map(versions.key, pinned):
        raise UserError(f"This commit has {name} {listed(pinned)}, not {old}. Leave out --from.")
    direct = [one for one in declared if one.direct] or declared
    asked = [
        replace(one, current=one.current or old or next(iter(pinned), None), direct=True) for one in direct
    ]
    findings, _ = examine(asked, lookup)
    if failed := next((one for one in findings if one.status == "unknown"), None):
        raise UserError(f"{name} could not be looked up: {failed.error}")
    releases = lookup.releases(asked[0])
    if old:
        _find(releases, asked[0], old)
    release = _find(releases, asked[0], new) if new else _newest(findings, releases)
    behind = [
        one for one in findings if not one.base or versions.key(one.base) < versions.key(release.version)
    ]
    if not behind:
        raise UserError(_nothing_to_do(findings[0], release.version))
    update = merge([fixed_by(finding, release.version) for finding in behind])
    return replace(update, direct=any(one.direct for one in declared))


def _holds(project: Project, folder: str) -> bool:
    """A workspace's members are part of its project."""
    return project.folder == folder or any(path.rpartition("/")[0] == folder for path in project.manifests)


def _named(projects: Sequence[Project], name: str) -> list[Dependency]:
    found = []
    for project in projects:
        wanted = catalog.versions(project.ecosystem).normalise(name)
        found += [one for one in project.dependencies if one.name == wanted]
    return [one for one in found if one.ecosystem == found[0].ecosystem]


def _find(releases: Sequence[Release], dependency: Dependency, version: str) -> Release:
    key = catalog.versions(dependency.ecosystem).key
    if found := [one for one in releases if key(version) is not None and key(one.version) == key(version)]:
        return found[0]
    recent = ", ".join(one.version for one in releases[-3:])
    raise UserError(f"{dependency.name} has no release {version}. The newest are {recent}.")


def _newest(findings: Sequence[Finding], releases: Sequence[Release]) -> Release:
    first = findings[0]
    if not (targets := [one.target for one in findings if one.target]):
        raise UserError(_nothing_to_do(first, first.base or ""))
    return _find(
        releases, first.dependency, max(targets, key=catalog.versions(first.dependency.ecosystem).key)
    )


def _nothing_to_do(finding: Finding, version: str) -> str:
    one = finding.dependency
    if one.current:
        return f"{one.name} is at {one.current}, so there is nothing to upgrade. {finding.held}".strip()
    return (
        f"{one.name} is not locked, and already resolves to {finding.base or version}. "
        "Name the old version with --from."
    )
