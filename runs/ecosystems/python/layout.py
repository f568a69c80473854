"""Decides which files make up which Python project."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from runs.ecosystems.python import locks, requirements
from runs.ecosystems.python.declarations import Manifest, scope_of
from runs.ecosystems.python.shelf import Shelf

PROJECT_FILES = ("pyproject.toml", "Pipfile", "setup.cfg", "setup.py")
REQUIREMENTS = re.compile(r"(?i)requirements|(?<![a-z])reqs(?![a-z])")
REQUIREMENTS_FOLDER = re.compile(r"(?i)(^|/)(requirements|reqs)(\.d)?(/|$)")
PROSE = re.compile(
    r"(?i)readme|licen[cs]e|notice|manifest\.|cmakelists|(?<![a-z])(apt|system|bindep)(?![a-z])"
)


@dataclass
class Layout:
    folder: str
    manifests: dict[str, Manifest] = field(default_factory=dict)  # Those that a person writes.
    compiled: dict[str, tuple[Manifest, list[Manifest]]] = field(default_factory=dict)  # With their inputs.
    lockfile: str = ""


def find(shelf: Shelf, files: Sequence[str]) -> list[Layout]:
    present = set(files)
    layouts: dict[str, Layout] = {}
    for file in files:
        manifest = shelf.manifest(file) if file.rpartition("/")[2] in PROJECT_FILES else None
        if manifest and (manifest.name or manifest.declarations or manifest.manager or manifest.includes):
            folder = _parent(file)
            layouts.setdefault(folder, Layout(folder)).manifests[manifest.file] = manifest
    listed = _requirements_files(shelf, files, present)
    homes = (_outside_requirements(_parent(file)) for file in listed)
    folders = {*layouts, *(folder for folder in homes if not _is_annex(folder))}
    for file, manifest in listed.items():
        folder = _owner(_parent(file), folders)
        _add_requirements(shelf, layouts.setdefault(folder, Layout(folder)), manifest, present)
    _merge_workspaces(layouts)
    for layout in layouts.values():
        reached = shelf.closure(layout.manifests.values())
        layout.manifests = {one.file: one for one in reached if one.file not in layout.compiled}
        layout.lockfile = _lockfile(layout, present)
    return [layouts[folder] for folder in sorted(layouts)]


def join(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def locate(manifest: Manifest, name: str, present: set[str]) -> str | None:
    """A header's paths start from wherever the compiler ran, or from the root of its author's disk."""
    parts = name.replace("\\", "/").split("/")
    absolute = not parts[0] or parts[0].endswith(":")
    tails = ["/".join(parts[skip:]) for skip in range(1, len(parts))] if absolute else ["/".join(parts)]
    tries = (join(str(folder), tail) for tail in tails for folder in PurePosixPath(manifest.file).parents)
    return next((file for file in tries if file in present), None)


def _parent(path: str) -> str:
    return posixpath.dirname(path) or "."


def _requirements_files(shelf: Shelf, files: Sequence[str], present: set[str]) -> dict[str, Manifest]:
    found = {}
    compiling = {posixpath.dirname(file) for file in files if file.endswith((".in", *PROJECT_FILES))}
    for file in (file for file in files if file.lower().endswith((".txt", ".in", ".pip"))):
        folder, name = posixpath.split(file)
        # Compiled constraints cap the targets, unless their own input lies beside them.
        output = f"{file[:-4]}.in" in present or (folder in compiling and "constraint" not in name.lower())
        named = (REQUIREMENTS.search(name) or REQUIREMENTS_FOLDER.search(folder)) and not PROSE.search(name)
        if named or (output and name.endswith(".txt") and requirements.GENERATED.search(shelf.head(file))):
            found[file] = shelf.manifest(file)
    listed = {file: manifest for file, manifest in found.items() if manifest}
    constraining = {file for manifest in listed.values() for file in manifest.constraint_files}
    return {file: manifest for file, manifest in listed.items() if _installs(manifest, constraining)}


def _installs(manifest: Manifest, constraining: set[str]) -> bool:
    """A file of constraints installs nothing, but dev.txt is often constrained by requirements.txt."""
    name = posixpath.basename(manifest.file).lower()
    if manifest.manager:
        return True
    usual = REQUIREMENTS.search(name) or re.match(r"base|main|prod|common", name)
    return "constraint" not in name and (manifest.file not in constraining or bool(usual))


def _is_annex(folder: str) -> bool:
    """Whether a folder's requirements serve the project above it, as those in docs/ do."""
    return is_development_folder(posixpath.basename(folder))


def is_development_folder(name: str) -> bool:
    return name.lstrip(".").isalnum() and scope_of(name) == "development"


def _outside_requirements(folder: str) -> str:
    found = REQUIREMENTS_FOLDER.search(folder)
    return folder[: found.start()] or "." if found else folder


def _owner(folder: str, projects: set[str]) -> str:
    above = folder = _outside_requirements(folder)
    while above not in projects and _is_annex(above):
        above = _parent(above)
    return above if above in projects else folder


def _add_requirements(shelf: Shelf, layout: Layout, manifest: Manifest, present: set[str]) -> None:
    located = [locate(manifest, name, present) for name in requirements.inputs(manifest)]
    names = [file for file in located if file and file != manifest.file] if manifest.manager else []
    twin = f"{posixpath.splitext(manifest.file)[0]}.in"
    if not names and twin in present and twin != manifest.file:
        names = [twin]
    if not names and manifest.manager and "export" in manifest.command:
        names = [file for file in layout.manifests if file.endswith("pyproject.toml")]
    if inputs := [found for file in names if (found := shelf.manifest(file))]:
        layout.compiled[manifest.file] = (manifest, inputs)
        layout.manifests |= {found.file: found for found in inputs}
    else:
        layout.manifests[manifest.file] = manifest
    for name in requirements.option(manifest, "-c", "--constraint", "--constraints"):
        if file := locate(manifest, name, present):
            manifest.constraint_files[file] = 0


def _merge_workspaces(layouts: dict[str, Layout]) -> None:
    globs: dict[str, list[str]] = defaultdict(list)
    for folder, layout in layouts.items():
        for manifest in layout.manifests.values():
            globs[folder] += manifest.members
    for folder in sorted(folder for folder in globs if globs[folder]):
        for other in [other for other in layouts if other != folder and folder in layouts]:
            hits = [glob for glob in globs[folder] if _matches(other, glob.removeprefix("!"))]
            packaged = join(other, "pyproject.toml") in layouts[other].manifests
            if packaged and hits and not any(glob.startswith("!") for glob in hits):
                member = layouts.pop(other)
                layouts[folder].manifests |= member.manifests
                layouts[folder].compiled |= member.compiled


def _matches(folder: str, glob: str) -> bool:
    return fnmatchcase(folder, glob) and ("**" in glob or folder.count("/") == glob.count("/"))


def _lockfile(layout: Layout, present: set[str]) -> str:
    """Of several lockfiles, the one of the manager that the manifests name."""
    named = {manifest.manager for manifest in layout.manifests.values()}
    for name in sorted(locks.MANAGERS, key=lambda name: locks.MANAGERS[name] not in named):
        needs = "Pipfile" if name == "Pipfile.lock" else "pyproject.toml"
        if join(layout.folder, name) in present and join(layout.folder, needs) in layout.manifests:
            return join(layout.folder, name)
    return ""
