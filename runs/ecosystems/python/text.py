"""A manifest's text, with the way from a TOML value back to its place."""

import re
import tomllib
from bisect import bisect_left
from functools import cached_property
from typing import Any

from runs.ecosystems.encoded import NOT_TEXT, Encoded

MAX_NESTING = 100
TOO_DEEP = f"The file is nested more than {MAX_NESTING} levels deep. Flatten or exclude it."
TOML_TOKEN = re.compile(
    r'''#.*|"""(?>(?:[^"\\]++|\\[\s\S]|"(?!""))*)"{3,5}|\'\'\'[\s\S]*?'{3,5}'''
    r"""|"(?>(?:[^"\\\n]++|\\.)*)"|'[^'\n]*+\'"""
)
TOML_KEY_END = re.compile(r"[ \t]*[=.]")
PLACE = "\ue000"


class Broken(Exception):
    def __init__(self, message: str, line: int = 0):
        super().__init__(message)
        self.line = line


class Placed(str):
    """A string that knows where its content starts in the file."""

    start = -1


def placed(value: str, start: int) -> Placed:
    string = Placed(value)
    string.start = start
    return string


class Source(Encoded):
    def __init__(self, file: str, data: bytes):
        try:
            super().__init__(data)
        except UnicodeDecodeError:
            raise Broken(NOT_TEXT) from None
        self.file = file
        # As long as the exact text, so that an offset holds in both.
        self.text = re.sub("[\udc80-\udcff]", "\ufffd", re.sub(r"\r(?!\n)", "\n", self.exact))

    def line(self, offset: int) -> int:
        return bisect_left(self._line_ends, offset) + 1

    @cached_property
    def _line_ends(self) -> list[int]:
        return [end.start() for end in re.finditer("\n", self.text)]

    def toml(self) -> dict[str, Any]:
        """The document, with each string value `Placed`: its offset rides through the parser inside it."""
        parse_toml(self.text)
        return dict(_unmarked(parse_toml(TOML_TOKEN.sub(self._marked, self.text)), 0))

    def _marked(self, token: re.Match[str]) -> str:
        before = self.text[max(0, token.start() - 8) : token.start()].rstrip(" \t")
        if token[0][0] == "#" or TOML_KEY_END.match(self.text, token.end()) or before.endswith("."):
            return token[0]
        quotes = 3 if token[0][:3] in ('"""', "'''") else 1
        dropped = re.match(r"(\r?\n)?", token[0][quotes : quotes + 2])  # TOML skips a first line end.
        start = token.start() + quotes + (dropped.end() if dropped else 0)
        return f"{token[0][:-quotes]}{PLACE}{start}{token[0][-quotes:]}"


def parse_toml(text: str) -> dict[str, Any]:
    if re.search(rf"(?m)^[ \t\[]*+(?:[\w\"' \t-]++\.){{{MAX_NESTING}}}", text):  # These take quadratic time.
        raise Broken(TOO_DEEP)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise Broken(TOO_DEEP) from None
    except ValueError as error:
        cause, _, place = str(error).partition(" (at ")
        line = int(found[1]) if (found := re.match(r"line (\d+)", place)) else text.rstrip().count("\n") + 1
        raise Broken(f"This is not valid TOML: {cause}. Correct the line.", line) from None


def _unmarked(value: Any, depth: int) -> Any:
    if depth > MAX_NESTING:
        raise Broken(TOO_DEEP)
    if isinstance(value, dict):
        return {key.partition(PLACE)[0]: _unmarked(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_unmarked(item, depth + 1) for item in value]
    if isinstance(value, str) and PLACE in value:
        content, _, start = value.rpartition(PLACE)
        return placed(content, int(start))
    return value


def table(data: Any, *keys: str) -> dict[str, Any]:
    """The table at a path, empty where there is none."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def tables(value: Any) -> list[dict[str, Any]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def strings(value: Any) -> list[str]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def string(data: dict[str, Any], key: str) -> str:
    value = data.get(key)
    return value if isinstance(value, str) else ""
