"""Takes from a freshly written lockfile only what an upgrade changed.

The file was first written on another machine, perhaps on another platform and by another release.
Its header, its paths, its spelling and its pins for that platform must survive.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from runs.ecosystems.encoded import applied
from runs.ecosystems.python.versions import normalise

ENTRY = re.compile(
    r"^(?P<label>(?P<name>\w[\w.-]*)(?:\[[^\]]*\])?)==(?P<version>[^\s;\\]+)"
    r"(?P<rest>(?:[^\n#\\]|\\\n)*?)(?P<comment>(?:[ \t]*#.*)?(?:\n[ \t]+#.*)*)[ \t]*$",
    re.MULTILINE,
)
PACKAGE = re.compile(r"(?ms)^\[\[package\]\]\n.*?(?=^\[\[package\]\]|^\[metadata\]|\Z)")
# What an index may tell differently from one day to the next about the same release.
INCIDENTAL = re.compile(
    r"(?m)^(?:description|summary) = .*\n|^files = \[\n(?: .*\n)+\]\n|^\[package\.extras\]\n(?:.+\n)*"
)


@dataclass(frozen=True)
class Entry:
    name: str
    version: str
    label: str  # The name as it is spelled, with its extras.
    rest: str  # Its marker and hashes.
    comment: str
    span: tuple[int, int]

    @property
    def text(self) -> str:
        return f"{self.label}=={self.version}{self.rest}{self.comment}"

    @property
    def parents(self) -> set[str]:
        notes = re.split(r"[#,]", re.sub(r"\bvia\b", "", self.comment))
        return {normalise(note.strip()) for note in notes if note.strip()}


def entries(text: str) -> list[Entry]:
    return [
        Entry(normalise(m["name"]), m["version"], m["label"], m["rest"], m["comment"], m.span())
        for m in ENTRY.finditer(text.replace("\r\n", "\n"))
    ]


def splice(old_text: str, new_text: str, asked: set[str], still_required: Collection[str] = ()) -> str:
    old_text = old_text.replace("\r\n", "\n")
    old, new = _by_name(entries(old_text)), _by_name(entries(new_text))
    if not old:
        return new_text
    moved = {name for name in old.keys() & new.keys() if _versions(old[name]) != _versions(new[name])}
    arrived = _caused({n: rows for n, rows in new.items() if n not in old}, moved, asked, every=False)
    dropped = {name: rows for name, rows in old.items() if name not in new and name not in still_required}
    left = _caused(dropped, moved, set(), every=True)
    touched = moved | arrived | left
    edits = []
    for name, rows in old.items():
        if name in left or name in moved:
            written = [_moved(rows[0], entry, touched) for entry in new.get(name, [])]
            edits.append((*_line(old_text, rows[0]), "".join(f"{text}\n" for text in written)))
            edits += [(*_line(old_text, row), "") for row in rows[1:]]
        elif name in new and (rows[0].parents ^ new[name][0].parents) & touched and rows[0].comment:
            end = rows[0].span[1]
            edits.append((end - len(rows[0].comment), end, new[name][0].comment))
    edits += [(at, at, text) for at, text in _arrivals(old_text, old, new, arrived)]
    edits.sort(key=lambda edit: edit[:2])  # Arrivals at one place keep their order.
    return applied(old_text if old_text.endswith("\n") else f"{old_text}\n", edits)


def keep_untouched(old_text: str, new_text: str) -> str:
    """For Poetry and PDM, which describe every package anew."""
    blocks = PACKAGE.findall(old_text.replace("\r\n", "\n"))
    old = {INCIDENTAL.sub("", block): block for block in blocks}
    return PACKAGE.sub(
        lambda new: old.get(INCIDENTAL.sub("", new[0]), new[0]), new_text.replace("\r\n", "\n")
    )


def _by_name(found: list[Entry]) -> dict[str, list[Entry]]:
    named: dict[str, list[Entry]] = {}
    for entry in found:
        named.setdefault(entry.name, []).append(entry)
    return named


def _versions(rows: list[Entry]) -> list[str]:
    return [row.version for row in rows]


def _caused(changed: dict[str, list[Entry]], moved: set[str], asked: set[str], every: bool) -> set[str]:
    """Those of `changed` that some, or `every`, of the packages that ask for them account for."""
    caused = {name for name, rows in changed.items() if name in asked or not rows[0].parents}
    test = all if every else any
    while more := {
        name
        for name, rows in changed.items()
        if name not in caused and test(parent in moved | caused for parent in rows[0].parents)
    }:
        caused |= more
    return caused


def _moved(old: Entry, new: Entry, touched: set[str]) -> str:
    comment = new.comment if (old.parents ^ new.parents) & touched else old.comment
    if comment.startswith(" "):  # A comment on the same line keeps its column.
        width = len(old.version) + len(old.comment) - len(old.comment.lstrip()) - len(new.version)
        comment = " " * max(width, 2) + comment.lstrip()
    return f"{old.label}=={new.version}{new.rest}{comment}"


def _line(text: str, entry: Entry) -> tuple[int, int]:
    return entry.span[0], text.find("\n", entry.span[1]) + 1 or len(text) + 1


def _arrivals(
    text: str, old: dict[str, list[Entry]], new: dict[str, list[Entry]], arrived: set[str]
) -> list[tuple[int, str]]:
    """Each goes after the entry that precedes it in the new file."""
    at, places = next(iter(old.values()))[0].span[0], []
    for name, rows in new.items():
        if name in old:
            at = _line(text, old[name][-1])[1]
        elif name in arrived:
            places += [(at, f"{row.text}\n") for row in rows]
    return places
