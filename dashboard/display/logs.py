"""A run's log in pieces small enough to show at once."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from html import escape

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe

from dashboard.display import ansi
from runs.models import Event, Run

PIECE = 1_000
MAX_MATCHES = 500
_PREFIXES = {"step": "== ", "command": "$ "}


@dataclass(frozen=True)
class Piece:
    html: SafeString
    earlier: str = ""  # Where the piece before it ends, as "event.line".
    matches: int = 0


@dataclass(frozen=True)
class Step:
    pk: int
    name: str
    started: datetime
    seconds: float
    running: bool


def events_of(run: int) -> QuerySet[Event]:
    return Event.objects.filter(run=run).exclude(kind=Event.Kind.TURN).order_by("pk")


def steps_of(run: Run) -> list[Step]:
    rows = list(events_of(run.pk).filter(kind=Event.Kind.STEP).values_list("pk", "text", "at"))
    ends = [*(at for _, _, at in rows[1:]), run.finished_at or timezone.now()]
    return [
        Step(pk, name, at, (end - at).total_seconds(), run.state in Run.ACTIVE and pk == rows[-1][0])
        for (pk, name, at), end in zip(rows, ends, strict=False)
    ]


def to_html(rows: Iterable[tuple[str, list[str]]]) -> SafeString:
    return mark_safe("".join(_line(kind, html) for kind, lines in rows for html in ansi.to_html(lines)))


def _line(kind: str, html: str) -> str:
    return f'<div class="log-{escape(kind)}">{html}</div>'


def tail(events: QuerySet[Event], before: str = "") -> Piece:
    """The last lines, or the last before a place that an earlier piece named."""
    place = re.fullmatch(r"(\d{1,18})\.(\d{1,9})", before)
    if place:
        events = events.filter(pk__lte=place[1])
    rows: list[tuple[str, list[str]]] = []
    room = PIECE
    for pk, kind, text in _rows(events.reverse()):
        lines = ansi.lines_of(text)[: int(place[2]) if place and pk == int(place[1]) else None]
        start = max(len(lines) - room, 0)
        rows.append((kind, lines[start:]))
        room -= len(lines) - start
        if start:
            return Piece(to_html(reversed(rows)), f"{pk}.{start}")
    return Piece(to_html(reversed(rows)))


def find(events: QuerySet[Event], words: str) -> Piece:
    """The lines that hold the words, each under its step."""
    pattern = re.compile(f"({re.escape(words)})", re.IGNORECASE)
    found: list[str] = []
    heading, matches = "", 0
    for _, kind, text in _rows(events):
        text = ansi.plain(text)
        if kind == Event.Kind.STEP:
            heading = _line(kind, escape(text))
        elif pattern.search(text):
            for line in filter(pattern.search, ansi.lines_of(text)):
                found.append(heading + _line(kind, _marked(pattern, line[: ansi.MAX_LINE])))
                heading, matches = "", matches + 1
                if matches == MAX_MATCHES:
                    return Piece(mark_safe("".join(found)), matches=matches)
    return Piece(mark_safe("".join(found)), matches=matches)


def _marked(pattern: re.Pattern[str], line: str) -> str:
    parts = enumerate(map(escape, pattern.split(line)))
    return "".join(f"<mark>{part}</mark>" if index % 2 else part for index, part in parts)


def as_text(events: QuerySet[Event]) -> str:
    return "".join(
        _PREFIXES.get(kind, "") + ansi.plain(text).removesuffix("\n") + "\n"
        for _, kind, text in _rows(events)
    )


def _rows(events: QuerySet[Event]) -> Iterator[tuple[int, str, str]]:
    return events.values_list("pk", "kind", "text").iterator(chunk_size=200)
