"""Reads the settings files that several tools share, so that they can be compared by key."""

import configparser
import json
import tomllib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

SHARED = ("pyproject.toml", "package.json", "setup.cfg")


def changed_keys(path: str, old: bytes | None, new: bytes | None, patterns: Iterable[str]) -> list[str]:
    """The patterns under which something differs. A file that no longer parses differs everywhere."""
    before, after = _flat(_parse(path, old)), _flat(_parse(path, new))
    differing = [key for key in before | after if before.get(key) != after.get(key)]
    return [
        one
        for one in patterns
        if any(fnmatchcase(key, one) or fnmatchcase(key, f"{one}.*") for key in differing)
    ]


def _parse(path: str, content: bytes | None) -> Any:
    text = (content or b"").decode("utf-8-sig", "replace")
    try:
        if path.endswith(".toml"):
            return tomllib.loads(text)
        if path.endswith(".json"):
            return json.loads(text)
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(text)
        return {name: dict(section) for name, section in parser.items()}
    except (ValueError, RecursionError, configparser.Error):
        return {}


def _flat(value: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    waiting = [("", value)]
    while waiting:
        key, item = waiting.pop()
        if isinstance(item, dict) and item:
            waiting += [(f"{key}.{name}" if key else name, inner) for name, inner in item.items()]
        else:
            found[key] = item
    return found
