"""Builds YAML documents from the parser's events, which bounds their depth and expands no alias."""

from dataclasses import dataclass
from typing import Any

import yaml

from runs.ecosystems.javascript.documents import MAX_DEPTH, TOO_DEEP, Broken, Keys, Place, table


@dataclass(slots=True)
class Open:
    """A collection that is being filled, and the key that awaits its value."""

    items: Any
    key: str | None = None

    def add(self, value: Any) -> None:
        if isinstance(self.items, list):
            self.items.append(value)
        elif self.key is None:
            self.key = value if isinstance(value, str) else ""
        else:
            self.items[self.key], self.key = value, None


def build(file: str, text: str, places: dict[Keys, Place] | None) -> list[dict[str, Any]]:
    try:
        return [table(document) for document in _documents(file, text, places)]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Broken(file, line, f"It is not valid YAML: {error.problem}. Correct that line.") from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise Broken(file, 1, "It is not UTF-8 text. Save it as UTF-8.") from error


def _documents(file: str, text: str, places: dict[Keys, Place] | None) -> list[Any]:
    documents: list[Any] = []
    stack = [Open(documents)]
    anchors: dict[str | None, tuple[Any, Any]] = {}
    for event in yaml.parse(text, yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            done = stack.pop()
            stack[-1].add(done.items)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(stack) > MAX_DEPTH:
                raise Broken(file, _line(event), TOO_DEEP)
            stack.append(Open({} if isinstance(event, yaml.MappingStartEvent) else []))
            anchors[event.anchor] = stack[-1].items, None
        elif isinstance(event, yaml.NodeEvent):
            if isinstance(event, yaml.ScalarEvent):
                anchors[event.anchor] = event.value, event
            value, scalar = anchors.get(event.anchor, ("", None))
            if places is not None and scalar and stack[-1].key is not None:
                alias = None if scalar is event else Place(*_span(event), _line(event))
                keys = tuple(level.key or "" for level in stack[1:])
                places[keys] = _place(text, scalar)._replace(alias=alias)
            stack[-1].add(value)
    return documents


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _span(event: Any) -> tuple[int, int]:
    return event.start_mark.index, event.end_mark.index


def _place(text: str, scalar: Any) -> Place:
    """Leaves out the anchor and the quotes."""
    start, end = _span(scalar)
    found = text.rfind(scalar.value, start, end)
    if found < 0:  # It is written with escapes.
        return Place(text.find(scalar.style or "", start) + 1, end - 1, _line(scalar))
    return Place(found, found + len(scalar.value), _line(scalar))
