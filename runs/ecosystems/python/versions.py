"""PEP 440 versions and ranges, with Poetry's carets, tildes and alternatives."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from packaging.version import InvalidVersion, Version

from runs.ecosystems.values import Kind

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet

CLAUSE = re.compile(r"(?P<operator>===|[=~!<>]=|[<>^~=]|)(?:(?<=[=<>^~])\s*+)?(?P<version>[\w*][\w.*+!-]*)")


def normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@lru_cache(maxsize=20_000)
def key(version: str) -> Version | None:
    try:
        return Version(version)
    except (InvalidVersion, ValueError):
        return None


@lru_cache(maxsize=20_000)
def stable(version: str) -> bool:
    parsed = key(version)
    return parsed is not None and not parsed.is_prerelease


def admits(spec: str, version: str) -> bool:
    parsed = key(version)
    return parsed is not None and any(one.contains(parsed, prereleases=True) for one in _alternatives(spec))


def valid(spec: str) -> bool:
    return bool(pinned(spec) or not spec or _alternatives(spec))


@lru_cache(maxsize=4096)
def supports(needs: str, runtime: str) -> bool:
    """A runtime without a patch number, such as "3.9", stands for its latest patch."""
    needs = re.sub(r"!=\s*\d+\.\d+\.\d+\s*(,|$)", "", needs)  # One skipped patch does not end support.
    return not valid(needs) or admits(needs, f"{runtime}.99" if runtime.count(".") == 1 else runtime)


@lru_cache(maxsize=4096)
def kind(old: str, new: str) -> Kind:
    before, after = Version(old), Version(new)
    pairs = list(zip((*before.release, 0, 0), (*after.release, 0, 0), strict=False))
    changed = next((place for place, (a, b) in enumerate(pairs) if a != b), None)
    if before.epoch != after.epoch or (changed is not None and not any(before.release[:changed])):
        return "major"
    return "minor" if changed == 1 else "patch"


def pinned(spec: str) -> str | None:
    """The one version that a range allows, as it is spelled there."""
    if "|" in spec or not re.fullmatch(r"[\w\s.*+!,=<>~^-]*", spec):
        return None
    exact = (version for operator, version in CLAUSE.findall(spec) if not operator.strip("="))
    return next((version for version in exact if key(version)), None)


def exclusions(spec: str) -> str:
    return ",".join(f"!={version}" for operator, version in CLAUSE.findall(spec) if operator == "!=")


def lowest_runtime(spec: str) -> str | None:
    """The first Python that a range admits, or None where it has no lower bound beyond "Python 3"."""
    if pin := pinned(spec):
        return pin if "." in pin else None
    named = (key(version.removesuffix(".*")) for _, version in CLAUSE.findall(spec))
    edges = {(*version.release, 0, 0)[:3] for version in named if version}
    # ">3.8" admits 3.8.1 by the letter, and resolvers read it so.
    edges |= {near for a, b, c in edges for near in ((a, b, c + 1), (a, b + 1, 0))}
    admitted = (text for edge in sorted(edges) if admits(spec, text := ".".join(map(str, edge))))
    lowest = next(admitted, None)
    return None if admits(spec, "0") or lowest == "3.0.0" else lowest


def ceiling(operator: str, version: Version) -> str:
    """The first version past a caret, tilde or compatible range, or past a wildcard ("*")."""
    parts = version.release
    place = {
        "^": next((place for place, part in enumerate(parts) if part), len(parts) - 1),
        "~": min(1, len(parts) - 1),
        "~=": max(0, len(parts) - 2),
        "*": len(parts) - 1,
    }[operator]
    return spell(version, (*parts[:place], parts[place] + 1))


def spell(version: Version, parts: tuple[int, ...]) -> str:
    return (f"{version.epoch}!" if version.epoch else "") + ".".join(map(str, parts))


@lru_cache(maxsize=4096)
def _alternatives(spec: str) -> tuple["SpecifierSet", ...]:
    """Empty where the text is no range."""
    from packaging.specifiers import SpecifierSet  # Slow to import, and exact pins never need it.

    if CLAUSE.sub("", spec).strip(" \t\r\n,|"):
        return ()
    try:
        choices = (CLAUSE.findall(choice) for choice in re.split(r"\|\|?", spec))
        return tuple(SpecifierSet(",".join(_standard(*clause) for clause in choice)) for choice in choices)
    except ValueError:
        return ()


def _standard(operator: str, version: str) -> str:
    if version == "*":
        return ""
    if operator in ("^", "~"):
        return f">={version},<{ceiling(operator, Version(version))}"
    if operator[:1] in ("<", ">"):
        version = version.removesuffix(".*")  # Old metadata is full of ">=3.6.*".
    return f"=={version}" if operator in ("", "=") else operator + version
