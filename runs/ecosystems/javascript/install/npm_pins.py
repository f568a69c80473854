"""Gives npm an exact version for a transitive package.

Before 11, npm applies a new override to a locked tree only in part. So npm locks the targets
alone, its entries take the place of the old ones, and npm completes and rewrites the result.
"""

import json
from collections.abc import Sequence
from typing import Any

from runs.ecosystems.javascript.documents import table
from runs.ecosystems.javascript.install.moves import Move
from runs.ecosystems.javascript.install.session import Session

OF_THE_PLACE = ("dev", "optional", "devOptional", "peer", "name")
BUNDLED = ("inBundle", "bundled")


def graft(session: Session, moves: Sequence[Move], forced: bool = False) -> None:
    """Unless `forced`, a copy stays where the range of some package that needs it rules the target out."""
    lock = session.state().lock
    places = {
        path: move
        for move in moves
        for path in (move.stray_ids(lock) - (set() if forced else move.held(lock)))
    }
    if not places:
        return
    data = json.loads(session.text)
    session.text = ""
    alone = {"dependencies": {move.name: move.version for move in places.values()}}
    with session.meanwhile({session.manifest: json.dumps(alone).encode()}):
        session.lock("--legacy-peer-deps")
    made = json.loads(session.text)
    for path, move in places.items():
        old, new = _row(data, path), _row(made, f"node_modules/{move.name}")
        if old.keys().isdisjoint(BUNDLED):
            kept = {key: old[key] for key in OF_THE_PLACE if key in old}
            old.clear()
            old.update(new | kept)
    # npm works out anew which entries are needed only when its record of the top differs from the manifest.
    table(data, "packages", "").setdefault("devDependencies", {})["greenbump-pin"] = "*"
    session.text = json.dumps(data, indent=2)


def _row(lock: dict[str, Any], path: str) -> dict[str, Any]:
    if "packages" in lock:
        return table(lock, "packages", path)
    names = path.removeprefix("node_modules/").split("/node_modules/")
    return table(lock, *(key for name in names for key in ("dependencies", name)))
