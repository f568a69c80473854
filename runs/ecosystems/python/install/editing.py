"""Writes versions into the manifests."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import tomlkit

from runs import files
from runs.ecosystems.installing import InstallError, Pins
from runs.ecosystems.python import manifests, versions
from runs.ecosystems.python.install import lockers, releases, resolver, state
from runs.ecosystems.python.install.job import Job
from runs.ecosystems.python.shelf import Shelf
from runs.ecosystems.python.text import Source
from runs.ecosystems.values import Dependency, Project, Release
from runs.errors import UserError
from runs.workspace import TREE


def edit(job: Job, targets: Mapping[str, str], pins: Pins) -> None:
    project, old = job.project(), state.in_force(pins)
    relocked = lockers.relocked(job)
    hashed = _hashed(job, project)
    moves = {
        dependency: releases.release(job, name, version) if hashed - set(relocked) else Release(version)
        for name, version in targets.items()
        for dependency in _declarations(project, name, old.get(name), version)
    }
    by_hand = replace(project, lockfiles=tuple(name for name in project.lockfiles if name not in relocked))
    try:
        job.write(
            manifests.edit(
                job.space.tree, by_hand, {d: r for d, r in moves.items() if d.file not in relocked}
            )
        )
    except UserError as error:
        raise InstallError(str(error)) from error


def complete_hashes(job: Job, pins: Pins, arrivals: Collection[str]) -> list[str]:
    """pip refuses a file with hashes unless it lists all that it needs, so one kept by hand gains them."""
    if lockers.of(job):
        return []
    project, notes = job.setup.project, []
    by_hand = _hashed(job, project) - set(lockers.relocked(job))
    # What no file listed before, such as setuptools, was left out on purpose.
    known = {*arrivals, *(dependency.name for dependency in project.dependencies)}
    for name in (name for name in map(job.path, job.setup.selection.files) if name in by_hand):
        for package, version in _unlisted(job, name, pins).items():
            if package in known:
                append(job, name, f"{package}=={version}", releases.release(job, package, version).hashes)
                notes.append(f"{package} {version} is new, and is listed with its hashes in {name}.")
    return notes


def _unlisted(job: Job, name: str, pins: Pins) -> dict[str, str]:
    """What a file needs when it is installed alone, and neither it nor those that it includes list."""
    shelf, resolved = Shelf(job.space.tree), resolver.pinned(pins.files[state.OUTSIDE])
    included = shelf.closure(filter(None, [shelf.manifest(name)]))
    listed = {one.name for manifest in included for one in manifest.declarations}
    arguments, fixed = [f"{TREE}/{name}", *resolver.excluding(job)], resolver.exactly(resolved)
    needed = resolver.compile_pins(job, arguments, fixed, {}, f"resolve {name}", cached=True)
    return {n: v for n, v in resolver.pinned(needed).items() if n not in listed}


def append(job: Job, name: str, requirement: str, hashes: Sequence[str]) -> None:
    source = Source(name, files.read_bytes(job.space.tree, name))
    entry = " \\\n    ".join([requirement, *(f"--hash={digest}" for digest in hashes)])
    lines = ("\n" if source.text and not source.text.endswith("\n") else "") + f"{entry}\n"
    job.write(
        {name: source.changed([(len(source.text), len(source.text), lines.replace("\n", line_end(source)))])}
    )


@contextmanager
def toml(job: Job, file: str) -> Iterator[Any]:
    """A manifest to change in place. Its comments, layout and line ends survive."""
    name = job.path(file)
    source = Source(name, files.read_bytes(job.space.tree, name))
    document = tomlkit.parse(source.text.replace("\r\n", "\n"))
    yield document
    text = tomlkit.dumps(document).replace("\n", line_end(source))
    job.write({name: source.changed([(0, len(source.text), text)])})


def section(document: Any, *keys: str) -> Any:
    for key in keys:
        if key not in document:
            document[key] = tomlkit.table(is_super_table=key != keys[-1])
        document = document[key]
    return document


def line_end(source: Source) -> str:
    return "\r\n" if "\r\n" in source.text else "\n"


def _hashed(job: Job, project: Project) -> set[str]:
    named = {*project.manifests, *project.lockfiles}
    return {name for name in named if "--hash" in files.read_text(job.space.tree, name)}


def _declarations(project: Project, name: str, old: str | None, new: str) -> Iterator[Dependency]:
    """Where a file declares a package for several Pythons or platforms, only the one in use moves."""
    by_file: dict[str, list[Dependency]] = {}
    for dependency in project.dependencies:
        if dependency.name == name and not dependency.unmanaged:
            by_file.setdefault(dependency.file, []).append(dependency)
    for found in by_file.values():
        used = [d for d in found if old and versions.admits(d.spec, old)]
        yield from used or (d for d in found if not d.current or not versions.admits(f">={new}", d.current))
