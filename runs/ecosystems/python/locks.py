"""The lockfiles of uv, Poetry, PDM and Pipenv, and the pins of a compiled requirements file."""

import json
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runs import files
from runs.ecosystems.python import versions
from runs.ecosystems.python.declarations import Manifest, scope_of
from runs.ecosystems.python.text import Broken, Source, parse_toml, string, strings, table, tables
from runs.ecosystems.values import Scope

MANAGERS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile.lock": "pipenv"}
# Lists of archives are nine tenths of a lockfile, and the TOML parser is slow.
ARCHIVES = re.compile(r"(?m)^(?:wheels|files) = \[\r?\n(?>(?: +\{.*\n)*)\]|^sdist = \{.*\}")


@dataclass(frozen=True)
class Locked:
    name: str
    version: str
    requires: tuple[str, ...] = ()
    registry: str | None = None  # None where the lockfile does not say.
    unmanaged: str = ""
    marker: str = ""
    scope: Scope = "runtime"  # Counts only where no path leads to it.
    line: int = 0


def read_lock(root: Path, file: str) -> list[Locked]:
    """Raises Broken, UnsafeFile or OSError."""
    source = Source(file, files.read_bytes(root, file))
    if posixpath.basename(file) == "Pipfile.lock":
        return _pipenv(source)
    data = parse_toml(ARCHIVES.sub(lambda block: "\n" * block[0].count("\n"), source.text))
    lines = [source.line(header.start()) for header in re.finditer(r"(?m)^\[\[package\]\]", source.text)]
    read = {"uv.lock": _uv, "poetry.lock": _poetry, "pdm.lock": _pdm}[posixpath.basename(file)]
    packages = tables(data.get("package"))
    return [read(package, line) for package, line in zip(packages, lines + [0] * len(packages), strict=False)]


def compiled(manifest: Manifest) -> list[Locked]:
    children: dict[str, list[str]] = {}
    for pin in manifest.declarations:
        for parent in pin.via:
            children.setdefault(versions.normalise(parent), []).append(pin.name)
    return [
        Locked(
            pin.name,
            versions.pinned(pin.spec) or "",
            tuple(children.get(pin.name, ())),
            unmanaged=pin.origin.unmanaged,
            marker=pin.marker,
            scope=pin.scope,
            line=pin.line,
        )
        for pin in manifest.declarations
        if pin.name
    ]


def _identity(package: dict[str, Any]) -> tuple[str, str]:
    return versions.normalise(string(package, "name")), string(package, "version")


def _group_scope(package: dict[str, Any]) -> Scope:
    groups = strings(package.get("groups") or package.get("category"))
    return "development" if groups and not {"main", "default"} & set(groups) else "runtime"


def _uv(package: dict[str, Any], line: int) -> Locked:
    source = table(package, "source")
    edges = [package.get("dependencies"), *table(package, "optional-dependencies").values()]
    requires = tuple(versions.normalise(string(edge, "name")) for group in edges for edge in tables(group))
    registry = string(source, "registry")
    kinds = {"git": "git", "url": "url", "editable": "workspace", "virtual": "workspace"}
    unmanaged = "" if "://" in registry else next((kinds[key] for key in source if key in kinds), "path")
    marker = " or ".join(f"({marker})" for marker in strings(package.get("resolution-markers")))
    return Locked(*_identity(package), requires, registry or None, unmanaged, marker, line=line)


def _poetry(package: dict[str, Any], line: int) -> Locked:
    source = table(package, "source")
    unmanaged = {"git": "git", "url": "url", "directory": "path", "file": "path"}.get(
        string(source, "type"), ""
    )
    requires = tuple(map(versions.normalise, table(package, "dependencies")))
    registry = None if unmanaged else string(source, "url")
    marker = string(package, "markers")
    return Locked(*_identity(package), requires, registry, unmanaged, marker, _group_scope(package), line)


def _pdm(package: dict[str, Any], line: int) -> Locked:
    names = (re.split(r"[^\w.-]", need, maxsplit=1)[0] for need in strings(package.get("dependencies")))
    unmanaged = next((key for key in ("git", "path", "url") if key in package), "")
    requires, marker = tuple(map(versions.normalise, names)), string(package, "marker")
    return Locked(*_identity(package), requires, None, unmanaged, marker, _group_scope(package), line)


def _pipenv(source: Source) -> list[Locked]:
    try:
        data = json.loads(source.text)
    except (ValueError, RecursionError) as error:
        cause, line = getattr(error, "msg", "it is nested too deeply"), getattr(error, "lineno", 0)
        raise Broken(f"This is not valid JSON: {cause}. Run pipenv lock.", line) from None
    indexes = {
        string(index, "name"): string(index, "url") for index in tables(table(data, "_meta").get("sources"))
    }
    kinds = {"git": "git", "path": "path", "file": "url"}
    return [
        Locked(
            versions.normalise(name),
            string(entry, "version").lstrip("="),
            registry=indexes.get(string(entry, "index")),
            unmanaged=next((kinds[key] for key in entry if key in kinds), ""),
            scope=scope_of(category),
        )
        for category in table(data)
        if category != "_meta"
        for name, entry in table(data, category).items()
        if isinstance(entry, dict)
    ]
