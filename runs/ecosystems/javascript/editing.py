"""Writes new versions into manifests, and changes no other byte."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from runs.ecosystems.javascript import documents, ranges
from runs.ecosystems.javascript.declarations import Declaration, declared
from runs.ecosystems.javascript.documents import Broken, Document, Place
from runs.ecosystems.javascript.reading import is_library
from runs.ecosystems.values import Dependency, Project


def edit(
    root: Path, project: Project, targets: Mapping[Dependency, str], exactly: bool = False
) -> dict[str, bytes]:
    wanted = {(each.file, each.where, each.name): version for each, version in targets.items()}
    loaded = list(_readable(root, project))
    libraries = {document.file for document in loaded if is_library(document)}
    declarations = [each for document in loaded for each in declared(document) if not each.spec.unmanaged]
    overrides = {(each.key, each.spec.name): each for each in declarations if each.everywhere}
    values: dict[Declaration, str] = {}
    for each in declarations:
        if version := wanted.get((each.file, each.where, each.spec.name)):
            new = (
                version if exactly and each.role != "peer" else _range(each, version, each.file in libraries)
            )
            values.setdefault(each, new)
            override = overrides.get((each.key, each.spec.name))
            if override and each.role not in ("peer", "override"):
                # npm refuses an override that differs from its dependency.
                if exactly or override.value == each.value:
                    values[override] = new
                else:
                    values.setdefault(override, ranges.admitting(override.spec.range, version))
    return _written(root, declarations, values)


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


def _written(
    root: Path, declarations: list[Declaration], values: Mapping[Declaration, str]
) -> dict[str, bytes]:
    changes: defaultdict[str, dict[Place, str]] = defaultdict(dict)
    decided: dict[tuple[str, int], str] = {}
    for each in sorted(declarations, key=lambda each: each.place.alias is not None):
        new = each.spec.prefix + values[each] if each in values else each.value
        if (each.file, each.place.start) not in decided:
            decided[each.file, each.place.start] = new
            if new != each.value:
                changes[each.file][each.place] = new
        elif each.place.alias and new != decided[each.file, each.place.start]:
            changes[each.file][each.place.alias] = f'"{new}"'  # It can no longer share its anchor's range.
    return {file: documents.replaced(root, file, places) for file, places in changes.items()}
