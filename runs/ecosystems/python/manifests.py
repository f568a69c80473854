"""Reads and edits Python projects."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runs.ecosystems.python import layout
from runs.ecosystems.python.editing import edit
from runs.ecosystems.python.projects import Assembly, runtime_order
from runs.ecosystems.python.shelf import Shelf
from runs.ecosystems.values import Dependency, Project, Reading

__all__ = ["edit", "lock_command", "read"]

LOCK_COMMANDS = {
    "uv": "uv lock --upgrade",
    "poetry": "poetry update --lock",
    "pdm": "pdm lock",
    "pipenv": "pipenv lock",
}


def read(root: Path, files: Sequence[str]) -> Reading:
    shelf = Shelf(root)
    projects = _agreed([Assembly(shelf, found).project() for found in layout.find(shelf, files)])
    # A path may lead to a workspace member, which belongs to the project at the workspace's top.
    owners = {layout.join(file, ".."): one.folder for one in projects for file in one.manifests}
    owners |= {one.folder: one.folder for one in projects}
    linked = (
        replace(one, uses=tuple(sorted({owners[path] for path in one.uses if path in owners} - {one.folder})))
        for one in projects
    )
    return Reading(tuple(linked), tuple(dict.fromkeys(shelf.problems)))


def _agreed(projects: list[Project]) -> list[Project]:
    """A line that several projects include can hold one version, so the limits of them all bind it."""
    users = Counter(file for project in projects for file in project.manifests)
    readings: dict[tuple[str, int, str], list[Dependency]] = defaultdict(list)
    for one in (one for project in projects for one in project.dependencies if users[one.file] > 1):
        readings[one.file, one.line, one.name].append(one)

    def bound(one: Dependency) -> Dependency:
        if not (alike := readings.get((one.file, one.line, one.name))):
            return one
        oldest = min((other for other in alike if other.runtime), key=runtime_order, default=one)
        limit = ",".join(dict.fromkeys(other.limit for other in alike if other.limit))
        return replace(one, limit=limit, runtime=oldest.runtime)

    return [replace(project, dependencies=tuple(map(bound, project.dependencies))) for project in projects]


def lock_command(project: Project) -> str | None:
    """Brings the lockfile up to the targets, also where a range admitted them and so did not change."""
    if not project.lockfiles:
        return None
    outputs = ", ".join(posixpath.relpath(file, project.folder) for file in project.lockfiles)
    compiler = "pip-compile" if project.manager == "pip-tools" else "uv pip compile"
    return LOCK_COMMANDS.get(project.manager, f"{compiler}, as written at the top of {outputs}")
