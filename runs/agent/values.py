"""What the agent is given, what it works on, and what it hands back."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from runs.checks.values import CheckResult
from runs.impact.values import Impact

Ending = Literal["finished", "turns", "time", "money", "refused", "credit", "unavailable", "truncated"]


@dataclass(frozen=True)
class ModelAccess:
    key: str = field(repr=False)
    model: str = "claude-opus-5-6"
    base_url: str | None = None


@dataclass(frozen=True)
class Briefing:
    ecosystem: str
    folder: str  # The project's folder. The agent's paths are relative to it.
    updates: tuple[tuple[str, str, str], ...]  # Name, old version, new version.
    ranges: tuple[str, ...] = ()  # Declarations that still admit the old version, and supported runtimes.
    uses: tuple[tuple[str, int], ...] = ()  # Every use of the packages in a file that may be edited.
    failures: tuple[CheckResult, ...] = ()  # Cut down to what newly fails.
    impacts: tuple[Impact, ...] = ()
    findings: tuple[str, ...] = ()  # What the gates said of the last attempt.
    earlier: str = ""  # The diff that codemods and earlier attempts have made.
    request: str = ""  # A reviewer's "request changes".
    instructions: str = ""  # AGENTS.md and the policy's notes.
    lessons: tuple[str, ...] = ()  # API mappings learned elsewhere in the fleet.
    companions: tuple[str, ...] = ()  # Packages that depend on the upgraded ones, with what is newer.

    def local(self, file: str) -> str:
        """A file of the repository, as the agent names it."""
        return posixpath.relpath(f"/{file}", f"/{self.folder}")


class Desk(Protocol):
    """What the tools act on. A method that refuses raises UserError, which the model sees as a tool error."""

    @property
    def root(self) -> Path:
        """The project's folder, for reading. It holds source only, never an environment."""

    def library(self, package: str, side: Literal["old", "new"]) -> tuple[Path, Sequence[str]]:
        """A folder, and the names in it that belong to this installed package."""

    def write(self, path: str, content: bytes | None) -> None:
        """Writes a file that is not protected. None deletes it."""

    def propose(self, path: str, content: bytes, reason: str) -> None:
        """Changes a test, to be shown to the reviewer apart."""

    def run_checks(self, tests: Sequence[str] = ()) -> Sequence[CheckResult]:
        """What fails now and did not before the upgrade, among these tests or among all that matter."""

    def require(self, requirement: str) -> str:
        """Adds or moves one plain requirement, and says what moved."""


@dataclass(frozen=True)
class Turn:
    """One request and its answer, as the transcript keeps them."""

    sent: Sequence[Mapping[str, Any]]  # The content blocks of the user message.
    received: Sequence[Mapping[str, Any]]
    input_tokens: int = 0  # Cached ones included.
    cached_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0
    error: str = ""


class Meter(Protocol):
    def reserve(self, dollars: float) -> float:
        """Sets aside up to this much for the next request, and says how much it could."""

    def record(self, turn: Turn) -> None:
        """Keeps the turn, and puts its real cost in place of what was set aside."""

    def cancelled(self) -> bool: ...


@dataclass(frozen=True)
class Report:
    """The model's own account. It never decides a verdict."""

    broke: str = ""
    changed: str = ""
    attention: tuple[str, ...] = ()
    risk: Literal["low", "medium", "high", ""] = ""
    risk_reason: str = ""
    questions: tuple[str, ...] = ()
    mappings: tuple[tuple[str, str], ...] = ()  # Old and new names in the library's API.


@dataclass(frozen=True)
class Repair:
    ending: Ending
    detail: str = ""  # Why it stopped early, with the remedy.
    report: Report = Report()
    turns: int = 0
    dollars: float = 0
