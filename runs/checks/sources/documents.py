"""Configuration files as loose data. One that is missing, huge or malformed says nothing."""

import configparser
import json
import posixpath
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from runs import files

MAX_BYTES = 512 * 1024
MAX_ITEMS = 500  # Of one list. YAML's aliases can describe a list of any length in a few lines.


@dataclass(frozen=True)
class Folder:
    root: Path
    name: str = "."

    def path(self, file: str) -> str:
        return posixpath.normpath(f"{self.name}/{file}")

    def text(self, file: str) -> str:
        return files.read_text(self.root, self.path(file), MAX_BYTES).replace("\r\n", "\n")

    def find(self, *patterns: str) -> list[str]:
        try:
            top = files.inside(self.root, self.name)
        except files.UnsafeFile:
            return []
        found = [str(path.relative_to(top)) for pattern in patterns for path in sorted(top.glob(pattern))]
        return [name for name in found if "node_modules/" not in name and "site-packages/" not in name]

    def data(self, file: str) -> dict[str, Any]:
        text = self.text(file)
        try:
            if file.endswith((".yml", ".yaml")):
                return table(yaml.load(text, yaml.BaseLoader))  # Scalars stay text: 3.10 is not 3.1.
            if file.endswith(".json"):
                return table(json.loads(text))
            return tomllib.loads(text) if file.endswith((".toml", "Pipfile")) else ini(text)
        except (ValueError, RecursionError, yaml.YAMLError):
            return {}


def ini(text: str) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return {}
    return {name: dict(parser[name]) for name in parser.sections()}


def table(value: Any, *keys: str) -> dict[str, Any]:
    """The mapping under `keys`, with YAML's merge keys applied. Anything else is an empty one."""
    for key in keys:
        value = table(value).get(key)
    if not isinstance(value, dict):
        return {}
    merged = {
        key: item for base in items(value.get("<<")) if isinstance(base, dict) for key, item in base.items()
    }
    return {key: item for key, item in (merged | value).items() if key != "<<"}


def items(value: Any) -> list[Any]:
    return value[:MAX_ITEMS] if isinstance(value, list) else [] if value is None else [value]


def texts(value: Any) -> list[str]:
    return [text for item in items(value) for text in items(item) if isinstance(text, str)][:MAX_ITEMS]


def first_text(*values: Any) -> str:
    return next((text for value in values for text in texts(value)), "")


def variables(value: Any) -> dict[str, str]:
    return {name: text for name, text in table(value).items() if isinstance(text, str)}
