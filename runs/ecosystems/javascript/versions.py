"""Versions and ranges as npm understands them.

The node-semver port takes longer to import than a scan of thirty packages spends on versions,
so the rules are spelt out here, and a test holds them to npm's own library.
"""

import operator
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from runs.ecosystems.values import Kind

# Major, minor, patch, 0 for a pre-release or else 1, and the parts of the pre-release.
Key = tuple[int, int, int, int, tuple[tuple[int, int, str], ...]]
Bound = tuple[Callable[[Key, Key], bool], Key]

MAX_LENGTH = 256  # npm's own limit on a version.
VERSION = re.compile(
    r"\s*[=v\s]*(\d+)\.(\d+)\.(\d+)(?:-?([a-zA-Z][\w.-]*)|-([\w.-]+))?(?:\+[\w.-]+)?\s*", re.A
)
COMPARATOR = re.compile(
    r"(?<!\S)(?P<sign>~>|[<>]=?|[~^=]|)(?P<gap>(?<=[<>=~^])\s*=?v?|v?)"
    r"(?P<numbers>(?:\d{1,16}|[xX*])(?:\.(?:\d{1,16}|[xX*])){0,2})"
    r"(?P<rest>(?<=\d)(?:-[\w.-]+|[a-zA-Z][\w.-]*)?(?:\+[\w.-]+)?|)(?!\S)",
    re.A,
)


def normalise(name: str) -> str:
    return name.strip()  # Letter case counts: JSONStream and jsonstream are different packages.


@lru_cache(maxsize=16384)
def key(version: str) -> Key | None:
    match = VERSION.fullmatch(version) if len(version) <= MAX_LENGTH else None
    if not match:
        return None
    label = match[4] or match[5]
    parts = label.split(".") if label else ()
    ranks = tuple((0, int(part), "") if part.isdigit() else (1, 0, part) for part in parts)
    return int(match[1]), int(match[2]), int(match[3]), 0 if label else 1, ranks


def order(version: str) -> Key:
    """Like `key`, with what is no version sorting first."""
    return key(version) or (-1, 0, 0, 0, ())


def stable(version: str) -> bool:
    return order(version)[3] == 1


def kind(old: str, new: str) -> Kind:
    before, after = order(old), order(new)
    significant = 1 if before[0] else 2 if before[1] else 3
    if before[:significant] != after[:significant]:
        return "major"
    return "patch" if before[1] == after[1] else "minor"


def exact(spec: str) -> str | None:
    """The version that a range pins, if it pins one."""
    return spec.strip().lstrip("=v ") if key(spec) else None


def is_range(spec: str) -> bool:
    return _alternatives(spec) is not None


def admits(spec: str, version: str) -> bool:
    """What is no range, such as the tag "latest", rules nothing out."""
    alternatives, found = _alternatives(spec), key(version)
    if alternatives is None or not spec:
        return True
    return found is not None and any(_within(bounds, found) for bounds in alternatives)


def supports(needs: str, runtime: str) -> bool:
    """A runtime that leaves numbers out, such as "18", stands for the latest release of that line."""
    if line := re.fullmatch(r"v?(\d+)(?:\.(\d+))?(?:\.x)*", runtime):
        return admits(needs, f"{line[1]}.{line[2] or 999}.999")
    return admits(needs, lowest(runtime) or runtime)


def lowest(spec: str) -> str | None:
    """The lowest release that a range admits, or None where it has no floor."""
    floors = [
        max(
            (_above(bound) for bound in bounds if bound[0] not in (operator.lt, operator.le)),
            default=(0, 0, 0),
        )
        for bounds in _alternatives(spec) or ()
    ]
    return ".".join(map(str, min(floors))) if floors and any(min(floors)) else None


def numbers_of(comparator: re.Match[str]) -> list[int]:
    """The numbers before the first wildcard."""
    return [int(part) for part in re.findall(r"\d+", re.split(r"[xX*]", comparator["numbers"])[0])]


def signed(alternative: str) -> list[tuple[str, re.Match[str]]] | None:
    """Each comparator with its sign, which a hyphen range leaves unsaid. None where it is no range."""
    found = list(COMPARATOR.finditer(alternative))
    between = COMPARATOR.sub("", alternative).strip()
    if between == "-" and len(found) == 2:
        return [(">=", found[0]), ("<=", found[1])]
    return None if between else [(match["sign"], match) for match in found]


def _above(bound: Bound) -> tuple[int, int, int]:
    compare, (major, minor, patch, released, _) = bound
    return major, minor, patch + (compare is operator.gt and released)


def _within(bounds: tuple[Bound, ...], found: Key) -> bool:
    # A pre-release counts only where the range names a pre-release of the same numbers.
    invited = found[3] or any(edge[4] and edge[:3] == found[:3] for _, edge in bounds)
    return bool(invited) and all(compare(found, edge) for compare, edge in bounds)


@lru_cache(maxsize=4096)
def _alternatives(spec: str) -> tuple[tuple[Bound, ...], ...] | None:
    alternatives = []
    for text in spec.split("||"):
        comparators = signed(text) if len(text) <= MAX_LENGTH else None
        if comparators is None:
            return None
        alternatives.append(tuple(bound for pair in comparators for bound in _bounds(*pair)))
    return tuple(alternatives)


def _edge(numbers: list[int], step: int, released: int) -> Key:
    major, minor, patch, *_ = [*numbers[:-1], numbers[-1] + step, 0, 0]
    return major, minor, patch, released, ()


def _bounds(sign: str, comparator: re.Match[str]) -> Iterator[Bound]:
    numbers = numbers_of(comparator)
    full = key(comparator["numbers"] + comparator["rest"])
    if not numbers:
        yield from [(operator.lt, _edge([0], 0, 0))] if sign in ("<", ">") else []
    elif sign in ("^", "~", "~>"):
        fixed = next((n for n, number in enumerate(numbers, 1) if number), 3) if sign == "^" else 2
        yield operator.ge, full or _edge(numbers, 0, 1)
        yield operator.lt, _edge(numbers[:fixed], 1, 0)
    elif full:
        signs = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
        yield signs.get(sign, operator.eq), full
    else:
        if sign not in ("<", "<="):
            yield operator.ge, _edge(numbers, sign == ">", 1)
        if sign not in (">", ">="):
            yield operator.lt, _edge(numbers, sign != "<", 0)
