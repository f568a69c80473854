"""Writes versions into a manifest's own text, so that every other byte stays."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.version import Version

from runs.ecosystems.encoded import Change
from runs.ecosystems.python import ranges, shelf, versions
from runs.ecosystems.python.declarations import Declaration, Manifest
from runs.ecosystems.python.locks import MANAGERS
from runs.ecosystems.python.requirements import CONTINUATION
from runs.ecosystems.python.text import Broken
from runs.ecosystems.values import Dependency, Project, Release
from runs.errors import UserError

Key = tuple[object, ...]


def edit(root: Path, project: Project, targets: Mapping[Dependency, Release]) -> dict[str, bytes]:
    compiled = [file for file in project.lockfiles if file.rpartition("/")[2] not in MANAGERS]
    wanted = _wanted(targets, compiled)
    edited = {}
    for file in dict.fromkeys([*(dependency.file for dependency in targets), *compiled]):
        if file.rpartition("/")[2] in MANAGERS:
            continue
        manifest = _parse(root, file)
        changes: dict[int, Change] = {}  # By offset, since setup.py may use one list twice.
        for declaration in manifest.declarations:
            if release := _release_for(declaration, file, wanted, file in compiled):
                changes |= {change[0]: change for change in _changes(manifest, declaration, release)}
        if changes:
            edited[file] = manifest.source.changed(changes.values())
    return edited


def _wanted(targets: Mapping[Dependency, Release], compiled: list[str]) -> dict[Key, set[Release]]:
    """The targets, under each key by which a declaration or a compiled pin can find them."""
    wanted: dict[Key, set[Release]] = defaultdict(set)
    for one, release in targets.items():
        if one.unmanaged:
            continue
        where = one.where.removesuffix(f"({one.current})").rstrip()  # It may be locked at several versions.
        for sign in (one.spec, one.line):
            wanted[one.file, one.name, where, sign].add(release)
        for file, version in [(one.file, one.current or "")] if one.file in compiled else one.pins:
            wanted[file, one.name, versions.key(version)].add(release)
    return wanted


def _parse(root: Path, file: str) -> Manifest:
    try:
        return shelf.parse(root, file)
    except Broken as error:
        raise UserError(f"{file}:{error.line}: {error}") from None


def _release_for(
    declaration: Declaration, file: str, wanted: dict[Key, set[Release]], compiled: bool
) -> Release | None:
    if declaration.origin.unmanaged:
        return None
    if compiled:  # A pin has to suit every declaration that it stands for.
        pin = versions.key(versions.pinned(declaration.spec) or "")
        return min(wanted[file, declaration.name, pin] if pin else (), key=_order, default=None)
    place = file, declaration.name, declaration.where
    return max(wanted[*place, declaration.spec] | wanted[*place, declaration.line], key=_order, default=None)


def _order(release: Release) -> Version:
    return Version(release.version)


def _changes(manifest: Manifest, declaration: Declaration, release: Release) -> Iterator[Change]:
    text, start, place = manifest.source.text, declaration.start, f"{manifest.file}:{declaration.line}"
    spec = ranges.moved(
        declaration.spec, release.version, keep_floor=manifest.library and declaration.scope == "runtime"
    )
    if not versions.admits(spec, release.version):
        raise UserError(f"{place} rules out {declaration.name} {release.version}. Choose another version.")
    if spec == declaration.spec:
        return
    written = text[start : start + len(declaration.spec)]
    if CONTINUATION.sub(lambda gap: " " * len(gap[0]), written) != declaration.spec:
        raise UserError(f"{place} spells {declaration.name} in pieces or with escapes. Write it plainly.")
    yield start, start + len(written), spec
    if declaration.hashes:
        if not release.hashes:
            raise UserError(
                f"{place} needs hashes, but the index has none for {release.version}. Compile it."
            )
        yield from _rehashed(text, declaration.hashes, release.hashes)


def _rehashed(text: str, spans: tuple[tuple[int, int], ...], hashes: tuple[str, ...]) -> Iterator[Change]:
    """The new options are spelled and spaced like the old ones. Other options among them stay."""
    option = re.sub(r"\w+:\w*$", "", text[slice(*spans[0])])
    gap = _gap_before(text, spans[-1][0])
    yield *spans[0], gap.join(option + digest for digest in sorted(hashes))
    for start, end in spans[1:]:
        yield start - len(_gap_before(text, start)), end, ""


def _gap_before(text: str, offset: int) -> str:
    before = text[max(0, offset - 200) : offset]
    return before[len(before.rstrip(" \t\r\n\\")) :]
