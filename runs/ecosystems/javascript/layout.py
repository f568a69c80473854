"""Which manifests belong together, and which manager looks after them."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runs import files
from runs.ecosystems.javascript import documents, globs, specs, versions
from runs.ecosystems.javascript.declarations import SECTIONS, declared
from runs.ecosystems.javascript.documents import Broken, Document, string, table
from runs.ecosystems.values import Problem

MANIFEST = "package.json"
PNPM_SETTINGS, YARN_SETTINGS, LERNA_SETTINGS = "pnpm-workspace.yaml", ".yarnrc.yml", "lerna.json"
# Where several are present and the manifest names no manager, the first one counts.
LOCKFILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
VENDORED = {"node_modules", "bower_components", ".yarn"}


@dataclass(frozen=True)
class Layout:
    folder: str
    manager: str
    manifests: tuple[Document, ...]  # The top one first.
    settings: tuple[Document, ...]
    lockfile: str | None
    linked: tuple[Document, ...] = ()  # Also linked in by name: by Lerna, or as members that are skipped.


def within(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def folder_of(file: str) -> str:
    return posixpath.dirname(file) or "."


def declared_manager(manifest: Document) -> tuple[str, str]:
    """The manager that a manifest names, with its version or range."""
    if stated := string(manifest.data, "packageManager"):
        name, version = specs.split(stated.lstrip("^"))
        return name, version.partition("+")[0]
    engines = table(manifest.data, "devEngines").get("packageManager")
    first = engines[:1] if isinstance(engines, list) else [engines]
    return next(((string(row, "name"), string(row, "version").partition("+")[0]) for row in first), ("", ""))


def find(root: Path, names: Sequence[str], problems: list[Problem]) -> Iterator[Layout]:
    present = set(names)

    def load(file: str) -> Document:
        try:
            return documents.load(root, file)
        except Broken as error:
            problems.append(error.problem)
            return Document(file)

    paths = [name for name in names if posixpath.basename(name) == MANIFEST]
    own = sorted(
        (path for path in paths if VENDORED.isdisjoint(path.split("/"))), key=lambda p: (p.count("/"), p)
    )
    waiting = {folder_of(path): load(path) for path in own}
    linked: dict[str, tuple[Document, ...]] = {}
    for lerna in (load(name) for name in names if posixpath.basename(name) == LERNA_SETTINGS):
        listed = lerna.data.get("packages")
        patterns = listed if isinstance(listed, list) else ["packages/*"]
        family = globs.matching(folder_of(lerna.file), patterns, waiting)
        linked |= dict.fromkeys(family, tuple(waiting[folder] for folder in family))
    for folder in list(waiting):
        if top := waiting.pop(folder, None):
            paths = [within(folder, name) for name in (PNPM_SETTINGS, YARN_SETTINGS)]
            settings = tuple(load(path) for path in paths if path in present)
            taken = globs.matching(folder, _workspace(top, settings), waiting)
            members = [waiting.pop(member) for member in taken]
            manager, lockfile = _manager(root, top, present)
            declares = (each for document in (top, *settings) for each in declared(document))
            if members or lockfile or top.data.keys() & {*SECTIONS, "scripts"} or any(declares):
                beside = (*linked.get(folder, ()), *skipped_members(root, (top, *members), settings))
                yield Layout(folder, manager, (top, *members), settings, lockfile, beside)


def skipped_members(
    root: Path, manifests: Sequence[Document], settings: Sequence[Document]
) -> Iterator[Document]:
    """The members in folders that are not scanned. Their names are still not the registry's."""
    top, known = manifests[0], {manifest.file for manifest in manifests}
    for folder in globs.on_disk(root, folder_of(top.file), _workspace(top, settings)):
        if (file := within(folder, MANIFEST)) not in known:
            with suppress(Broken):
                yield documents.load(root, file)


def _manager(root: Path, top: Document, present: set[str]) -> tuple[str, str | None]:
    folder = folder_of(top.file)
    locks = {path: owner for name, owner in LOCKFILES.items() if (path := within(folder, name)) in present}
    name, version = declared_manager(top)
    berry_settings = within(folder, YARN_SETTINGS) in present
    if name not in LOCKFILES.values() or (locks and name not in locks.values()):
        hinted = "pnpm" if within(folder, PNPM_SETTINGS) in present else "yarn" if berry_settings else "npm"
        name, version = next(iter(locks.values()), hinted), ""
    lockfile = next((path for path, owner in locks.items() if owner == name), None)
    if name != "yarn":
        return name, lockfile
    if lockfile and (locked := files.read_text(root, lockfile).strip()):
        berry = "__metadata" in locked[:1000]
    else:
        berry = berry_settings or versions.order(versions.lowest(version) or "")[0] > 1
    return "yarn-berry" if berry else "yarn", lockfile


def _workspace(top: Document, settings: Sequence[Document]) -> list[object]:
    listings = [
        *(document.data.get("packages") for document in settings),
        top.data.get("workspaces"),
        table(top.data, "workspaces").get("packages"),
    ]
    return next((listing for listing in listings if isinstance(listing, list)), [])
