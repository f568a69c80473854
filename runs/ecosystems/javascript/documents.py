"""JSON and YAML files, read with the place of each value so that one can be replaced alone."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from runs import files
from runs.ecosystems.encoded import NOT_TEXT, Encoded
from runs.ecosystems.values import Problem
from runs.errors import UserError

MAX_DEPTH = 200
TOO_DEEP = f"It is nested more than {MAX_DEPTH} levels deep. Flatten it or exclude it."
JSON_TOKEN = re.compile(r'("(?>(?:[^"\\]++|\\.)*)")(\s*:)?|[{}\[\]]')

Keys = tuple[str, ...]


class Broken(UserError):
    def __init__(self, file: str, line: int, message: str):
        super().__init__(f"{file}:{line}: {message}")
        self.problem = Problem(file, line, message)


class Place(NamedTuple):
    start: int
    end: int
    line: int
    alias: "Place | None" = None  # Where YAML borrows this value with "*name".


@dataclass(frozen=True)
class Document:
    file: str
    data: dict[str, Any] = field(default_factory=dict)
    places: dict[Keys, Place] = field(default_factory=dict)


def table(value: Any, *keys: str) -> dict[str, Any]:
    """The mapping under these keys. Anything else there reads as empty."""
    for name in keys:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def string(value: Any, *keys: str) -> str:
    found = table(value, *keys[:-1]).get(keys[-1])
    return found if isinstance(found, str) else ""


def read_text(root: Path, file: str) -> str:
    try:
        return Encoded(files.read_bytes(root, file)).exact
    except UnicodeDecodeError as error:
        raise Broken(file, 0, NOT_TEXT) from error
    except OSError as error:
        raise Broken(file, 0, f"It cannot be read: {error.strerror}.") from error
    except files.UnsafeFile as error:
        raise Broken(file, 0, str(error)) from error


def load(root: Path, file: str) -> Document:
    text = read_text(root, file)
    if file.endswith(".json"):
        return Document(file, parse_json(file, text), _json_places(file, text))
    places: dict[Keys, Place] = {}
    return Document(file, parse_yaml(file, text, places)[-1], places)


def replaced(root: Path, file: str, values: Mapping[Place, str]) -> bytes:
    """The file's bytes with these strings replaced."""
    changes = ((place.start, place.end, value) for place, value in values.items())
    return Encoded(files.read_bytes(root, file)).changed(changes)


def parse_json(file: str, text: str) -> dict[str, Any]:
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise Broken(file, error.lineno, f"It is not valid JSON: {error.msg}. Correct that line.") from error
    except RecursionError as error:
        raise Broken(file, 1, TOO_DEEP) from error
    except ValueError as error:
        raise Broken(file, 1, "It holds a number too long to read. Correct it.") from error
    if not isinstance(data, dict):
        raise Broken(file, 1, "It should hold a JSON object. Correct it or exclude it.")
    return data


def _json_places(file: str, text: str) -> dict[Keys, Place]:
    places: dict[Keys, Place] = {}
    keys: list[str] = []
    opened: list[int] = []
    line, counted = 1, 0
    for token in JSON_TOKEN.finditer(text):
        line += text.count("\n", counted, token.start())
        counted = token.start()
        if token[2]:
            keys[-1] = json.loads(token[1]) if "\\" in token[1] else token[1][1:-1]
        elif token[1]:
            places[tuple(keys)] = Place(token.start() + 1, token.end() - 1, line)
        elif token[0] in "}]":
            keys.pop()
            places[tuple(keys)] = Place(opened.pop(), token.end(), line)
        elif len(keys) < MAX_DEPTH:
            opened.append(token.start())
            keys.append("")
        else:
            raise Broken(file, line, TOO_DEEP)
    return places


def parse_yaml(file: str, text: str, places: dict[Keys, Place] | None = None) -> list[dict[str, Any]]:
    """Each document of the file, at least one. Every scalar stays a string, so 1.10 is not 1.1."""
    # Most projects need no YAML, and it is slow to import.
    from runs.ecosystems.javascript import yaml_events

    return yaml_events.build(file, text, places) or [{}]
