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

    def strays(self, lock: Lock) -> set[str]:
        return {entry.version for entry in lock.entries.values() if self.is_stray(entry)}

    def parents(self, lock: Lock) -> list[tuple[str, str]]:
        """The name and version of each package that holds on to a stray."""
        strays = {found for found, entry in lock.entries.items() if self.is_stray(entry)}
        return sorted({(e.name, e.version) for e in lock.entries.values() if not strays.isdisjoint(e.needs)})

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
    others = [each for each in known if each.where != PEERS and old in (None, each.current)]
    # An alias is there to keep a second version, so it moves only where nothing else is meant.
    plain = [each for each in others if each.direct and not _aliased(each)]
    chosen = _behind(plain, version) or _behind(
        [each for each in others if each.direct], version, bool(plain)
    )
    chosen = chosen or _behind(others, version)
    if not chosen and all(each.current != version for each in others):  # It is a step back.
        chosen = plain or others
    locked = {entry.version for entry in state.copies[name]}
    trailing = {each for each in locked if same_line(each, version) and _lower(each, version)}
    giving_way = trailing | {each.current for each in chosen if each.current and not each.direct}
    declarations = [each for each in chosen if each.direct]
    if declarations or not chosen or all(not each.via for each in chosen):
        declarations += peers
    if not any(_lower(_base(each), version) for each in chosen):
        giving_way |= {_base(each) for each in chosen}
    return Move(name, version, tuple(declarations), frozenset(giving_way), frozenset(locked - giving_way))


def _aliased(dependency: Dependency) -> bool:
    return dependency.where.partition(".")[0].endswith("ependencies") and "." in dependency.where


def _base(dependency: Dependency) -> str:
    return dependency.current or versions.lowest(dependency.spec) or "0.0.0"


def _lower(one: str, other: str) -> bool:
    return versions.order(one) < versions.order(other)


def _behind(dependencies: Sequence[Dependency], version: str, only_in_line: bool = False) -> list[Dependency]:
    """A step within one major leaves those that stay on an older major on purpose."""
    behind = [each for each in dependencies if _lower(_base(each), version)]
    in_line = [each for each in behind if same_line(_base(each), version)]
    return in_line if in_line or only_in_line else behind
