"""Gathers the release notes of an upgrade, and puts first those that concern the repository."""

import os
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runs.ecosystems.installing import Installed
from runs.impact.cache import entry, load, store
from runs.impact.notes.changelog import Span, read_changelog
from runs.impact.notes.forges import Repository, fetch, repository
from runs.impact.notes.shipped import shipped
from runs.impact.values import INSTANCE, Note, Use

MAX_NOTES = 300
RETRY_SECONDS = 6 * 3600  # Notes are often written after the release.
# A plain word counts as a name only where it is written as code.
NAME = re.compile(r"`([^`]{1,200})`|\b(\w+(?:\.\w+)+|\w+(?=\()|\w+_\w+|\w*[a-z][A-Z]\w*)")
LOSS = re.compile(r"(?i)\b(deprecat|renam|no longer\b|(is|are|was|were|been) removed|removed? `)")
MAJOR = re.compile(r"\d+(\.0)+(?![.\d])")


def release_notes(
    ecosystem: str,
    old: Installed,
    new: Installed,
    uses: Sequence[Use],
    cache: Path,
    addresses: Sequence[str],
    private: bool,
) -> tuple[tuple[Note, ...], list[str]]:
    """The entries, and a sentence for whatever is missing."""
    span = Span(new.name, old.version, new.version)
    texts, stated = shipped(ecosystem, new)
    source = None if private else repository([*addresses, *stated])
    home = f"https://{source.host}/{source.repo}" if source else ""
    own = [note for text in texts for note in read_changelog(text, span, home)]
    fetched: list[Note] = []
    gaps: list[str] = []
    if source and os.environ.get("GREENBUMP_CHANGELOGS", "").lower() != "off":
        fetched, gaps = _fetched(source, span, cache)
    unique: dict[str, Note] = {}
    for note in (*fetched, *own):  # The same entry is often in both, and only the first has its own link.
        unique.setdefault(re.sub(r"\W", "", note.text).lower()[:80], note)
    if not (unique or gaps):
        gaps = [f"No release notes were found for {new.name} {old.version} to {new.version}."]
    if len(unique) > MAX_NOTES:
        gaps.append(f"Only the {MAX_NOTES} most relevant of {len(unique)} release notes are kept.")
    return _ranked(list(unique.values()), uses)[:MAX_NOTES], gaps


def _fetched(source: Repository, span: Span, cache: Path) -> tuple[list[Note], list[str]]:
    # The key holds the repository, so metadata that points elsewhere gets an entry of its own.
    path = entry(cache, source, span)
    notes = load(path, list[Note])
    if notes is not None:
        complete = any(note.version == span.new for note in notes)
        if complete or time.time() - path.stat().st_mtime < RETRY_SECONDS:
            return notes, []
    notes, gaps = fetch(source, span)
    if not gaps:
        store(path, notes)
    return notes, gaps


def _ranked(notes: list[Note], uses: Sequence[Use]) -> tuple[Note, ...]:
    routes = [(use, use.route or tuple(use.symbol.split("."))) for use in uses]
    names = {route[-1] for use, route in routes if len(route) > 1 and not route[-1].startswith("__")}
    names |= {route[route.index(INSTANCE) - 1] for _, route in routes if INSTANCE in route}
    names |= {keyword for use in uses if use.kind == "call" for keyword in use.keywords}
    marked = [replace(note, mentions=tuple(sorted(names & _code_words(note.text)))) for note in notes]
    return tuple(sorted(marked, key=rank))


def rank(note: Note) -> tuple[bool, ...]:
    """Over a long span, small fixes that name something we use far outnumber the changes that matter."""
    return not note.mentions, not note.breaking, not LOSS.search(note.text), not MAJOR.match(note.version)


def _code_words(text: str) -> set[str]:
    return {
        word for pair in NAME.findall(text.replace("``", "`")) for word in re.findall(r"\w+", " ".join(pair))
    }
