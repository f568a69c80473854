"""Adds one requirement that a repair asks for."""

import re
from dataclasses import replace

import tomlkit
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from runs.ecosystems.installing import InstallError, Pins
from runs.ecosystems.python import shelf
from runs.ecosystems.python.install import bumping, editing, lockers, releases, resolver, state
from runs.ecosystems.python.install.job import Job
from runs.ecosystems.python.install.selection import runtime_files
from runs.ecosystems.python.text import table

PLAIN = re.compile(r"[A-Za-z0-9][\w.-]*(\[[\w.,\- ]*\])?[\w .,*+!<>=~-]*", re.ASCII)


def add(job: Job, pins: Pins, text: str) -> Pins:
    requirement = _parse(text.strip())
    name = resolver.name_of(requirement.name)
    releases.confirm_private(job, [name])
    version = _choose(job, pins, name, requirement)
    saved = job.snapshot(lockers.changeable(job))
    declared = any(d.direct and d.name == name for d in job.project().dependencies)
    try:
        notes = [] if declared else [f"{name} {version} is added to {_declare(job, requirement, version)}."]
        moved = bumping.bump(job, pins, {name: version}, None, saved)
    except InstallError:
        job.restore(saved)
        raise
    if declared and (old := pins.versions.get(name)) and version not in old:
        notes.append(f"{name} moves from {old[-1]} to {version}, which the repair needs.")
    return replace(moved, notes=(*pins.notes, *notes, *moved.notes))


def _parse(text: str) -> Requirement:
    try:
        if len(text) <= 200 and PLAIN.fullmatch(text) and not text.endswith((".whl", ".zip", ".gz", ".txt")):
            return Requirement(text)
    except InvalidRequirement:
        pass
    raise InstallError(
        "That is not one plain requirement. Give a name and a range, with no option, URL or path."
    )


def _choose(job: Job, pins: Pins, name: str, requirement: Requirement) -> str:
    """A package that is there moves by the least needed. A new one comes at its newest that fits."""
    old = state.in_force(pins)
    if name in old and requirement.specifier.contains(old[name], prereleases=True):
        return old[name]
    others = {other: version for other, version in old.items() if other != name}
    line = str(requirement)
    upwards = name in old and any(clause.operator[0] in ">~" for clause in requirement.specifier)
    arguments = [job.scratch("requirements.in", [line]), *["--resolution=lowest-direct"] * upwards]
    doing = f"resolve {line}"
    try:
        found = resolver.compile_pins(
            job, arguments, [] if upwards else resolver.exactly(others), others, doing
        )
    except InstallError:
        found = resolver.compile_pins(job, arguments, [], others, doing)
    return resolver.pinned(found)[name]


def _declare(job: Job, requirement: Requirement, version: str) -> str:
    """Writes it among the runtime dependencies, and gives the file."""
    pyproject, project = job.toml(), job.setup.project
    requirement.specifier = requirement.specifier or SpecifierSet(f">={version}")
    standard = "dependencies" in table(pyproject, "project")
    listed = [
        name for name in runtime_files(job.setup.selection.files) if job.path(name) in project.manifests
    ]
    if project.manager == "pipenv":
        return _in_toml(job, "Pipfile", ["packages"], requirement)
    if standard and (lockers.of(job) or job.setup.selection.editable or not listed):
        return _in_toml(job, "pyproject.toml", ["project", "dependencies"], requirement)
    if project.manager == "poetry":
        return _in_toml(job, "pyproject.toml", ["tool", "poetry", "dependencies"], requirement)
    if name := _in_setup(job, requirement):
        return name
    if listed:
        return _in_requirements(job, job.path(listed[0]), requirement, version)
    if "project" in pyproject:
        return _in_toml(job, "pyproject.toml", ["project", "dependencies"], requirement)
    raise InstallError(
        f"The project has no list of dependencies to add {requirement.name} to. Add it by hand."
    )


def _in_toml(job: Job, file: str, keys: list[str], requirement: Requirement) -> str:
    with editing.toml(job, file) as document:
        if keys[0] == "project":
            document["project"].setdefault("dependencies", []).append(str(requirement))
        else:
            entry = tomlkit.inline_table()
            entry.update(version=str(requirement.specifier), extras=sorted(requirement.extras))
            editing.section(document, *keys)[requirement.name] = (
                entry if requirement.extras else entry["version"]
            )
    return job.path(file)


def _in_setup(job: Job, requirement: Requirement) -> str | None:
    """Puts it in front of the first of install_requires, written the same way."""
    for name in (n for n in map(job.path, ("setup.cfg", "setup.py")) if n in job.setup.project.manifests):
        manifest = shelf.parse(job.space.tree, name)
        first = next((one for one in manifest.declarations if one.section == "install_requires"), None)
        text = manifest.source.text
        if not first or not (
            match := re.search(r"""(^[ \t]*)?(["'])?[\w.-]+ *(\[.*\])?[ (]*\Z""", text[: first.start], re.M)
        ):
            continue
        indent, quote = match[1], match[2] or ""
        ending = editing.line_end(manifest.source)
        if indent is not None:
            new = f"{indent}{quote}{requirement}{quote}{',' * bool(quote)}{ending}"
        else:
            new = f"{quote}{requirement}{quote}, " if quote else f"{requirement}{ending}    "
        job.write({name: manifest.source.changed([(match.start(), match.start(), new)])})
        return name
    return None


def _in_requirements(job: Job, name: str, requirement: Requirement, version: str) -> str:
    manifest = shelf.parse(job.space.tree, name)
    if manifest.declarations and all(one.spec.startswith("==") for one in manifest.declarations):
        requirement.specifier = SpecifierSet(f"=={version}")
    hashed = any(one.hashes for one in manifest.declarations)
    hashes = releases.release(job, resolver.name_of(requirement.name), version).hashes if hashed else ()
    editing.append(job, name, str(requirement), hashes)
    return name
