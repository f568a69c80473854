"""Writes versions into the manifests."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import tomlkit

from runs import files
from runs.ecosystems.installing import InstallError, Pins
from runs.ecosystems.python import manifests, versions
from runs.ecosystems.python.install import lockers, releases, state
from runs.ecosystems.python.install.job import Job
from runs.ecosystems.python.text import Source
from runs.ecosystems.values import Dependency, Project, Release
from runs.errors import UserError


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


def complete_hashes(job: Job, arrivals: Mapping[str, str]) -> list[str]:
    """pip refuses a file with hashes unless it lists everything, so new packages join one kept by hand."""
    if not arrivals or lockers.of(job):
        return []
    project = job.project()
    chosen = map(job.path, job.setup.selection.files)
    by_hand = [name for name in chosen if name in _hashed(job, project) - set(lockers.relocked(job))]
    new = sorted(set(arrivals) - {dependency.name for dependency in project.dependencies}) if by_hand else []
    for name in new:
        hashes = releases.release(job, name, arrivals[name]).hashes
        append(job, by_hand[0], f"{name}=={arrivals[name]}", hashes)
    return [f"{name} {arrivals[name]} is new, and is listed with its hashes in {by_hand[0]}." for name in new]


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
