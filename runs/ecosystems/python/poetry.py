"""The [tool.poetry] tables of Poetry 1 and 2."""

from typing import Any

from runs.ecosystems.python import versions
from runs.ecosystems.python.declarations import Manifest
from runs.ecosystems.python.text import string, table, tables
from runs.ecosystems.values import Scope


def take(manifest: Manifest, poetry: dict[str, Any]) -> None:
    manifest.manager = "poetry"
    manifest.name = manifest.name or versions.normalise(string(poetry, "name"))
    main = dict(table(poetry, "dependencies"))
    for name in [name for name in main if name.lower() == "python"]:
        manifest.python = manifest.python or string(main, name)
        del main[name]
    standard = {declaration.name for declaration in manifest.declarations}
    for name, entry in list(main.items()):
        # Poetry 2 uses this table to say where a dependency in [project] comes from.
        if versions.normalise(name) in standard and isinstance(entry, dict):
            manifest.origins[versions.normalise(name)] = manifest.origin_in(entry, "source")
            if "version" not in entry:
                del main[name]
    _declare(manifest, main, "tool.poetry.dependencies", "runtime")
    _declare(manifest, table(poetry, "dev-dependencies"), "tool.poetry.dev-dependencies", "development")
    for group in table(poetry, "group"):
        entries = table(poetry, "group", group, "dependencies")
        scope: Scope = "runtime" if group == "main" else "development"
        _declare(manifest, entries, f"tool.poetry.group.{group}.dependencies", scope)
    _take_sources(manifest, tables(poetry.get("source")))


def _declare(manifest: Manifest, entries: dict[str, Any], section: str, scope: Scope) -> None:
    for name, entry in entries.items():
        for choice in entry if isinstance(entry, list) else [entry]:
            manifest.declare_entry(name, choice, section, scope, "source")


def _take_sources(manifest: Manifest, sources: list[dict[str, Any]]) -> None:
    primary = []
    for source in sources:
        url = manifest.named_indexes[string(source, "name").lower()] = string(source, "url")
        priority = source.get("priority", "secondary" if source.get("secondary") else "primary")
        if priority in ("primary", "default"):
            primary.append(url)
        elif priority != "explicit":
            manifest.fallback_indexes.append(url)
    if primary:  # Any primary source switches the public index off.
        *manifest.extra_indexes, manifest.main_index = primary
