"""pyproject.toml: the standard tables, and those of uv, PDM and setuptools."""

from typing import Any

from runs.ecosystems.python import poetry, versions
from runs.ecosystems.python.declarations import Manifest, Origin, scope_of
from runs.ecosystems.python.text import Source, string, strings, table, tables
from runs.ecosystems.values import Scope


def parse(source: Source) -> Manifest:
    data, manifest = source.toml(), Manifest(source)
    project, tool = table(data, "project"), table(data, "tool")
    manifest.name = versions.normalise(string(project, "name"))
    manifest.python = string(project, "requires-python")
    private = any(label.startswith("Private ::") for label in strings(project.get("classifiers")))
    unpackaged = False in (
        table(tool, "uv").get("package"),
        table(tool, "poetry").get("package-mode"),
        table(tool, "pdm").get("distribution"),
    )
    manifest.library = "build-system" in data and not (private or unpackaged)
    _declare(manifest, project.get("dependencies"), "dependencies", "runtime")
    for extra, entries in table(project, "optional-dependencies").items():
        _declare(manifest, entries, f"optional-dependencies.{extra}", scope_of(extra))
    for group, entries in table(data, "dependency-groups").items():
        _declare(manifest, entries, f"dependency-groups.{group}", "development")
    _take_dynamic(manifest, table(tool, "setuptools", "dynamic"))
    _take_uv(manifest, table(tool, "uv"))
    _take_pdm(manifest, table(tool, "pdm"))
    if "poetry" in tool:
        poetry.take(manifest, table(tool, "poetry"))
    return manifest


def parse_uv_settings(source: Source) -> Manifest:
    manifest = Manifest(source)
    _take_uv_indexes(manifest, source.toml())
    return manifest


def _declare(manifest: Manifest, entries: Any, section: str, scope: Scope) -> None:
    if entries is not None and not isinstance(entries, list):
        offset = getattr(entries, "start", max(0, manifest.source.text.find(section.rpartition(".")[2])))
        manifest.complain(offset, f"{section} is not a list. Put its requirements in square brackets.")
        return
    for entry in strings(entries):
        manifest.declare(entry, section, scope)


def _take_dynamic(manifest: Manifest, dynamic: dict[str, Any]) -> None:
    for entry in [
        table(dynamic, "dependencies"),
        *tables(list(table(dynamic, "optional-dependencies").values())),
    ]:
        for file in strings(entry.get("file")):
            manifest.includes[manifest.beside(file)] = manifest.source.line(getattr(file, "start", 0))


def _take_uv(manifest: Manifest, uv: dict[str, Any]) -> None:
    if uv.keys() & {"sources", "workspace", "index", "dev-dependencies"}:
        manifest.manager = "uv"
    _declare(manifest, uv.get("dev-dependencies"), "tool.uv.dev-dependencies", "development")
    limits = strings(uv.get("constraint-dependencies")) + strings(uv.get("override-dependencies"))
    manifest.constraints += filter(None, map(manifest.requirement, limits))
    workspace = table(uv, "workspace")
    manifest.members += map(manifest.beside, strings(workspace.get("members")))
    manifest.members += (f"!{manifest.beside(glob)}" for glob in strings(workspace.get("exclude")))
    for name, choices in table(uv, "sources").items():
        for choice in tables(choices)[:1]:
            manifest.origins[versions.normalise(name)] = manifest.origin_in(choice, "index")
    _take_uv_indexes(manifest, uv)


def _take_uv_indexes(manifest: Manifest, uv: dict[str, Any]) -> None:
    manifest.main_index = string(uv, "index-url")
    for index in tables(uv.get("index")):
        url = manifest.named_indexes[string(index, "name").lower()] = string(index, "url")
        if index.get("explicit"):
            continue
        if index.get("default"):
            manifest.main_index = url
        else:
            manifest.extra_indexes.append(url)
    manifest.extra_indexes += strings(uv.get("extra-index-url"))


def _take_pdm(manifest: Manifest, pdm: dict[str, Any]) -> None:
    if pdm.keys() - {"build", "version"}:  # Those two belong to its build back end, which anyone may use.
        manifest.manager = "pdm"
    for group, entries in table(pdm, "dev-dependencies").items():
        _declare(manifest, entries, f"tool.pdm.dev-dependencies.{group}", "development")
    for index in tables(pdm.get("source")):
        name = string(index, "name").lower()
        url = manifest.named_indexes[name] = string(index, "url")
        for pattern in strings(index.get("include_packages")):
            manifest.origins[versions.normalise(pattern)] = Origin(index=name)
        if name == "pypi":
            manifest.main_index = url
        elif index.get("type") != "find_links" and "*" not in strings(index.get("exclude_packages")):
            manifest.extra_indexes.append(url)
