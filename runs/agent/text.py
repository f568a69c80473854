"""Measuring and cutting text for a prompt, and the templates that it goes into."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined

PIECE = re.compile(rb"[A-Z]?[a-z]{1,5}|[A-Z]{1,2}|\d{1,2}| {2,8}|[^ ]")
WIDEST_LINE = 400

_templates = Environment(
    loader=PackageLoader("runs.agent", "prompts"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: object) -> str:
    return _templates.get_template(f"{template}.jinja").render(values).strip()


def tokens(text: str) -> int:
    """An estimate that errs high, for hashes and other scripts too. No tokenizer is published."""
    data = text.encode(errors="replace")
    return max(len(PIECE.findall(data)), len(data) // 3)


def narrow(line: str, width: int = WIDEST_LINE) -> str:
    return line if len(line) <= width else f"{line[:width]} [line cut]"


def take(items: Iterable[str], budget: int) -> list[str]:
    """The first items that fit, one to a line."""
    taken = []
    for item in items:
        budget -= tokens(item) + 1
        if budget < 0:
            break
        taken.append(item)
    return taken


def clip(text: str, budget: int, head: float = 1) -> str:
    """Leaves out the middle of a long text. `head` is the part of the budget that goes to its start."""
    text = text.strip()
    if len(text) <= budget * 3 and tokens(text) <= budget:
        return text
    start, end = int(budget * head), int(budget * (1 - head))
    first = _longest(start, lambda length: text[:length])
    last = _longest(end, lambda length: text[max(len(text) - length, len(first)) :])
    return f"{first} […] {last}".strip()


def _longest(budget: int, part: Callable[[int], str]) -> str:
    return part(bisect_right(range(budget * 3 + 1), budget, key=lambda length: tokens(part(length))) - 1)
