"""What the value of a dependency points at."""

import re
from typing import NamedTuple

NAME = re.compile(r"(?:@[\w.~-]+/)?[\w~-][\w.~-]*", re.A)
ALIAS = re.compile(rf"npm:({NAME.pattern})(?:@|$)", re.A)
SOURCES = (
    ("workspace", re.compile(r"workspace:")),
    ("path", re.compile(r"(file|link|portal|patch|exec):|[./]|~/|[^:]*\.(tgz|tar|tar\.gz)$")),
    ("git", re.compile(r"(git|git\+\w+|ssh|github|gitlab|bitbucket|gist):|git@|[^:@/]+/[^:]|.*\.git(#|$)")),
    ("url", re.compile(r"[\w+-]+:")),
)


class Spec(NamedTuple):
    name: str  # The registry's name, which an alias hides.
    range: str
    prefix: str = ""  # What stands before the range.
    unmanaged: str = ""


def parse(key: str, value: str) -> Spec:
    if value.startswith("npm:"):
        # Yarn also writes a plain range as npm:1.2.3.
        alias = ALIAS.match(value) if "@" in value or not re.match(r"npm:v?[\d~]", value) else None
        prefix = alias[0] if alias else "npm:"
        return Spec(alias[1] if alias else key, value.removeprefix(prefix), prefix)
    return Spec(key, value, unmanaged=source(value))


def source(value: str) -> str:
    """Where a package comes from, if not from a registry."""
    return next((name for name, pattern in SOURCES if pattern.match(value.strip())), "")


def split(descriptor: str) -> tuple[str, str]:
    """Parts name@range, where the name may begin with @ and the range may hold more."""
    name, _, rest = descriptor[1:].partition("@")
    return descriptor[:1] + name, rest
