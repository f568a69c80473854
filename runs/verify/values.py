"""The harness's finding on one commit, with its evidence."""

from dataclasses import dataclass
from typing import Literal

from runs.impact.values import Impact, Use

Verdict = Literal["verified", "unverified", "failed"]
# "skipped" is for a gate that could not run or has nothing to look at, and does not cloud the verdict.
Status = Literal["passed", "failed", "unproven", "skipped"]

GATE_NAMES = {
    1: "Installs the target",
    2: "Tests still pass",
    3: "Other checks no worse",
    4: "Protected files unchanged",
    5: "Diff holds only the upgrade",
    6: "No new advisory",
    7: "No removed API in use",
}


@dataclass(frozen=True)
class Gate:
    number: int
    status: Status
    summary: str
    details: tuple[str, ...] = ()
    project: str = ""  # Empty for a gate on the whole commit.
    command: str = ""
    output: str = ""

    @property
    def name(self) -> str:
        return GATE_NAMES[self.number]


@dataclass(frozen=True)
class Tally:
    """One side of a check."""

    exit_code: int
    seconds: float
    passed: int | None = None  # None where the runner gives no result per test.
    failed: int = 0
    skipped: int = 0
    findings: int | None = None


@dataclass(frozen=True)
class Comparison:
    """One check before and after."""

    project: str
    name: str
    kind: str
    command: str
    before: Tally
    after: Tally
    output: str = ""


@dataclass(frozen=True)
class Proof:
    """Whether the checks ran one update."""

    name: str
    project: str
    proven: bool
    summary: str
    sites: int = 0
    untested: tuple[Use, ...] = ()


@dataclass(frozen=True)
class Moved:
    """A package whose installed version differs. An empty side means that it came or went."""

    name: str
    old: str
    new: str


@dataclass(frozen=True)
class Verification:
    verdict: Verdict
    reasons: tuple[str, ...] = ()
    gates: tuple[Gate, ...] = ()
    proofs: tuple[Proof, ...] = ()
    checks: tuple[Comparison, ...] = ()
    impacts: tuple[Impact, ...] = ()
    moved: tuple[Moved, ...] = ()
    concerns: tuple[str, ...] = ()  # Each of these escalates the group, whatever the verdict.
    notes: tuple[str, ...] = ()  # Worth knowing, and no more: what was inferred, what fails already.

    @property
    def audited(self) -> bool:
        return any(gate.number == 6 and gate.status == "passed" for gate in self.gates)
