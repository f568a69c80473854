"""Adds entries to a manifest, which an edit of a version never has to."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from runs.ecosystems.javascript import documents
from runs.ecosystems.javascript.documents import Keys, Place, table


def added(root: Path, file: str, keys: Keys, entries: Mapping[str, Any]) -> bytes:
    """package.json with these entries in the object under `keys`. Only that object is written anew."""
    document, text = documents.load(root, file), documents.read_text(root, file)
    newline = "\r\n" if "\r\n" in text else "\n"
    indent = match[1] if (match := re.search(r'\n([ \t]+)"', text)) else "  "

    def spelt(value: Any, depth: int) -> str:
        return json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", newline + indent * depth)

    if keys in document.places:
        old = table(document.data, *keys)
        merged = old | {key: _merged(old.get(key), value) for key, value in entries.items()}
        ordered = dict(sorted(merged.items())) if list(old) == sorted(old) else merged
        return documents.replaced(root, file, {document.places[keys]: spelt(ordered, len(keys))})
    if keys[:-1] not in document.places:
        return added(root, file, keys[:-1], {keys[-1]: entries})
    end = len(text[: document.places[keys[:-1]].end - 1].rstrip())
    comma = "," if table(document.data, *keys[:-1]) else ""
    member = f"{comma}{newline}{indent * len(keys)}{json.dumps(keys[-1])}: {spelt(entries, len(keys))}"
    return documents.replaced(root, file, {Place(end, end, 0): member})


def added_to_yaml(text: str, section: str, entries: Mapping[str, str]) -> bytes:
    newline = "\r\n" if "\r\n" in text else "\n"
    if not re.search(rf"^{section}:", text, re.M):
        text = f"{text.rstrip()}{newline}{section}:{newline}".lstrip()
    heading = re.search(
        rf"^{section}:.*\n(?=(?:\s*#.*\n)*\s*?([ \t]+)\S|)", re.sub(r"(?<!\n)\Z", "\n", text), re.M
    )
    assert heading
    lines = "".join(
        f"{heading[1] or '  '}{json.dumps(key)}: {value}{newline}" for key, value in entries.items()
    )
    return (text[: heading.end()] + lines + text[heading.end() :]).encode("utf-8", "surrogateescape")


def _merged(old: Any, new: Any) -> Any:
    """In npm's overrides, "." holds a package's own version once it has overrides below it."""
    if old is None or not isinstance(new, dict):
        return new
    return (old if isinstance(old, dict) else {".": old}) | new
