from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from runs.ecosystems.values import Advisory, Kind, Scope

Category = Literal["security", "safe_patch", "minor_feature", "major_migration", "blocked"]
Decision = Literal["accepted", "deferred", "escalated"]


@dataclass(frozen=True)
class Update:
    """A package and its target, in every project of the repository where that is the same step."""

    ecosystem: str
    name: str
    current: str | None
    target: str
    kind: Kind = "major"
    projects: tuple[str, ...] = (".",)
    scope: Scope = "runtime"
    direct: bool = True
    fixes: tuple[Advisory, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} {self.current} → {self.target}" if self.current else f"{self.name} {self.target}"


# Updates that must move together, and so share a commit.
Family = tuple[Update, ...]


@dataclass(frozen=True)
class Hold:
    """A person's no, or not yet."""

    ecosystem: str
    name: str
    version: str
    kind: Literal["rejected", "closed", "snoozed"]
    reason: str = ""
    until: datetime | None = None
    wakes_on_release: bool = False
    advisories: tuple[str, ...] = ()  # Those known when it was set. Any other wakes a snooze.


@dataclass(frozen=True)
class Proposal:
    """A group before anything has been tried."""

    category: Category
    families: tuple[Family, ...]
    reasons: tuple[str, ...] = ()
    wake: str = ""  # What will end a deferral.

    @property
    def updates(self) -> tuple[Update, ...]:
        return tuple(update for family in self.families for update in family)
