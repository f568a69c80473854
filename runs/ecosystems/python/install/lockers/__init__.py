"""The managers that keep a lockfile. Each locks and installs with its own program."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol

from packaging.version import Version

from runs import files
from runs.ecosystems.installing import InstallError
from runs.ecosystems.python import versions as numbering
from runs.ecosystems.python.install.job import Job
from runs.ecosystems.python.install.lockers import compiled, pdm, pipenv, poetry, uv
from runs.ecosystems.python.install.lockers.programs import Step, entries
from runs.workspace import CACHE, ENV, TREE


class Locker(Protocol):
    LOCKFILE: str

    def relock(self, job: Job, versions: Mapping[str, str]) -> list[str]:
        """Follows the manifests, with these packages at exactly these versions. Gives notes."""

    def sync(self, job: Job) -> Step:
        """Installs into the virtual environment, and fails if the lockfile is stale."""


LOCKERS: dict[str, Locker] = {"uv": uv, "poetry": poetry, "pdm": pdm, "pipenv": pipenv}


def of(job: Job) -> Locker | None:
    """Only Poetry and Pipenv read their own manifests, so they are needed even with no lockfile."""
    manager = job.setup.project.manager
    locker = LOCKERS.get(manager)
    return locker if manager in ("poetry", "pipenv") or (locker and committed(job, locker)) else None


def committed(job: Job, locker: Locker) -> bool:
    return job.path(locker.LOCKFILE) in job.setup.project.lockfiles


@contextmanager
def borrowed(job: Job, content: str | None) -> Iterator[None]:
    """Puts in place the lockfile that the pins carry. A project that commits none loses it afterwards."""
    locker = of(job)
    if locker and content:
        job.write({job.path(locker.LOCKFILE): content.encode()})
    try:
        yield
    finally:
        if locker and not committed(job, locker):
            files.inside(job.space.tree, job.folder).joinpath(locker.LOCKFILE).unlink(missing_ok=True)


def refresh(job: Job, locker: Locker, fixed: Mapping[str, str]) -> None:
    """Locks a project whose lockfile is missing or stale. `fixed` binds only where there is none."""
    name = job.path(locker.LOCKFILE)
    old = job.snapshot([name]).get(name, b"")
    locker.relock(job, {})
    if fixed and not committed(job, locker):
        locker.relock(job, fixed)
    _finish(job, name, old, job.snapshot([name])[name])


def relocked(job: Job) -> list[str]:
    """The files that a manager writes, and so no edit may."""
    locker = of(job)
    return [*([job.path(locker.LOCKFILE)] if locker else []), *compiled.recipes(job, bool(locker))]


def changeable(job: Job) -> list[str]:
    project = job.setup.project
    return list(dict.fromkeys([*project.manifests, *project.lockfiles, *relocked(job)]))


def relock(job: Job, wanted: Mapping[str, str], before: Mapping[str, bytes]) -> list[str]:
    notes = []
    if locker := of(job):
        inputs = [name for name in before if posixpath.basename(name) in ("pyproject.toml", "Pipfile")]
        edited = job.snapshot(inputs) != {name: before[name] for name in inputs}
        if edited or wanted.keys() & versions(job).keys():
            notes += locker.relock(job, wanted)
    notes += compiled.relock(job, wanted, before, bool(locker))
    for name, content in job.snapshot(relocked(job)).items():
        _finish(job, name, before.get(name, b""), content)
    return notes


def _finish(job: Job, name: str, old: bytes, new: bytes) -> None:
    for path in (TREE, ENV, CACHE):
        if new.count(path.encode()) > old.count(path.encode()):
            raise InstallError(
                f"Relocking put a sandbox path in {name}. Make its local dependencies relative."
            )
    ending = b"\r\n" if b"\r\n" in old else b"\n"
    job.restore({name: new.replace(b"\r\n", b"\n").replace(b"\n", ending)})


def versions(job: Job) -> dict[str, tuple[str, ...]]:
    """All that the tree locks."""
    locker = of(job)
    if locker:
        pairs = {(one.name, one.version) for one in entries(job, locker.LOCKFILE) if not one.unmanaged}
    else:
        pairs = {pair for name in job.setup.project.lockfiles for pair in compiled.pins(job, name)}
    found: dict[str, tuple[str, ...]] = {}
    valid = (pair for pair in pairs if numbering.key(pair[1]))
    for name, version in sorted(valid, key=lambda pair: Version(pair[1])):
        found[name] = (*found.get(name, ()), version)
    return found


def among(version: str, candidates: Iterable[str]) -> bool:
    """1.0 is 1.0.0, and a build such as 1.0+cpu is 1.0 too."""
    keys = (numbering.key(candidate.partition("+")[0]) for candidate in candidates)
    return numbering.key(version.partition("+")[0]) in keys
