"""The globs by which a workspace names its members."""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

Glob = tuple[bool, list[str]]  # Whether it excludes, and its steps.


def matching(base: str, patterns: Sequence[object], folders: Iterable[str]) -> list[str]:
    """Those of the folders below `base` that the patterns take in."""
    globs, prefix = _parsed(patterns), "" if base == "." else f"{base}/"

    def taken(folder: str) -> bool:
        parts = folder.removeprefix(prefix).split("/")
        return {negated for negated, glob in globs if _matches(glob, parts)} == {False}

    return [folder for folder in folders if folder.startswith(prefix) and taken(folder)] if globs else []


def on_disk(root: Path, base: str, patterns: Sequence[object]) -> list[str]:
    """The same, of all folders. No link is followed, and "**" goes one level down, so nothing is walked."""
    found: set[str] = set()
    for glob in (glob for negated, glob in _parsed(patterns) if not negated):
        folders = [base]
        for step in glob:
            folders = [child for folder in folders for child in _children(root, folder, step)]
        found.update(folders)
    return matching(base, patterns, sorted(found))


def _children(root: Path, folder: str, step: str) -> list[str]:
    try:
        names = [entry.name for entry in os.scandir(root / folder) if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
    wanted = (name for name in names if name != "node_modules" and fnmatchcase(name, step))
    return [posixpath.normpath(f"{folder}/{name}") for name in wanted]


def _parsed(patterns: Sequence[object]) -> list[Glob]:
    return [
        (text.startswith("!"), posixpath.normpath(glob).removesuffix("/package.json").split("/"))
        for text in patterns
        if isinstance(text, str)
        for glob in _expanded(text.removeprefix("!"))
    ]


def _expanded(glob: str) -> list[str]:
    braces = re.search(r"\{([^{}]*)\}", glob)
    return [glob.replace(braces[0], choice, 1) for choice in braces[1].split(",")] if braces else [glob]


def _matches(glob: list[str], parts: list[str]) -> bool:
    reached = {0}  # How many parts the glob so far can have used up.
    for step in glob:
        if step == "**":
            reached = set(range(min(reached, default=len(parts) + 1), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], step)}
    return len(parts) in reached
