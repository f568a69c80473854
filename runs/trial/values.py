"""How one group's pass through the pipeline ended."""

from dataclasses import dataclass

from runs.agent.values import Report
from runs.triage.values import Family, Update
from runs.verify.values import Verdict, Verification


@dataclass(frozen=True)
class TestChange:
    __test__ = False

    path: str
    reason: str


@dataclass(frozen=True)
class Outcome:
    families: tuple[Family, ...]
    base: str
    commit: str | None  # None when the versions could not even be locked.
    verification: Verification
    bumped: str | None = None  # The commit that holds the new versions and no repair.
    repaired: tuple[str, ...] = ()  # The source files that a codemod or the agent changed.
    test_changes: tuple[TestChange, ...] = ()
    codemods: tuple[str, ...] = ()
    added: tuple[str, ...] = ()  # Requirements that the agent added or moved.
    report: Report | None = None
    lessons: tuple[tuple[str, str, str], ...] = ()  # A package, an old name in its API, and the new one.
    attempts: int = 0
    stopped: str = ""  # Why repair ended early or never began, with the remedy.
    out_of_budget: bool = False
    conflicts: tuple[str, ...] = ()  # Packages whose ranges forbid the update.

    @property
    def updates(self) -> tuple[Update, ...]:
        return tuple(update for family in self.families for update in family)

    @property
    def verdict(self) -> Verdict:
        return self.verification.verdict
