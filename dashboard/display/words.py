"""Stresses the words that differ between two highlighted lines."""

import re
from difflib import SequenceMatcher
from itertools import groupby

MAX_WORDS = 120
LIKENESS = 0.5  # Below it the line was rewritten, and stressing nearly all of it would say nothing.
_PART = re.compile(r"<[^>]+>|&#?\w+;|\w+|\s+|.")


def stress_changes(old: str, new: str) -> tuple[str, str]:
    sides = _PART.findall(old), _PART.findall(new)
    before, after = ([part for part in side if part[0] != "<"] for side in sides)
    if max(len(before), len(after)) > MAX_WORDS:
        return old, new
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    if matcher.ratio() < LIKENESS:
        return old, new
    blocks = matcher.get_matching_blocks()
    return (
        _stressed(sides[0], {a + step for a, _, size in blocks for step in range(size)}),
        _stressed(sides[1], {b + step for _, b, size in blocks for step in range(size)}),
    )


def _stressed(parts: list[str], kept: set[int]) -> str:
    """A stress ends at each tag, so that the two kinds of markup nest."""
    numbers = iter(range(len(parts)))
    runs = groupby(parts, lambda part: part[0] != "<" and next(numbers) not in kept)
    return "".join(f"<b>{''.join(run)}</b>" if changed else "".join(run) for changed, run in runs)
