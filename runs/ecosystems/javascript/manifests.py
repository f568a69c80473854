"""Reads and edits the manifests of npm, pnpm and Yarn projects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from runs.ecosystems.javascript import documents, editing, layout, locks
from runs.ecosystems.javascript.documents import Broken
from runs.ecosystems.javascript.locks.graph import Lock
from runs.ecosystems.javascript.reading import Reader
from runs.ecosystems.values import Dependency, Problem, Project, Reading, Release

LOCK_COMMANDS = {
    "npm": "npm install --package-lock-only",
    "pnpm": "pnpm install --lockfile-only",
    "yarn": "yarn install",
    "yarn-berry": "yarn install --mode update-lockfile",
    "bun": "bun install --lockfile-only",
}


def read(root: Path, files: Sequence[str]) -> Reading:
    problems: list[Problem] = []
    projects = [
        Reader(root, found, _lock(root, found, problems)).project()
        for found in layout.find(root, files, problems)
    ]
    owners = {layout.folder_of(file): project.folder for project in projects for file in project.manifests}
    linked = (
        replace(project, uses=tuple(sorted({owners[folder] for folder in project.uses if folder in owners})))
        for project in projects
    )
    return Reading(tuple(linked), tuple(problems))


def edit(root: Path, project: Project, targets: Mapping[Dependency, Release]) -> dict[str, bytes]:
    return editing.edit(root, project, {each: release.version for each, release in targets.items()})


def lock_command(project: Project) -> str | None:
    return LOCK_COMMANDS[project.manager] if project.lockfiles else None


def _lock(root: Path, found: layout.Layout, problems: list[Problem]) -> Lock:
    if not found.lockfile or found.manager == "bun":
        return Lock()
    try:
        return locks.parse(found.lockfile, documents.read_text(root, found.lockfile))
    except Broken as error:
        problems.append(error.problem)
        return Lock()
