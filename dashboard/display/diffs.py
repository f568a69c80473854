"""A commit's diff as files, each in pieces that are highlighted only when they are shown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from html import escape
from itertools import groupby, zip_longest
from pathlib import PurePosixPath

from django.utils.safestring import SafeString, mark_safe
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.util import ClassNotFound
from unidiff.patch import PatchSet

from dashboard.display import words

PIECE = 250
MAX_HIGHLIGHTED = 50_000  # Characters in a piece. Minified code is slow to lex, and no clearer for it.
_KINDS = {"+": "add", "-": "del", " ": "same"}
_TOKENS = {
    token.Comment: "comment",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.String: "string",
    token.Number: "constant",
    token.Name.Builtin: "constant",
    token.Name.Tag: "constant",
    token.Name.Function: "name",
    token.Name.Class: "name",
    token.Name.Decorator: "name",
}
# Characters that hide or reorder the code around them. A reviewer must see that they are there.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff]")


@dataclass(frozen=True, slots=True)
class Line:
    kind: str  # add, del, same, or hunk for a heading.
    old: int | None
    new: int | None
    text: str


@dataclass(frozen=True)
class File:
    number: int
    path: str
    note: str
    added: int
    removed: int
    lines: Sequence[Line]

    @property
    def pieces(self) -> range:
        return range(-(-len(self.lines) // PIECE))


@lru_cache(maxsize=8)
def files_of(diff: str) -> list[File]:
    files = []
    for number, file in enumerate(PatchSet(diff)):
        lines = []
        for hunk in file:
            span = f"-{hunk.source_start},{hunk.source_length} +{hunk.target_start},{hunk.target_length}"
            lines.append(Line("hunk", None, None, f"@@ {span} @@ {hunk.section_header}"))
            lines += [
                Line(kind, line.source_line_no, line.target_line_no, line.value.rstrip("\r\n"))
                for line in hunk
                if (kind := _KINDS.get(line.line_type))
            ]
        notes = {
            "new": file.is_added_file,
            "deleted": file.is_removed_file,
            "binary": file.is_binary_file,
            f"was {_path(file.source_file).removeprefix('a/')}": file.is_rename,
        }
        note = ", ".join(name for name, holds in notes.items() if holds)
        files.append(File(number, _path(file.path), note, file.added, file.removed, lines))
    return files


def _path(name: str) -> str:
    """Git quotes an unusual name, and escapes its bytes as C does."""
    if not name.startswith('"'):
        return name
    return name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")


def to_html(file: File, piece: int, split: bool) -> SafeString:
    lines = file.lines[piece * PIECE : (piece + 1) * PIECE]
    rows = list(_compared(zip(lines, _highlighted(file.path, lines), strict=True)))
    return mark_safe("".join(_split(rows) if split else _unified(rows)))


def _is_changed(row: tuple[Line, str]) -> bool:
    return row[0].kind in ("add", "del")


def _compared(rows: Iterable[tuple[Line, str]]) -> Iterator[tuple[Line, str]]:
    """Each removed line is compared, word by word, with the added line that takes its place."""
    for _, group in groupby(rows, _is_changed):
        run = list(group)
        sides = ([at for at, (line, _) in enumerate(run) if line.kind == kind] for kind in ("del", "add"))
        for old, new in zip(*sides, strict=False):
            before, after = words.stress_changes(run[old][1], run[new][1])
            run[old], run[new] = (run[old][0], before), (run[new][0], after)
        yield from run


def _unified(rows: list[tuple[Line, str]]) -> Iterator[str]:
    for line, html in rows:
        numbers = f"<i>{line.old or ''}</i><i>{line.new or ''}</i>"
        yield f'<div class="{line.kind}">{numbers}<code>{html}</code></div>'


def _split(rows: list[tuple[Line, str]]) -> Iterator[str]:
    for changed, group in groupby(rows, _is_changed):
        run = list(group)
        left = [_half(line, line.old, html) for line, html in run if line.kind != "add"]
        right = [_half(line, line.new, html) for line, html in run if line.kind != "del"]
        for index, (old, new) in enumerate(zip_longest(left, right, fillvalue='<div class="gap"></div>')):
            heading = not changed and run[index][0].kind == "hunk"
            yield old if heading else f'<div class="pair">{old}{new}</div>'


def _half(line: Line, number: int | None, html: str) -> str:
    return f'<div class="{line.kind}"><i>{number or ""}</i><code>{html}</code></div>'


def _highlighted(path: str, lines: Sequence[Line]) -> Iterator[str]:
    """Each side of a hunk is lexed whole, so that strings and comments can span lines."""
    small = sum(len(line.text) for line in lines) < MAX_HIGHLIGHTED
    name = PurePosixPath(path)
    lexer = _lexer(f"file{name.suffix}" if name.suffix else name.name) if small else TextLexer()
    for heading, group in groupby(lines, lambda line: line.kind == "hunk"):
        hunk = list(group)
        if heading:
            yield from (_visible(line.text) for line in hunk)
            continue
        old = iter(_lex(lexer, [line.text for line in hunk if line.kind != "add"]))
        new = iter(_lex(lexer, [line.text for line in hunk if line.kind != "del"]))
        for line in hunk:
            before = next(old) if line.kind != "add" else ""
            yield next(new) if line.kind != "del" else before


def _lex(lexer: Lexer, lines: list[str]) -> list[str]:
    source = "\n".join(lines) + "\n"
    tokens = [(kind, text) for _, kind, text in lexer.get_tokens_unprocessed(source)]
    if "".join(text for _, text in tokens) != source:  # Some lexers drop what they do not expect.
        tokens = [(token.Text, source)]
    parts = []
    for kind, text in tokens:
        html, name = _visible(text), _class(kind)
        if name:
            html = "\n".join(part and f'<span class="{name}">{part}</span>' for part in html.split("\n"))
        parts.append(html)
    return "".join(parts).split("\n")


def _visible(text: str) -> str:
    return _UNSEEN.sub(lambda match: f"<mark>U+{ord(match[0]):04X}</mark>", escape(text))


@lru_cache(maxsize=256)
def _class(kind: token._TokenType) -> str:
    return next((f"t-{name}" for parent, name in _TOKENS.items() if kind[: len(parent)] == parent), "")


@lru_cache(maxsize=256)
def _lexer(name: str) -> Lexer:
    try:
        lexer = get_lexer_for_filename(name)
    except ClassNotFound:
        lexer = TextLexer()
    return lexer
