"""Makes text from packages, logs and the model inert in a pull request's body or a comment."""

import re
from urllib.parse import quote

from markdown_it import MarkdownIt

LIMIT = 65_000  # GitHub refuses more than 65,536 characters, and the others take more.
CUT = "\n\n_The rest was too long to show here._"
BREAK = "\u200b"  # Unseen, but ends whatever a forge was about to recognise.

KEYWORD = (
    r"(?<![a-z])(?=(?:clos|fix|resolv|implement|reopen)[a-z]{0,3}[:\s]{1,9}(?:issues? +)?\S{0,200}\d)[a-z]"
)
# Forges find these in the raw text, and in a squashed commit's message, so even code must lose them.
ACTIVE = re.compile(rf"{KEYWORD}|[#!](?=\d)|\bGH-(?=\d)|^ {{0,3}}/(?=[a-z_]+(?:\s|$))", re.I | re.M)
LINKED = re.compile(
    r"@(?=\S)|[%&$~](?=[\d\"])|:(?=//)|\bwww(?=\.)|/(?=(?:issues|pulls?|merge_requests)/\d)", re.I
)
MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[/#=+:-]")
NAMED = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
UNSEEN = re.compile("[\0-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
SPAN = re.compile(r"(?<!`)`([^`]+)`(?!`)")
LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()\s]*\)")
THREAD = re.compile(r"/(issues|pulls?|merge_requests|discussions|work_items|epics)/\d", re.I)

_parser = MarkdownIt("commonmark", {"html": False}).disable(["link", "image", "autolink"])


def inline(text: str) -> str:
    """One line, fit for a table cell or a summary too. Keeps `code`, and the words of a link."""
    parts = SPAN.split(LINK.sub(r"\1", _one_line(text)))
    return "".join(code(part) if index % 2 else _escape(part) for index, part in enumerate(parts))


def prose(text: str) -> str:
    """Paragraphs, with their bullets and fenced code."""
    pieces = re.split(r"(?m)^ *```.*$", _clean(text))
    shown = [
        block(piece) if index % 2 else "\n".join(map(_prose_line, piece.strip().split("\n")))
        for index, piece in enumerate(pieces)
    ]
    return "\n\n".join(filter(None, shown))


def code(text: str) -> str:
    text = _one_line(text)
    if not text or "|" in text or "`" in text:  # A table would split a code span at the bar.
        return f"<code>{_escape(text)}</code>"
    return f"`{_break(ACTIVE, text)}`"


def block(text: str, language: str = "") -> str:
    """A fenced block. It must start on a line of its own."""
    text = re.sub(r"(?m)^(\s{0,9}`)(?=``)", rf"\1{BREAK}", _break(ACTIVE, _clean(text).strip("\n")))
    return f"```{re.sub(r'[^a-z]', '', language)}\n{text}\n```"


def link(text: str, url: str) -> str:
    """Only the words, where following the address would be unsafe or would ping another project's thread."""
    if THREAD.search(url):
        hosted = "https://github.com/"
        url = url.replace(hosted, "https://redirect.github.com/", 1) if url.startswith(hosted) else ""
    if not url.startswith(("https://", "http://")):
        return inline(text)
    return f"[{inline(text)}]({quote(_clean(url), safe=':/?#@&=+%,;')})"


def details(summary: str, body: str) -> str:
    """A folded section. Both parts are Markdown, so outside text goes through the helpers above first."""
    return f"<details>\n<summary>{_parser.renderInline(_one_line(summary))}</summary>\n\n{body}\n\n</details>"


def fit(body: str, limit: int = LIMIT) -> str:
    """Cuts a long body between two lines, and closes the fence and the sections that were open there."""
    if len(body) <= limit:
        return body
    kept: list[str] = []
    fenced, depth, size, closing = False, 0, len(CUT), ""
    for line in body.split("\n"):
        fenced ^= line.startswith("```")
        depth += 0 if fenced else line.startswith("<details") - line.startswith("</details>")
        needed = "\n```" * fenced + "\n\n</details>" * depth
        size += len(line) + 1
        if size + len(needed) > limit:
            break
        kept.append(line)
        closing = needed
    return "\n".join(kept) + closing + CUT


def _prose_line(line: str) -> str:
    bullet = re.match(r"\s*[-*+] +(?=\S)", line)
    return f"- {inline(line[bullet.end() :])}" if bullet else inline(re.sub(r"^#+ ", "", line))


def _escape(text: str) -> str:
    """With entities, which unlike backslashes also hold inside HTML."""
    text = _break(LINKED, _break(ACTIVE, text)).translate(NAMED)
    return MARKUP.sub(lambda match: f"&#{ord(match[0])};", text)


def _break(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(rf"\g<0>{BREAK}", text)


def _clean(text: str) -> str:
    return UNSEEN.sub("", re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", re.sub(r"\r\n?", "\n", text)))


def _one_line(text: str) -> str:
    return " ".join(_clean(text).split())
