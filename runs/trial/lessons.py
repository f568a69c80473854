"""Keeps those of the agent's API mappings that are made of the library's own words."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal

from runs import files
from runs.errors import UserError
from runs.trial.desk import Desk

# A dotted name, at most with the names of its keywords. No literal, sentence or expression fits.
NAME = re.compile(r"@?[\w$./-]{1,120}(?:\((?:\w+=?(?:\.\.\.)?,? ?){0,6}\))?")
SOURCES = (".py", ".pyi", ".js", ".cjs", ".mjs", ".ts")
MOST_FILES = 5000


def library_mappings(desk: Desk, mappings: Sequence[tuple[str, str]]) -> tuple[tuple[str, str, str], ...]:
    """Each with its package. They go to other repositories' prompts, so no word may be this one's own."""
    plain = [pair for pair in mappings if all(NAME.fullmatch(side) for side in pair)]
    found = []
    for update in desk.draft.updates if plain else ():
        words = {word for side in ("old", "new") for word in _words(desk, update.name, side)}
        words |= set(re.findall(r"\w+", update.name))
        found += [(update.name, *pair) for pair in plain if set(re.findall(r"\w+", " ".join(pair))) <= words]
    return tuple(found)


def _words(desk: Desk, package: str, side: Literal["old", "new"]) -> Iterator[str]:
    try:
        root, names = desk.library(package, side)
    except UserError:
        return
    paths = (
        path for name in names for path in (root / name, *(root / name).rglob("*")) if path.suffix in SOURCES
    )
    for path in islice(paths, MOST_FILES):
        name = str(path.relative_to(root))
        yield from set(re.findall(r"\w+", f"{name} {files.read_text(root, name)}"))
