"""Gives Yarn an exact version for a range. Yarn makes the entry, under an alias, and writes the result."""

import json
import re
from collections.abc import Sequence

from runs.ecosystems.javascript import specs, versions
from runs.ecosystems.javascript.install.moves import Move
from runs.ecosystems.javascript.locks import yarn
from runs.ecosystems.javascript.reading import Reader

# An entry of yarn.lock: its heading, which YAML sets apart with "? " when it is long, and its body.
YARN_ENTRY = re.compile(r"^(?:\? )?([^\s#:].*?)\n?:(\n(?:  .*\n)+| .*\n(?:  .*\n)+)", re.M)


def alias(move: Move) -> str:
    """Yarn 1 files a download under its alias, so each package needs its own."""
    return "greenbump-pin-" + move.name.removeprefix("@").replace("/", "__")


def rebound(text: str, state: Reader, moves: Sequence[Move]) -> str:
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
        bound |= {each: bodies[alias(move)] for each in ranges if _admits(each, move.version)}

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
