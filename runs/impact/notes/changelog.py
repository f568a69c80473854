"""Cuts a changelog, in Markdown or reStructuredText, into the entries for a span of versions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from runs.impact.values import Note

NUMBER = r"(\d{1,9}(?:\.\d{1,9}){1,3}(?:[-.]?(?:a|b|rc|alpha|beta|post|dev)\.?\d{0,9})?)\b"
RULE = re.compile(r"([=\-~^+*#\"])\1{2,}\s*")
BULLET = re.compile(r" ?([-*+]|\d+\.) +|\s*\.\. change::")
BREAKING = re.compile(
    r"(?i)(?<!non-)(?<!no )\bbreaking\b|backwards?[- ]incompatib"
    r"|^\W*(remove|drop)|\bno longer\b|^\w+(\(.*?\))?!:"
    r"|\b(is|are|been|was|were) (now )?(removed|renamed|dropped)\b|\bexpired deprecations\b"
)
MAX_ENTRY = 1200


@dataclass(frozen=True)
class Span:
    name: str
    old: str
    new: str

    def holds(self, version: str) -> bool:
        try:
            return Version(self.old) < Version(version) <= Version(self.new)
        except InvalidVersion:
            return version == self.new

    def version_in(self, title: str) -> str | None:
        """The version that a heading or tag is about. "Drop Python 3.7" and "other@1.2" are about none."""
        names = "|".join(
            re.escape(name).replace(r"\-", "[-_ ]") for name in (self.name, self.name.split("/")[-1])
        )
        lead = rf"{names}|version|release|rel|changes|what's|new|in|for|\d{{4}}-\d\d-\d\d|<small>|[^\w]|_"
        found = re.match(rf"(?i)(?>(?:{lead})*)v?{NUMBER}", re.sub(r"(?<=\d)_(?=\d)", ".", title[:200]))
        return found[1] if found else None


def read_changelog(text: str, span: Span, url: str, version: str | None = None) -> list[Note]:
    """With `version`, the whole text is about that one."""
    notes, current, section = [], version, ""
    for is_heading, block in _blocks(text):
        if is_heading:
            named = None if version else span.version_in(block)
            current, section = (named, "") if named else (current, block)
        elif current and span.holds(current) and len(block) > 10 and not block.startswith((".. _", "<!--")):
            breaking = bool(BREAKING.search(section) or BREAKING.search(block))
            notes.append(Note(current, block, url, breaking=breaking))
    return notes


def _blocks(text: str) -> Iterator[tuple[bool, str]]:
    """Headings, and the list items and paragraphs between them."""
    lines = text.splitlines()
    block: list[str] = []
    fenced = False
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        fenced ^= line.lstrip().startswith("```")
        underlined = line.strip() and not BULLET.match(line) and RULE.fullmatch(following)
        heading = not fenced and bool(re.match(r"#{1,6} ", line) or underlined)
        after_gap = block and not block[-1].strip() and line[:1].strip() and not line.startswith("```")
        if heading or (not fenced and (BULLET.match(line) or after_gap)):
            yield False, _entry(block)
            block = []
        if heading:
            yield True, line.strip("# \t")
        elif not RULE.fullmatch(line):
            block.append(line)
    yield False, _entry(block)


def _entry(lines: list[str]) -> str:
    text = " ".join(" ".join(lines).split())
    return text[bullet.end() if (bullet := BULLET.match(text)) else 0 :][:MAX_ENTRY].strip()
