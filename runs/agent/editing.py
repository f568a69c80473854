"""Changes to a file's bytes that leave its line ends, its byte order mark and all other bytes alone."""

import codecs
import re

from runs.agent.shelf import around, numbered
from runs.errors import UserError


def replaced(data: bytes, old: str, new: str, everywhere: bool = False) -> bytes:
    wanted = re.compile(b"\r?\n".join(re.escape(line.encode()) for line in re.split("\r?\n", old)))
    starts = [match.start() for match in wanted.finditer(data)]
    if not starts:
        raise UserError(f"`old` is not in the file.{_nearest(data, old)}")
    if len(starts) > 1 and not everywhere:
        lines = ", ".join(str(data.count(b"\n", 0, start) + 1) for start in starts[:10])
        raise UserError(f"`old` is there {len(starts)} times (lines {lines}). Lengthen it, or set `all`.")
    replacement = _in_style(data, new)
    return wanted.sub(lambda _: replacement, data)


def rewritten(data: bytes, content: str) -> bytes:
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    return mark + _in_style(data, content.removeprefix("\ufeff"))


def _in_style(data: bytes, text: str) -> bytes:
    if not text.isascii() and data.decode(errors="replace").encode() != data:
        raise UserError("This file is not UTF-8, so only ASCII can be added to it. Use escapes.")
    ending = "\r\n" if data.count(b"\r\n") * 2 > data.count(b"\n") else "\n"
    return re.sub("\r?\n", ending, text).encode()


def _nearest(data: bytes, old: str) -> str:
    """Shows the likely place, which saves the model a turn of reading."""
    lines = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").split("\n")
    sought = sorted(filter(None, map(str.strip, old.split("\n"))), key=len, reverse=True)[:5]
    hit = next((number for text in sought for number, line in enumerate(lines, 1) if text in line), None)
    if hit is None:
        return " Read the file again."
    nearby = around([hit], min(old.count("\n") + 2, 15), len(lines))
    return "\n".join([" The nearest text is:", *numbered(lines, nearby, width=len(data))])
