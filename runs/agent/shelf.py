"""Listing, reading and searching the project, or one version of a library."""

import os
import posixpath
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import re2  # type: ignore[import-untyped]

from runs import files
from runs.agent.text import narrow, take
from runs.errors import UserError
from runs.redact import Redactor

SKIPPED = {".git", "node_modules", "__pycache__"}
LARGEST_FILE = 4 * 1024 * 1024
READ_TOKENS, LIST_TOKENS = 12_000, 3_000
SEARCH_SECONDS = 10


@dataclass(frozen=True)
class Shelf:
    root: Path
    redact: Redactor
    names: Sequence[str] = (".",)  # What may be seen under the root.

    def data(self, path: str) -> bytes:
        name = self._visible(path)
        try:
            data = files.read_bytes(self.root, name, LARGEST_FILE)
        except (FileNotFoundError, NotADirectoryError):
            raise UserError(f"There is no file {path}. Use list_files to see what there is.") from None
        if b"\0" in data:
            raise UserError(f"{path} is not UTF-8 text, so it cannot be read or edited.")
        return data

    def lines(self, path: str) -> list[str]:
        text = self.redact(self.data(path).decode("utf-8-sig", "replace"))
        return text.replace("\r\n", "\n").removesuffix("\n").split("\n")

    def read(self, path: str, start: int, end: int | None) -> str:
        lines = self.lines(path)
        last = min(end or len(lines), len(lines))
        if start > last:
            raise UserError(f"That range is empty. {path} has {len(lines)} lines.")
        shown = take(numbered(lines, range(start, last + 1), width=2_000), READ_TOKENS)
        stop = start + len(shown) - 1
        return "\n".join(shown + ([f"[The file goes on to line {len(lines)}.]"] if stop < len(lines) else []))

    def listing(self, path: str) -> str:
        names = sorted(self.walk(path), key=lambda name: name.count("/"))
        shown = sorted(take(names, LIST_TOKENS))
        more = len(names) - len(shown)
        return "\n".join(shown + ([f"[{more} more, deeper down. List a folder.]"] if more else []))

    def search(self, pattern: str, path: str, context: int) -> str:
        options = re2.Options()
        options.log_errors = False
        try:
            expression = re2.compile(f"(?m){pattern}", options)  # RE2 never backtracks, so it cannot hang.
        except re2.error as error:
            raise UserError(f"That is not an RE2 pattern: {error}. Escape literal punctuation.") from None
        deadline = time.monotonic() + SEARCH_SECONDS
        found: list[str] = []
        shown: list[str] = []
        for name, lines in self.texts(self.walk(path)):
            if expression.search("\n".join(lines)):
                hits = [number for number, line in enumerate(lines, 1) if expression.search(line)]
                found += [name, *numbered(lines, around(hits, context, len(lines)))] if hits else []
                shown = take(found, LIST_TOKENS)
            if len(shown) < len(found) or time.monotonic() > deadline:
                return "\n".join([*shown, "[Stopped early. Narrow the pattern or the path.]"])
        return "\n".join(found) or "No matches."

    def texts(self, names: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
        """The lines of those that are readable text."""
        for name in names:
            try:
                yield name, self.lines(name)
            except (UserError, OSError):
                continue

    def walk(self, path: str) -> Iterator[str]:
        path = posixpath.normpath(path)
        tops = [name for name in self.names if _under(name, path)] or [self._visible(path)]
        found = [(top, real) for top in sorted(tops) if (real := files.inside(self.root, top)).exists()]
        if not found:
            raise UserError(f"There is nothing at {path}. List the folder above it.")
        for top, real in found:
            if real.is_file():
                yield top
            for folder, folders, names in os.walk(real):
                folders[:] = sorted(set(folders) - SKIPPED)
                place = Path(top, Path(folder).relative_to(real))
                yield from ((place / name).as_posix() for name in sorted(set(names) - SKIPPED))

    def _visible(self, path: str) -> str:
        name = posixpath.normpath(path)
        if ".git" in files.inside(self.root, name).relative_to(self.root.resolve()).parts:
            raise UserError("The git directory is not part of the project.")
        if not any(_under(name, top) for top in self.names):
            raise UserError(
                f"{path} is not in this package. Its paths start with {', '.join(self.names[:8])}."
            )
        return name


def _under(name: str, folder: str) -> bool:
    return folder in (".", name) or name.startswith(f"{folder}/")


def around(numbers: Iterable[int], context: int, length: int) -> list[int]:
    """These line numbers and their neighbours, in order."""
    wanted: list[int] = []
    for number in sorted(numbers):
        start = max(number - context, wanted[-1] + 1 if wanted else 1)
        wanted += range(start, min(number + context, length) + 1)
    return wanted


def numbered(lines: Sequence[str], numbers: Iterable[int], width: int = 300) -> Iterator[str]:
    return (f"{number}\t{narrow(lines[number - 1], width)}" for number in numbers)
