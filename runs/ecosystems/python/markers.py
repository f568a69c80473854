"""Answers questions about environment markers without knowing the machine that will install."""

import re
from functools import lru_cache

from runs.ecosystems.python import versions

PLATFORMS = [
    {"sys_platform": platform, "platform_system": system, "os_name": family, "platform_machine": machine}
    for platform, system, family, machines in [
        ("linux", "Linux", "posix", ("x86_64", "aarch64")),
        ("darwin", "Darwin", "posix", ("arm64", "x86_64")),
        ("win32", "Windows", "nt", ("AMD64",)),
    ]
    for machine in machines
]
PYTHONS = ["2.7", *(f"3.{minor}" for minor in range(30))]
NOT_ON_PYTHON = r"""\b(?!python_(?:full_)?version)\w+\s*(?:[=!<>~]+|\s(?:not\s+)?in)\s*("[^"]*"|'[^']*')"""


def both(*markers: str) -> str:
    return " and ".join(f"({marker})" for marker in markers if marker)


def from_range(spec: str) -> str:
    """The marker for a Poetry range of Python versions."""
    if not spec or not versions.valid(spec):
        return ""
    admitted = [python for python in PYTHONS if versions.supports(spec, python)]
    return " or ".join(f'python_version == "{python}"' for python in admitted)


def overlap(first: str, second: str) -> bool:
    """False only where each can hold, but never both."""
    if not first or not second or first == second:
        return True
    return bool(_pythons(both(first, second))) or not (_pythons(first) and _pythons(second))


def runtime(marker: str, floor: str | None) -> str | None:
    """The lowest Python that a declaration with this marker must work on."""
    if "python_" not in marker:
        return floor
    # On a platform that is not listed here, such as PyPy, its conditions on the version still hold.
    pythons = _pythons(marker) or _pythons(re.sub(NOT_ON_PYTHON, 'python_version > "0"', marker))
    if not pythons:
        return floor
    if floor:
        minor = ".".join([*floor.split("."), "0"][:2])
        if minor in pythons:
            return floor
        later = [python for python in pythons if versions.admits(f">={minor}", python)]
        return later[0] if later else pythons[-1]
    if pythons[0] != PYTHONS[0]:
        return pythons[0]
    return None if pythons[-1] == PYTHONS[-1] else pythons[-1]  # With no floor, at least its last Python.


@lru_cache(maxsize=1024)
def _pythons(marker: str) -> tuple[str, ...]:
    """The Python versions on which the marker holds for some platform."""
    from packaging.markers import Marker

    platforms = PLATFORMS if re.search("platform|os_name", marker) else PLATFORMS[:1]
    try:
        parsed = Marker(marker)
        return tuple(
            python
            for python in PYTHONS
            if any(
                parsed.evaluate({**platform, "python_version": python, "python_full_version": f"{python}.99"})
                for platform in platforms
            )
        )
    except (ValueError, KeyError, RecursionError):
        return ()
