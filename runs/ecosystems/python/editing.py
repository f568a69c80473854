"""Writes versions into a manifest's own text, so that every other byte stays."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from packaging.version import Version

from runs.ecosystems.python import ranges, shelf, versions
from runs.ecosystems.python.declarations import Declaration, Manifest
from runs.ecosystems.python.locks import MANAGERS
from runs.ecosystems.python.requirements import CONTINUATION
from runs.ecosystems.python.text import Broken, Change
from runs.ecosystems.values import Dependency, Project, Release
from runs.errors import UserError


def edit(root: Path, project: Project, targets: Mapping[Dependency, Release]) -> dict[str, bytes]:
    by_name = defaultdict(list)
    for dependency, target in targets.items():
        if not dependency.unmanaged:
            by_name[dependency.name].append((dependency, target))
    compiled = [file for file in project.lockfiles if file.rpartition("/")[2] not in MANAGERS]
    edited = {}
    for file in dict.fromkeys([*(dependency.file for dependency in targets), *compiled]):
        if file.rpartition("/")[2] in MANAGERS:
            continue
        manifest = _parse(root, file)
        changes: dict[int, Change] = {}  # By offset, since setup.py may use one list twice.
        for declaration in manifest.declarations:
            if release := _release_for(declaration, file, by_name[declaration.name], file in compiled):
                changes |= {change[0]: change for change in _changes(manifest, declaration, release)}
        if changes:
            edited[file] = manifest.source.changed(changes.values())
    return edited


def _parse(root: Path, file: str) -> Manifest:
    try:
        return shelf.parse(root, file)
    except Broken as error:
        raise UserError(f"{file}:{error.line}: {error}") from None


def _release_for(
    declaration: Declaration, file: str, targets: list[tuple[Dependency, Release]], compiled: bool
) -> Release | None:
    if declaration.origin.unmanaged:
        return None
    if compiled:
        pin = versions.key(versions.pinned(declaration.spec) or "")
        fitting = [release for one, release in targets if pin and pin == versions.key(one.current or "")]
    else:
        fitting = [
            release
            for one, release in targets
            if one.file == file
            and one.where in (declaration.where, f"{declaration.where} ({one.current})".lstrip())
            and (one.spec == declaration.spec or one.line == declaration.line)
        ]
    return max(fitting, key=lambda release: Version(release.version), default=None)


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
        yield _rehashed(text, declaration.hashes, release.hashes)


def _rehashed(text: str, spans: tuple[tuple[int, int], ...], hashes: tuple[str, ...]) -> Change:
    """The new options are spelled and spaced like the old ones."""
    (first, first_end), (last, end) = spans[0], spans[-1]
    before = text[max(0, last - 200) : last]
    gap = before[len(before.rstrip(" \t\r\n\\")) :]
    option = re.sub(r"\w+:\w*$", "", text[first:first_end])
    return first, end, gap.join(option + digest for digest in sorted(hashes))
