"""Resolving: what the tree locks itself, and the pins that are kept outside it for the rest."""

from collections.abc import Mapping, Sequence

from runs.ecosystems.installing import InstallError, Outage, Pins
from runs.ecosystems.python.install import lockers, releases, resolver
from runs.ecosystems.python.install.job import Job
from runs.ecosystems.python.install.resolver import exactly, name_of, pinned

# The keys of Pins.files.
OUTSIDE, FURTHER, LOCK = "pins.txt", "further.txt", "lockfile"
Versions = Mapping[str, tuple[str, ...]]


def single(versions: Versions) -> dict[str, str]:
    return {name: found[0] for name, found in versions.items() if len(found) == 1}


def further(pins: Pins) -> list[str]:
    """The requirements that are installed beside what the selected manifests hold."""
    return pins.files.get(FURTHER, "").splitlines()


def in_force(pins: Pins) -> dict[str, str]:
    """The one version of each package that has only one, or is installed at one."""
    return single(pins.versions) | pinned(pins.files.get(OUTSIDE, ""))


def settle(job: Job, requirements: Sequence[str], fixed: Mapping[str, str], again: bool) -> Pins:
    """Resolves what the tree leaves open, keeping to `fixed`. Doing so `again` leans on the cache."""
    locker = lockers.of(job)
    locked = lockers.versions(job)
    dated = [] if again else resolver.dated(job, fixed)
    if locker:
        missing = [line for line in requirements if name_of(line) not in locked]
        arguments = (
            ["-r", job.scratch("requirements.in", resolver.as_declared(job, missing))] if missing else []
        )
        fixed = {name: version for name, version in fixed.items() if name not in locked} | single(locked)
    else:
        arguments = resolver.sources(job, resolver.as_declared(job, requirements))
    outside = ""
    if arguments:
        dependencies = [d for d in job.project().dependencies if not d.unmanaged]
        declared = {d.name: d.current for d in dependencies if d.current}
        releases.confirm_private(job, [*(d.name for d in dependencies), *map(name_of, requirements)])
        doing = "resolve the dependencies"
        outside = resolver.compile_pins(
            job, [*arguments, *dated], exactly(fixed), declared, doing, again, for_checks=bool(locker)
        )
        releases.confirm_private(job, pinned(outside))
    versions = {name: (version,) for name, version in pinned(outside).items()}
    kept = {OUTSIDE: outside, FURTHER: "".join(f"{line}\n" for line in requirements)}
    if locker and (not lockers.committed(job, locker) or (job.setup.stale and not again)):
        kept[LOCK] = job.text(locker.LOCKFILE)
    return Pins(dict(sorted(({**versions, **locked} if locker else {**locked, **versions}).items())), kept)


def resolve(job: Job, held: Mapping[str, str]) -> Pins:
    selection, fixed = job.setup.selection, {name: version for name, version in held.items() if version}
    wished = list(held)
    if locker := lockers.of(job):
        if job.setup.stale or not lockers.committed(job, locker):
            lockers.refresh(job, locker, fixed)
        _refuse_moved_locks(lockers.versions(job), fixed)
        direct = {d.name for d in job.setup.project.dependencies if d.direct}
        wished = [name for name in wished if name in direct]
    needed = list(selection.loose)
    wished = [line for line in (*wished, *selection.guessed) if name_of(line) not in map(name_of, needed)]
    try:
        return settle(job, [*needed, *wished], fixed, again=False)
    except Outage:
        raise
    except InstallError:
        if not wished:
            raise
    return _one_by_one(job, needed, wished, fixed)


def _one_by_one(job: Job, needed: list[str], wished: list[str], fixed: Mapping[str, str]) -> Pins:
    """A wish may be for another platform, or belong to documentation that is built with older packages."""
    pins = settle(job, needed, fixed, again=False)
    present = pinned(pins.files[OUTSIDE])
    for line in (line for line in wished if name_of(line) not in present):
        try:
            pins = settle(job, [*further(pins), line], fixed, again=False)
        except Outage:
            raise
        except InstallError as error:
            job.space.site.journal.note(f"{line} is left out. {error}")
    return pins


def _refuse_moved_locks(locked: Versions, fixed: Mapping[str, str]) -> None:
    for name, version in fixed.items():
        if name in locked and not lockers.among(version, locked[name]):
            raise InstallError(f"{name} is locked at {locked[name][0]}, not {version}. Leave out --from.")
