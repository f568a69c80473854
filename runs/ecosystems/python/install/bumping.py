"""Moves packages to exact versions, and with them only what has to follow."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from packaging.version import Version

from runs.ecosystems.installing import InstallError, Outage, Pins
from runs.ecosystems.python.install import editing, failures, lockers, overriding, releases, resolver, state
from runs.ecosystems.python.install.job import Job
from runs.ecosystems.python.install.lockers import compiled
from runs.ecosystems.python.install.resolver import exactly, name_of, pinned

Contents = Mapping[str, bytes]


def bump(
    job: Job, pins: Pins, targets: Mapping[str, str], cutoff: datetime | None, locked: Contents | None = None
) -> Pins:
    """`locked` holds the files as they were when last locked, if they have been edited since."""
    mover = Mover(job, pins, targets, locked)
    try:
        moved = mover.with_companions()
        moved, young = _cool(mover, moved, cutoff) if cutoff else (moved, [])
    except InstallError:
        job.restore(mover.saved)
        raise
    notes = [
        f"{name} moves from {pins.versions[name][-1]} to {version}, which the upgrade needs."
        for name, version in mover.followers(moved).items()
        if name in pins.versions
    ]
    if job.setup.stale and state.LOCK in pins.files:
        notes.append(
            "The lockfile was behind its manifest before the upgrade, and is brought up to date too."
        )
    return replace(moved, notes=(*moved.notes, *notes, *young))


class Mover:
    """Tries sets of versions, each on the tree as it was at first."""

    def __init__(self, job: Job, pins: Pins, targets: Mapping[str, str], locked: Contents | None):
        self.job, self.pins, self.targets = job, pins, targets
        self.saved = job.snapshot(lockers.changeable(job))
        self.start, self.locked = self.saved, locked or self.saved
        self.notes: list[str] = []
        self.others: dict[str, str] = {}  # What the tree now pins beside the targets.

    def move(self, others: Mapping[str, str]) -> Pins:
        job, versions = self.job, {**others, **self.targets}
        job.restore(self.start)
        editing.edit(job, versions, self.pins)
        notes = lockers.relock(job, versions, self.locked)
        relocked = lockers.versions(job)
        chosen = map(job.path, job.setup.selection.files)
        recompiled = [name for name in chosen if name in job.setup.project.lockfiles]
        # What a compiler had to move is free here, and the file that it wrote then decides.
        free = {package for name in recompiled for package, _ in compiled.pins(job, name)}
        outside = pinned(self.pins.files[state.OUTSIDE])
        kept = {name: version for name, version in outside.items() if name not in free}
        # A range that CI gave is not the project's, and must not hold the upgrade back.
        further = [name_of(line) if name_of(line) in versions else line for line in state.further(self.pins)]
        installed = relocked if lockers.of(job) else outside
        further += [name for name in self.targets if name not in {*installed, *map(name_of, further)}]
        moved = state.settle(job, further, kept | versions, again=True)
        for name, version in self.targets.items():
            if not lockers.among(version, moved.versions.get(name, ())):
                found = " and ".join(moved.versions.get(name, ())) or "no version"
                raise InstallError(f"{name} was locked at {found}, not {version}. Check what else pins it.")
        self.others = dict(others)
        notes += editing.complete_hashes(job, moved, self.followers(moved))
        return replace(moved, notes=(*self.notes, *notes))

    def improve(self, moved: Pins, others: Mapping[str, str]) -> Pins:
        """The outcome with these versions too, or else `moved` again."""
        earlier = self.job.snapshot(list(self.saved))
        try:
            return self.move(self.others | dict(others))
        except Outage:
            raise
        except InstallError:
            self.job.restore(earlier)
            return moved

    def with_companions(self) -> Pins:
        try:
            moved = self.move({})
        except Outage:
            raise
        except InstallError as refusal:
            return self._make_room(refusal)
        return self._rein_in(moved)

    def _make_room(self, refusal: InstallError) -> Pins:
        try:
            companions = least_moves(self.job, self.pins, self.targets)
        except InstallError as conflict:
            self.job.restore(self.start)
            if not (notes := overriding.override(self.job, self.targets, conflict)):
                raise
            self.start, self.notes = self.job.snapshot(list(self.saved)), notes
            return self.move({})
        if not companions:
            raise refusal
        return self.move(companions)

    def _rein_in(self, moved: Pins) -> Pins:
        """A manager takes what it must move to the newest release, where an older one may do."""
        followers = {n: v for n, v in self.followers(moved).items() if n in self.pins.versions}
        try:
            least = least_moves(self.job, self.pins, self.targets) if followers else {}
        except InstallError:
            return moved
        old = state.single(self.pins.versions)
        wanted = {name: least.get(name) or old.get(name) or version for name, version in followers.items()}
        return moved if wanted == followers else self.improve(moved, wanted)

    def followers(self, moved: Pins) -> dict[str, str]:
        """The versions that are new and were not asked for."""
        return {
            name: version
            for name, versions in moved.versions.items()
            for version in versions
            if name not in self.targets and version not in self.pins.versions.get(name, ())
        }


def least_moves(job: Job, pins: Pins, targets: Mapping[str, str]) -> dict[str, str]:
    """The other packages that must rise for the targets to fit, each to the lowest release that does.

    The project's own ranges are left out, as they can be edited. Nothing is moved down.
    """
    requirements = exactly(targets)
    old = {name: version for name, version in state.in_force(pins).items() if name not in targets}
    outside = {name_of(line): line.partition("==")[0] for line in pins.files[state.OUTSIDE].splitlines()}
    if locker := lockers.of(job):  # Its lockfile is for every platform.
        outside |= {name: name for name in old}
    floors = [f"{outside[name]}>={Version(old[name]).public}" for name in outside if name in old]
    # The targets keep their extras, which have requirements of their own.
    wanted = [*requirements, *(outside[name] for name in targets if name in outside), *floors]
    arguments = [job.scratch("requirements.in", wanted), "--resolution=lowest-direct"]
    doing = f"make room for {', '.join(requirements)}"
    try:
        found = resolver.compile_pins(job, arguments + ["--universal"] * bool(locker), [], old, doing)
    except InstallError as error:
        error.conflicts = () if isinstance(error, Outage) else failures.blockers(error.output, old)
        raise
    return {name: v for name, v in pinned(found).items() if name in old and not lockers.among(v, [old[name]])}


def _cool(mover: Mover, moved: Pins, cutoff: datetime) -> tuple[Pins, list[str]]:
    """Steps each follower that is too young back to an older release, where one will do.

    A resolver's own cut-off would also refuse the targets and what is locked already.
    """
    for name, version in mover.followers(moved).items():
        older = releases.last_before(mover.job, name, version, cutoff)
        floor = max(map(Version, mover.pins.versions.get(name, ("0",))))
        if older and older != version and Version(older) > floor and name not in mover.others:
            moved = mover.improve(moved, {name: older})
    notes = [
        f"{name} {version} is still within the cooldown, and no older release would do."
        for name, version in mover.followers(moved).items()
        if releases.last_before(mover.job, name, version, cutoff) != version
    ]
    return moved, notes
