"""Makes a manager lock exact versions, although it would take the newest that a range admits.

The manager first locks manifests that pin each target, then the real ones. It keeps what it has
locked wherever the real ranges admit it.
"""

from collections.abc import Mapping, Sequence

from runs.ecosystems.javascript import editing
from runs.ecosystems.javascript.install import entries, npm_pins, overrides, yarn_pins
from runs.ecosystems.javascript.install.moves import Move
from runs.ecosystems.javascript.install.session import Session
from runs.ecosystems.javascript.reading import Reader


def pin(session: Session, moves: Sequence[Move]) -> None:
    final, state, manager = session.snapshot(), session.state(), session.project.manager
    if manager == "npm":
        npm_pins.graft(session, [move for move in moves if not move.direct])
    targets = {each: move.version for move in moves for each in move.declarations}
    with session.meanwhile(editing.edit(session.space.tree, session.project, targets, exactly=True)):
        steering = _steering(session, state, moves)
        with session.meanwhile(steering):
            differs = bool(steering) or session.snapshot() != final
            session.lock()
    if manager.startswith("yarn"):
        session.text = yarn_pins.rebound(session.text, state, moves)
    if differs:
        session.lock()


def _steering(session: Session, state: Reader, moves: Sequence[Move]) -> dict[str, bytes]:
    """What pins the copies that no manifest declares."""
    if session.project.manager.startswith("yarn"):
        return _declaring(
            session, {yarn_pins.alias(move): f"npm:{move.name}@{move.version}" for move in moves}
        )
    indirect = [move for move in moves if not move.direct and move.strays(state.lock)]
    if session.project.manager == "npm" or not indirect:
        return {}
    held = [move for move in indirect if move.parents(state.lock)]
    peers = {move.name: move.version for move in indirect if move not in held}  # Of the project itself.
    with session.meanwhile(_declaring(session, peers)):
        return session.snapshot() | (overrides.forcing(session, state, held) if held else {})


def _declaring(session: Session, requirements: Mapping[str, str]) -> dict[str, bytes]:
    tree, file = session.space.tree, session.manifest
    return {file: entries.added(tree, file, ("devDependencies",), requirements)} if requirements else {}
