"""A manifest's text, with the way back to its exact bytes."""

import codecs
from collections.abc import Iterable

Change = tuple[int, int, str]  # Start, end and new text.

NOT_TEXT = "The file is cut off or not text. Save it as UTF-8."
MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"": "utf-8",
}


class Encoded:
    def __init__(self, data: bytes):
        """Raises UnicodeDecodeError."""
        self._mark = next(mark for mark in MARKS if data.startswith(mark))
        self._codec = (MARKS[self._mark], "surrogateescape")
        self.exact = data[len(self._mark) :].decode(*self._codec)

    def changed(self, changes: Iterable[Change]) -> bytes:
        return self._mark + applied(self.exact, sorted(changes)).encode(*self._codec)


def applied(text: str, changes: Iterable[Change]) -> str:
    """The changes must be in the order of the text."""
    pieces, done = [], 0
    for start, end, new in changes:
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])
