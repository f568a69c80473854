"""What the host asks for, and the pipe that answers. A record that was sent cannot be taken back."""

from __future__ import annotations

import itertools
import marshal
import os
from _json import encode_basestring_ascii

FOLDER = os.path.dirname(os.path.dirname(__file__))
CHUNK = 4000  # A pipe keeps writes of up to 4,096 bytes in one piece.

with open(FOLDER + "/request.marshal", "rb") as file:
    REQUEST = marshal.load(file)
TREE: str = REQUEST["tree"] + "/"

_system = (os.open, os.write, os.close, os.getpid)  # Out of reach of tests that mock or fake these.
_serial = itertools.count()
_said: set[tuple[str, ...]] = set()


def unique() -> str:
    return f"{_system[3]()}.{next(_serial)}"


def send(*fields: str) -> None:
    open_file, write, close, _ = _system
    text, name = "[" + ",".join(map(encode_basestring_ascii, fields)) + "]", unique()
    try:
        pipe = open_file(FOLDER + "/results", os.O_WRONLY)
    except OSError:  # A test may use up every descriptor on purpose. What is lost proves nothing.
        return
    for start in range(0, len(text), CHUNK):
        more = "+" if start + CHUNK < len(text) else "."
        write(pipe, f"{name} {more}{text[start : start + CHUNK]}\n".encode())
    close(pipe)


def send_once(*fields: str) -> None:
    if fields not in _said:
        _said.add(fields)
        send(*fields)


def in_repository(path: str) -> str | None:
    """The path from the top of the repository, for a file that lies in it."""
    if not path.startswith("/"):
        if path.startswith("<"):
            return None
        path = f"{_started_in}/{path}"
    if "/." in path:
        path = os.path.normpath(path)
    return path[len(TREE) :] if path.startswith(TREE) and "/site-packages/" not in path else None


_started_in = os.getcwd()
