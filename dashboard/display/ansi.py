"""Terminal output as HTML. Colours become classes, and every other control sequence is dropped."""

import re
from html import escape

_SEQUENCE = re.compile(
    r"\x1b\[([0-9;:]*)m"  # Colours and weight.
    r"|\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)?"
    r"|\x1b[ -/]*[0-~]?|[\x00-\x08\x0b\x0c\x0e-\x1f]"
)
_COLOURS = ("grey", "red", "green", "yellow", "blue", "magenta", "cyan", "")
MAX_LINE = 5_000


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")


def plain(text: str) -> str:
    return _SEQUENCE.sub("", text)


def to_html(lines: list[str]) -> list[str]:
    """One string for each line. A colour lasts across lines, as in a terminal."""
    style: dict[str, str] = {}
    rendered = []
    for line in lines:
        last = line.rstrip("\r").rpartition("\r")[2]  # What a progress bar finally showed.
        parts = _SEQUENCE.split(last[:MAX_LINE] + ("…" if len(last) > MAX_LINE else ""))
        html = _span(parts[0], style)
        for codes, text in zip(parts[1::2], parts[2::2], strict=True):
            if codes is not None:
                _apply(codes, style)
            html += _span(text, style)
        rendered.append(html)
    return rendered


def _span(text: str, style: dict[str, str]) -> str:
    classes = " ".join(f"ansi-{name}" for name in style.values() if name)
    return f'<span class="{classes}">{escape(text)}</span>' if text and classes else escape(text)


def _apply(codes: str, style: dict[str, str]) -> None:
    numbers = (int(code.partition(":")[0][:4] or 0) for code in codes.split(";"))
    for number in numbers:
        if number == 0:
            style.clear()
        elif number in (1, 22):
            style["weight"] = "bold" if number == 1 else ""
        elif 30 <= number <= 37 or 90 <= number <= 97:
            style["colour"] = _COLOURS[number % 10]
        elif number == 39:
            style["colour"] = ""
        elif number in (38, 48):  # Arbitrary colours could be unreadable, so only the named ones are kept.
            values = [next(numbers, 0) for _ in range(1 if next(numbers, 0) == 5 else 3)]
            if number == 38:
                style["colour"] = _COLOURS[values[0] % 8] if len(values) == 1 and values[0] < 16 else ""
