"""Brings a project's manifests and lockfile to exact targets, and reads the result back."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from runs import files
from runs.ecosystems.installing import InstallError, Outage
from runs.ecosystems.javascript import editing, layout, versions
from runs.ecosystems.javascript.install import npm_pins, overrides, pinning
from runs.ecosystems.javascript.install.companions import Companions
from runs.ecosystems.javascript.install.moves import Move, plan, same_line
from runs.ecosystems.javascript.install.session import Session, locked_versions
from runs.ecosystems.javascript.install.shelf import Pair, Shelf

MOST_ANCESTORS = 3
MOST_NAMED = 10


class Bump:
    def __init__(self, session: Session, cutoff: datetime | None):
        self.session, self.cutoff = session, cutoff
        self.shelf = Shelf(session.registries, session.start, cutoff)

    def run(self, targets: Mapping[str, str]) -> None:
        session, state = self.session, self.session.state()
        known = {each.name for each in state.dependencies if not each.unmanaged}
        if missing := sorted(targets.keys() - known):
            raise InstallError(
                f"{missing[0]} is no package from a registry in {session.manifest}. Check its name."
            )
        group = Companions(state, self.shelf, [plan(state, *target) for target in targets.items()])
        group.add_types()
        try:
            group.satisfy_peers()
        except InstallError as error:
            if not (error.conflicts and session.setup.lenient_peers):
                raise
            session.notes.append(f"This project does not enforce peer ranges. {error}")
        session.notes += group.notes.values()
        moves = list(group.moves.values())
        dates = self.shelf.published((move.name, move.version) for move in moves)
        if self.cutoff:  # A target that is younger than the cutoff must not be refused.
            session.before = max([self.cutoff, *(date + timedelta(minutes=2) for date in dates.values())])
        else:
            session.before = None
        self._apply(moves, depth=0)
        self._report()

    def _apply(self, moves: Sequence[Move], depth: int) -> None:
        session = self.session
        targets = {each: move.version for move in moves for each in move.declarations}
        session.write(editing.edit(session.space.tree, session.project, targets))
        if not self._came_unaided(moves):
            pinning.pin(session, moves)
        for move in moves:
            if not move.direct and move.strays(session.state().lock):
                self._free(move, depth)
        state = session.state()
        for move in moves:
            if others := move.misses(state) or (set() if move.direct else move.strays(state.lock)):
                raise InstallError(
                    f"{move.name} stays at {min(others)}, not {move.version}. Move what holds it there.",
                    conflicts=tuple(dict.fromkeys(name for name, _ in move.parents(state.lock))),
                )

    def _came_unaided(self, moves: Sequence[Move]) -> bool:
        """One command does where the manager must leave the old versions and has no newer to take."""
        session, state, earlier = self.session, self.session.state(), self.session.text
        specs = {(each.file, each.where, each.name): each.spec for each in state.dependencies}
        ranges = [(m, d, specs.get((d.file, d.where, d.name), "")) for m in moves for d in m.declarations]
        if not all(move.direct for move in moves) or any(
            versions.admits(spec, old.current) or not self.shelf.is_newest(move.name, move.version, spec)
            for move, old, spec in ranges
            if old.current
        ):
            return False
        session.lock()
        state = session.state()
        if any(move.misses(state) or move.strays(state.lock) for move in moves):
            session.text = earlier
            return False
        return True

    def _free(self, move: Move, depth: int) -> None:
        """Some parent's range keeps an old copy. Moves the parents if that helps, and else overrides them."""
        session = self.session
        if not move.parents(session.state().lock):  # A parent moved too, and brought its newest along.
            pinning.pin(session, [move])
        if depth < MOST_ANCESTORS:
            for parent in move.parents(session.state().lock):
                self._move_parent(parent, move, depth)
        lock = session.state().lock
        if not depth and overrides.supported(session) and move.parents(lock) and not move.overtaken(lock):
            self._override(move)

    def _override(self, move: Move) -> None:
        session, state = self.session, self.session.state()
        parents = move.parents(state.lock)
        contents = overrides.forcing(session, state, [move])
        if missing := contents.keys() - set(session.project.manifests):
            message = (
                f"Only an override can move {move.name}, and there is no {min(missing)} to hold it. Add one."
            )
            raise InstallError(message, conflicts=tuple(name for name, _ in parents))
        if session.project.manager == "npm":
            npm_pins.graft(session, [move], forced=True)
        session.write(contents)
        session.lock()
        had, has = (locked_versions(each.lock).get(move.name, ()) for each in (state, session.state()))
        gone = (each for each in had if each not in has and each in move.kept)
        if lost := [each for each in gone if not same_line(each, move.version)]:
            message = f"An override of {move.name} would replace {lost[0]} too. Move what holds it instead."
            raise InstallError(message, conflicts=tuple(name for name, _ in parents))
        session.notes.append(
            f"An override in {', '.join(contents)} forces {move.name} {move.version} on "
            f"{', '.join(map(' '.join, parents))}, whose own range does not admit it."
        )

    def _move_parent(self, parent: Pair, child: Move, depth: int) -> None:
        session, (name, old) = self.session, parent
        if any(entry.unmanaged for entry in session.state().copies[name]):
            return
        line = [each for each in self.shelf.newer(name, old) if same_line(old, each)]
        version = self.shelf.first(
            name, line, lambda d: versions.admits(d.requires.get(child.name, ""), child.version)
        )
        if not version:
            return
        try:
            with session.undone_on_failure():
                self._apply([plan(session.state(), name, version, old)], depth + 1)
                if child.strays(session.state().lock):
                    pinning.pin(session, [child])
        except Outage:
            raise
        except InstallError:
            return  # An override may still do it.
        session.notes.append(f"{name} moves to {version} too, because {old} holds {child.name} back.")

    def _report(self) -> None:
        session, lock = self.session, self.session.state().lock
        old, new = session.start.lock, locked_versions(lock)
        if old.format and old.format != lock.format:
            session.notes.append(f"{session.lockfile} changes from format {old.format} to {lock.format}.")
        for name in (".yarn/cache", *_offline_mirror(session.settings)):
            if files.inside(session.space.tree, layout.within(session.project.folder, name)).is_dir():
                session.notes.append(f"The archives in {name} are not updated. Run yarn install to do so.")
        if self.cutoff:
            known = locked_versions(old)
            dates = self.shelf.published(
                (n, v) for n, copies in new.items() for v in copies if v not in known.get(n, ())
            )
            young = sorted(" ".join(pair) for pair, date in dates.items() if date > self.cutoff)
            more = f" and {len(young) - MOST_NAMED} more" if len(young) > MOST_NAMED else ""
            if young:
                session.notes.append(f"Still within the cooldown: {', '.join(young[:MOST_NAMED])}{more}.")


def _offline_mirror(settings: str) -> list[str]:
    return re.findall(r'^yarn-offline-mirror\s+"?(\w[^"\s]*|\./[^"\s]+)', settings, re.M)
