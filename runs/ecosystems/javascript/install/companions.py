"""Finds what has to move with the targets: packages that peer ranges tie to them, and their types."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from runs.ecosystems.installing import InstallError, Outage
from runs.ecosystems.javascript import versions
from runs.ecosystems.javascript.install.moves import PEERS, Move, plan, same_line
from runs.ecosystems.javascript.install.shelf import Pair, Shelf
from runs.ecosystems.javascript.reading import Reader

LOCKS_WITHOUT_PEERS = ("1", "classic")
MOST_ROUNDS = 100


class Clash(NamedTuple):
    package: str
    version: str
    peer: str
    spec: str
    found: str

    def __str__(self) -> str:
        return f"{self.package} {self.version} needs {self.peer} {self.spec}"


class Companions:
    def __init__(self, state: Reader, shelf: Shelf, moves: list[Move]):
        self.state, self.shelf = state, shelf
        self.moves = {move.name: move for move in moves}
        self.fixed = set(self.moves)
        self.notes: dict[str, str] = {}
        self.direct = [
            each for each in state.dependencies if each.direct and each.current and each.where != PEERS
        ]
        self.peers: dict[Pair, Mapping[str, str]] = {}
        if state.lock.format not in LOCKS_WITHOUT_PEERS:
            self.peers = {(entry.name, entry.version): entry.peers for entry in state.lock.entries.values()}

    def add_types(self) -> None:
        """@types packages take the major and minor of what they describe."""
        current = {each.name: each.current or "" for each in self.direct}
        for move in list(self.moves.values()):
            name = "@types/" + move.name.removeprefix("@").replace("/", "__")
            behind = name in current and name not in self.moves and not same_line(current[name], move.version)
            if move.direct and behind and not same_line(current.get(move.name, ""), move.version):
                with suppress(Outage):
                    self._follow_with_types(name, current[name], move)

    def _follow_with_types(self, name: str, current: str, move: Move) -> None:
        line = [each for each in self.shelf.newer(name, current) if same_line(each, move.version)]
        fitting = [each for each in line if versions.order(each)[1] <= versions.order(move.version)[1]]
        if line:
            self._move(name, (fitting or line[:1])[-1], f"it describes {move.name}")

    def satisfy_peers(self) -> None:
        """A range that was already unmet is the project's own affair."""
        if not any(move.direct for move in self.moves.values()):
            return
        tolerated = {(clash.package, clash.peer) for clash in self._clashes({})}
        for _ in range(MOST_ROUNDS):
            clashes = [
                clash for clash in self._clashes(self.moves) if (clash.package, clash.peer) not in tolerated
            ]
            if not clashes:
                return
            stuck = [clash for clash in clashes if not self._mend(clash)]
            if len(stuck) == len(clashes):
                break
        blockers = (clash.peer if clash.package in self.fixed else clash.package for clash in clashes)
        message = (
            f"{'; '.join(map(str, clashes[:3]))}, and no release fits. Wait for one, or replace the package."
        )
        raise InstallError(message, conflicts=tuple(dict.fromkeys(blockers)))

    def _clashes(self, moves: Mapping[str, Move]) -> Iterator[Clash]:
        """Each manifest has its own set of versions, with the top one's behind it."""
        chosen: dict[str, dict[str, str]] = {}
        for each in self.direct:
            moved = each.name in moves and each in moves[each.name].declarations
            version = moves[each.name].version if moved else each.current or ""
            chosen.setdefault(each.file, {}).setdefault(each.name, version)
        pairs = {pair for own in chosen.values() for pair in own.items()}
        found = self.shelf.details(pairs - self.peers.keys())
        self.peers |= {pair: found[pair].peers if pair in found else {} for pair in pairs - self.peers.keys()}
        shared = [
            chosen.get(each.file, {})
            for each in (*self.state.layout.settings, self.state.layout.manifests[0])
        ]
        for own in chosen.values():
            for package, version in own.items():
                for peer, spec in self.peers[package, version].items():
                    present = next((visible[peer] for visible in (own, *shared) if peer in visible), None)
                    if present and isinstance(spec, str) and not versions.admits(spec, present):
                        yield Clash(package, version, peer, spec, present)

    def _mend(self, clash: Clash) -> bool:
        """Moves one side as little as it takes: the peer if it is too old, else the one that asks."""
        if clash.peer not in self.fixed:
            offers = self.shelf.newer(clash.peer, clash.found)
            if version := next((each for each in offers if versions.admits(clash.spec, each)), None):
                return self._move(clash.peer, version, str(clash))
        if clash.package in self.fixed:
            return False
        version = self.shelf.first(
            clash.package,
            self._offers(clash),
            lambda details: versions.admits(details.peers.get(clash.peer, ""), clash.found),
        )
        return version is not None and self._move(clash.package, version, str(clash))

    def _offers(self, clash: Clash) -> list[str]:
        """A package that is released in step with its peer, as react-dom is, takes the peer's version."""
        in_step = versions.lowest(clash.spec) == clash.version
        offers = self.shelf.newer(clash.package, clash.version)
        return sorted(offers, key=lambda version: not (in_step and version == clash.found))

    def _move(self, name: str, version: str, reason: str) -> bool:
        if name not in self.moves or versions.order(version) > versions.order(self.moves[name].version):
            self.moves[name] = plan(self.state, name, version)
            self.notes[name] = f"{name} moves to {version} too, because {reason}."
        return True
