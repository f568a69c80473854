"""Works out which declarations and which locked copies a target is meant for."""

from collections.abc import Sequence
from dataclasses import dataclass

from runs.ecosystems.javascript import versions
from runs.ecosystems.javascript.locks.graph import Entry, Lock
from runs.ecosystems.javascript.reading import Reader
from runs.ecosystems.values import Dependency

PEERS = "peerDependencies"


@dataclass(frozen=True)
class Move:
    name: str
    version: str
    declarations: tuple[Dependency, ...]
    old: frozenset[str]  # The locked versions that should give way.
    kept: frozenset[str]  # Those that have no part in this.

    @property
    def direct(self) -> bool:
        return any(each.where != PEERS for each in self.declarations)

    def is_stray(self, entry: Entry) -> bool:
        """A copy that should be at the target and is not."""
        if entry.name != self.name or entry.unmanaged or entry.version in (self.version, *self.kept):
            return False
        return entry.version in self.old or same_line(entry.version, self.version)

    def stray_ids(self, lock: Lock) -> set[str]:
        return {found for found, entry in lock.entries.items() if self.is_stray(entry)}

    def strays(self, lock: Lock) -> set[str]:
        return {lock.entries[found].version for found in self.stray_ids(lock)}

    def overtaken(self, lock: Lock) -> bool:
        """Whether another move brought in a copy past the target, which no override should force back."""
        return any(_lower(self.version, stray) for stray in self.strays(lock) - self.old)

    def held(self, lock: Lock) -> set[str]:
        """The ids of the strays that some parent may hold back."""
        return self.stray_ids(lock) & {need for parent in self._holders(lock) for need in parent.needs}

    def parents(self, lock: Lock) -> list[tuple[str, str]]:
        return sorted({(parent.name, parent.version) for parent in self._holders(lock)})

    def _holders(self, lock: Lock) -> list[Entry]:
        """Those that need a stray, unless the lockfile shows that they would take the target."""
        strays = self.stray_ids(lock)
        needing = (entry for entry in lock.entries.values() if not strays.isdisjoint(entry.needs))
        return [each for each in needing if not self._suits(each.ranges.get(self.name))]

    def _suits(self, spec: object) -> bool:
        return isinstance(spec, str) and versions.admits(spec, self.version)

    def misses(self, state: Reader) -> set[str]:
        """What the moved declarations are locked at, other than the target."""
        places = {(each.file, each.where) for each in self.declarations}
        moved = (
            each
            for each in state.declarations
            if each.spec.name == self.name and (each.file, each.where) in places
        )
        entries = (state.entry(each) for each in moved if each.role not in ("peer", "override"))
        return {entry.version for entry in entries if entry} - {self.version}


def same_line(one: str, other: str) -> bool:
    return versions.kind(one, other) != "major"


def plan(state: Reader, name: str, version: str, old: str | None = None) -> Move:
    """`old` confines the move to one locked version."""
    known = [each for each in state.dependencies if each.name == name and not each.unmanaged]
    peers = [each for each in known if each.where == PEERS]
    chosen = _meant([each for each in known if each.where != PEERS and old in (None, each.current)], version)
    locked = {entry.version for entry in state.copies[name]}
    trailing = {each for each in locked if same_line(each, version) and _lower(each, version)}
    giving_way = trailing | {each.current for each in chosen if each.current and not each.direct}
    declarations = [each for each in chosen if each.direct]
    if declarations or not any(each.via for each in chosen):  # Else some other package asks for it.
        declarations += peers
    return Move(name, version, tuple(declarations), frozenset(giving_way), frozenset(locked - giving_way))


def _meant(known: Sequence[Dependency], version: str) -> Sequence[Dependency]:
    """Declarations go before transitive copies, and an alias is there to keep a second version."""
    direct = [each for each in known if each.direct]
    first = [each for each in direct if not _aliased(each)] or direct
    if behind := [each for each in first if _lower(_base(each), version)]:
        return _in_line(behind, version)
    # Where the target's own major is locked, whether below or above it, no other major is meant.
    near = _in_line(known, version)
    behind = [each for each in near if _lower(_base(each), version)]
    return behind if behind or any(each.current == version for each in near) else near


def _aliased(dependency: Dependency) -> bool:
    return dependency.where.partition(".")[0].endswith("ependencies") and "." in dependency.where


def _base(dependency: Dependency) -> str:
    return dependency.current or versions.lowest(dependency.spec) or "0.0.0"


def _lower(one: str, other: str) -> bool:
    return versions.order(one) < versions.order(other)


def _in_line(dependencies: Sequence[Dependency], version: str) -> Sequence[Dependency]:
    """A step within one major leaves alone those that are on another."""
    return [each for each in dependencies if same_line(_base(each), version)] or dependencies
