"""Makes a manager lock exact versions, although it would take the newest that a range admits.

The manager first locks manifests that pin each target, then the real ones. It keeps what it has
locked wherever the real ranges admit it.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from runs import files
from runs.ecosystems.javascript import editing, layout, specs, versions
from runs.ecosystems.javascript.documents import table
from runs.ecosystems.javascript.install import entries
from runs.ecosystems.javascript.install.moves import Move
from runs.ecosystems.javascript.install.session import Session
from runs.ecosystems.javascript.locks import yarn
from runs.ecosystems.javascript.locks.graph import Entry
from runs.ecosystems.javascript.reading import Reader

# An entry of yarn.lock: its heading, which YAML sets apart with "? " when it is long, and its body.
YARN_ENTRY = re.compile(r"^(?:\? )?([^\s#:].*?)\n?:(\n(?:  .*\n)+| .*\n(?:  .*\n)+)", re.M)


def pin(session: Session, moves: Sequence[Move]) -> None:
    final, state = session.snapshot(), session.state()
    targets = {each: move.version for move in moves for each in move.declarations}
    with session.meanwhile(editing.edit(session.space.tree, session.project, targets, exactly=True)):
        steering = _steering(session, state, moves)
        with session.meanwhile(steering):
            session.lock()
        same = session.snapshot() == final and not steering
    if session.project.manager.startswith("yarn"):
        session.text = _rebound(session.text, state, moves)
    elif not takes_overrides(session):
        session.text = json.dumps(_without(json.loads(session.text), moves), indent=2)
    if not same:
        session.lock()


def takes_overrides(session: Session) -> bool:
    return session.project.manager != "npm" or session.setup.release.since("8.3.0")


def overriding(session: Session, state: Reader, moves: Sequence[Move]) -> dict[str, bytes]:
    """The file that forces each stray copy to its target."""
    tree, top = session.space.tree, state.layout.manifests[0]
    pairs = [(parent, move) for move in moves for parent, _ in move.parents(state.lock)]
    match session.project.manager:
        case "npm":
            return {top.file: entries.added(tree, top.file, ("overrides",), _npm_overrides(state, moves))}
        case "yarn" | "yarn-berry":
            anywhere = "**/" if session.project.manager == "yarn" else ""
            rules = {f"{anywhere}{parent}/{move.name}": move.version for parent, move in pairs}
            return {top.file: entries.added(tree, top.file, ("resolutions",), rules)}
    rules = {f"{parent}>{move.name}": move.version for parent, move in pairs}
    if session.setup.release.since("11.0.0") or any(
        "overrides" in each.data for each in state.layout.settings
    ):
        file = layout.within(session.project.folder, layout.PNPM_SETTINGS)
        text = files.read_bytes(tree, file).decode() if file in session.project.manifests else ""
        return {file: entries.added_to_yaml(text, "overrides", rules)}
    keys = (
        ("resolutions",)
        if "resolutions" in top.data and not table(top.data, "pnpm", "overrides")
        else ("pnpm", "overrides")
    )
    return {top.file: entries.added(tree, top.file, keys, rules)}


def _npm_overrides(state: Reader, moves: Sequence[Move]) -> dict[str, Any]:
    """npm refuses a rule that catches a direct dependency, so those are reached through their parents."""
    direct = {each.key for each in state.declarations if each.role != "override"}
    rules: dict[str, Any] = {}
    for move in moves:
        if move.name not in direct:
            rules |= {f"{move.name}@{version}": move.version for version in sorted(move.strays(state.lock))}
        for parent, _ in move.parents(state.lock) if move.name in direct else ():
            rules.setdefault(parent, {})[move.name] = move.version
    return rules


def _steering(session: Session, state: Reader, moves: Sequence[Move]) -> dict[str, bytes]:
    """What pins the copies that no manifest declares."""
    if session.project.manager.startswith("yarn"):
        return _declaring(session, {_alias(m): f"npm:{m.name}@{m.version}" for m in moves})
    indirect = [move for move in moves if not move.direct and move.strays(state.lock)]
    orphans = [move for move in indirect if not (takes_overrides(session) and move.parents(state.lock))]
    if held := [move for move in indirect if move not in orphans]:
        with session.meanwhile(_declaring(session, {move.name: move.version for move in orphans})):
            return session.snapshot() | overriding(session, state, held)
    return _declaring(session, {move.name: move.version for move in orphans})


def _alias(move: Move) -> str:
    """Yarn 1 files a download under its alias, so each package needs its own."""
    return "greenbump-pin-" + move.name.removeprefix("@").replace("/", "__")


def _declaring(session: Session, requirements: Mapping[str, str]) -> dict[str, bytes]:
    if not requirements:
        return {}
    return {
        session.manifest: entries.added(
            session.space.tree, session.manifest, ("devDependencies",), requirements
        )
    }


def _without(lock: dict[str, Any], moves: Sequence[Move]) -> dict[str, Any]:
    """npm 6 looks again only at what its lockfile lacks."""
    rows = table(lock, "dependencies")
    for name, row in list(rows.items()):
        if any(not move.direct and move.is_stray(Entry(name, row.get("version", ""))) for move in moves):
            del rows[name]
        else:
            _without(row, moves)
    return lock


def _rebound(text: str, state: Reader, moves: Sequence[Move]) -> str:
    """Yarn locks each range apart, so those that admit a target are pointed at Yarn's entry for it."""
    berry = state.layout.manager == "yarn-berry"
    bodies = {
        specs.split(each)[0]: match[2]
        for match in YARN_ENTRY.finditer(text)
        for each in yarn.descriptors(match[1])
    }
    locked = yarn.read("yarn.lock", text).entries
    bound: dict[str, str] = {}
    for move in moves:
        places = {(each.file, each.where) for each in move.declarations}
        ranges = [
            f"{each.key}@{'npm:' * (berry and not each.spec.prefix)}{each.value}"
            for each in state.declarations
            if each.spec.name == move.name and each.role != "peer" and (each.file, each.where) in places
        ]
        ranges += [
            each
            for found, entry in locked.items()
            if move.is_stray(entry)
            for each in yarn.descriptors(found)
        ]
        bound |= {each: bodies[_alias(move)] for each in ranges if _admits(each, move.version)}

    def written(descriptors: list[str], body: str) -> str:
        return "\n".join(f"{json.dumps(each)}:{body}" for each in descriptors)

    def remaining(match: re.Match[str]) -> str:
        descriptors = yarn.descriptors(match[1])
        left = [each for each in descriptors if each not in bound]
        return match[0] if left == descriptors else written(left, match[2])

    return "\n".join(
        [YARN_ENTRY.sub(remaining, text), *(written([each], body) for each, body in bound.items())]
    )


def _admits(descriptor: str, version: str) -> bool:
    spec = specs.parse(*specs.split(descriptor))
    return not spec.unmanaged and versions.admits(spec.range, version)
