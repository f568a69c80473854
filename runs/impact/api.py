"""What one version of a package offers under a name, in terms that every language shares."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

Route = tuple[str, ...]


@dataclass(frozen=True)
class Signature:
    positional: tuple[str, ...] = ()
    keywords: frozenset[str] = frozenset()
    required: frozenset[str] = frozenset()
    more_positional: bool = False
    more_keywords: Literal["refused", "kept", "passed on"] = "refused"
    defaults: Mapping[str, str] = field(default_factory=dict)  # The plain literals among them.
    deprecated: Mapping[str, str] = field(default_factory=dict)  # Parameter to warning.
    method: bool = False  # Has a receiver, which `positional` leaves out.


@dataclass(frozen=True)
class Member:
    """`absent` is certain. `undeclared` is not in the source, but might be made at run time."""

    state: Literal["present", "absent", "undeclared", "unknown"] = "present"
    kind: Literal["module", "class", "function", "value", "type"] = "value"
    message: str = ""  # The warning if it is present and deprecated, else the error that it raises.
    signature: Signature | None = None
    body: str = ""
    returns: Route = ()
    import_only: bool = False  # An ES module with no CommonJS entry.


UNKNOWN, UNDECLARED, ABSENT = Member("unknown"), Member("undeclared"), Member("absent")


class Api(Protocol):
    def lookup(self, route: Route) -> Member: ...

    def names(self, route: Route) -> list[str]:
        """What a module or class defines."""

    def homes(self, name: str) -> list[str]:
        """The full names of whatever has this name anywhere in the package."""
