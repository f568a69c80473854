"""Reads and edits the manifests of npm, pnpm and Yarn projects."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from runs.ecosystems.javascript import documents, layout, locks, ranges
from runs.ecosystems.javascript.declarations import Declaration, declared
from runs.ecosystems.javascript.documents import Broken, Document, Place
from runs.ecosystems.javascript.locks.graph import Lock
from runs.ecosystems.javascript.reading import Reader, is_library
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
    wanted = {(each.file, each.where, each.name): release.version for each, release in targets.items()}
    loaded = list(_readable(root, project))
    libraries = {document.file for document in loaded if is_library(document)}
    declarations = [each for document in loaded for each in declared(document) if not each.spec.unmanaged]
    overrides = {(each.key, each.spec.name): each for each in declarations if each.everywhere}
    values: dict[Declaration, str] = {}
    for each in declarations:
        if version := wanted.get((each.file, each.where, each.spec.name)):
            new = _range(each, version, each.file in libraries)
            values.setdefault(each, new)
            override = overrides.get((each.key, each.spec.name))
            if override and each.role not in ("peer", "override"):
                if override.value == each.value:  # npm refuses an override that differs from its dependency.
                    values[override] = new
                else:
                    values.setdefault(override, ranges.admitting(override.spec.range, version))
    return _written(root, values)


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


def _readable(root: Path, project: Project) -> Iterator[Document]:
    for file in project.manifests:
        with suppress(Broken):  # Reading reported it, and found nothing in it to edit.
            yield documents.load(root, file)


def _range(declaration: Declaration, version: str, library: bool) -> str:
    if declaration.role == "peer":
        return ranges.widened(declaration.spec.range, version)
    if library and declaration.role == "runtime":
        return ranges.admitting(declaration.spec.range, version)
    return ranges.raised(declaration.spec.range, version)


def _written(root: Path, values: Mapping[Declaration, str]) -> dict[str, bytes]:
    changes: defaultdict[str, dict[Place, str]] = defaultdict(dict)
    for each, new in values.items():
        if new != each.spec.range:
            changes[each.file][each.place] = each.spec.prefix + new
    return {file: documents.replaced(root, file, places) for file, places in changes.items()}
