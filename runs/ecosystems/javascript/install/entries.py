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


def added_to_yaml(data: bytes, section: str, entries: Mapping[str, str]) -> bytes:
    """The entries go first in a top-level block, indented as the others there are."""
    text = data.decode("utf-8", "surrogateescape")
    newline = "\r\n" if "\r\n" in text else "\n"
    text += newline * bool(text and not text.endswith("\n"))
    heading = re.search(rf"^\ufeff?{section}:.*\n", text, re.M)
    head = text[: heading.end()] if heading else f"{text}{section}:{newline}"
    tail = text[heading.end() :] if heading else ""
    indent = re.search(r"^([ \t]*)[^\s#]", tail, re.M)
    start = (indent and indent[1]) or "  "
    lines = "".join(f"{start}{json.dumps(key)}: {value}{newline}" for key, value in entries.items())
    return (head + lines + tail).encode("utf-8", "surrogateescape")


def _merged(old: Any, new: Any) -> Any:
    """In npm's overrides, "." holds a package's own version once it has overrides below it."""
    if old is None or not isinstance(new, dict):
        return new
    return (old if isinstance(old, dict) else {".": old}) | new
