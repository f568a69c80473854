"""What a project offers to install beside its runtime dependencies."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement

from runs.ecosystems.python.declarations import Declaration
from runs.ecosystems.python.install.job import Job
from runs.ecosystems.python.layout import PROJECT_FILES
from runs.ecosystems.python.locks import MANAGERS
from runs.ecosystems.python.shelf import Shelf
from runs.ecosystems.python.text import strings, table


@dataclass(frozen=True)
class Offers:
    name: str
    buildable: bool
    files: tuple[str, ...]
    extras: tuple[str, ...]
    groups: tuple[str, ...]
    unknown_to_uv: Mapping[str, tuple[str, ...]]  # The groups that `uv pip` does not read.
    tests_require: tuple[str, ...]


def read_offers(job: Job, locked: bool) -> Offers:
    """The manager of a `locked` project reads its groups itself, and no requirements file."""
    pyproject, project, shelf = job.toml(), job.setup.project, Shelf(job.space.tree)
    own = [name for name in map(job.path, PROJECT_FILES) if name in project.manifests]
    manifests = list(filter(None, map(shelf.manifest, own)))
    sections: dict[str, list[str]] = {}
    for declaration in (one for manifest in manifests for one in manifest.declarations):
        sections.setdefault(declaration.section, []).extend(_written(declaration))

    def under(*prefixes: str) -> dict[str, list[str]]:
        found = (
            (key.removeprefix(p), rows)
            for key, rows in sections.items()
            for p in prefixes
            if key.startswith(p)
        )
        return dict(found)

    tool = table(pyproject, "tool")
    foreign = {"dev": sections.get("tool.uv.dev-dependencies", [])} | under("tool.pdm.dev-dependencies.")
    foreign = {name: rows for name, rows in (({} if locked else _hatch(tool)) | foreign).items() if rows}
    groups = [*table(pyproject, "dependency-groups"), *table(tool, "poetry", "group"), *foreign]
    groups += [key for key in sections if key != "packages"] if project.manager == "pipenv" else []
    extras = [*under("optional-dependencies.", "extras_require."), *table(tool, "poetry", "extras")]
    extras += table(tool, "setuptools", "dynamic", "optional-dependencies")
    listed = (*project.manifests, *project.lockfiles)
    paths = [name for name in listed if posixpath.basename(name) not in (*PROJECT_FILES, *MANAGERS)]
    name = next((manifest.name for manifest in manifests if manifest.name), "")
    return Offers(
        name=name,
        buildable=bool(name or job.text("setup.py")) and table(tool, "uv").get("package") is not False,
        files=() if locked else tuple(posixpath.relpath(path, job.folder) for path in paths),
        extras=tuple(dict.fromkeys(extra for extra in extras if ":" not in extra)),
        groups=tuple(dict.fromkeys(groups)),
        unknown_to_uv={} if locked else {name: _valid(rows) for name, rows in foreign.items()},
        tests_require=_valid(sections.get("tests_require", [])),
    )


def _written(declaration: Declaration) -> list[str]:
    marker = f"; {declaration.marker}" if declaration.marker else ""
    return [] if declaration.origin.unmanaged else [f"{declaration.name}{declaration.spec}{marker}"]


def _hatch(tool: dict[str, object]) -> dict[str, list[str]]:
    names = {"hatch-test": "test", "default": "dev"}
    return {
        names.get(name, name): [
            row
            for key in ("dependencies", "extra-dependencies")
            for row in strings(table(tool, "hatch", "envs", name).get(key))
        ]
        for name in table(tool, "hatch", "envs")
    }


def _valid(rows: list[str]) -> tuple[str, ...]:
    valid = []
    for row in rows:
        try:
            valid.append(Requirement(row))
        except InvalidRequirement:
            continue
    return tuple(str(requirement) for requirement in valid if not requirement.url)
