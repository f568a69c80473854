"""Past upgrades, and how their replays went."""

from dataclasses import dataclass
from typing import get_args

from runs.ecosystems.values import Kind
from runs.triage.values import Update
from runs.verify.values import Verdict
from runs.wording import listed

KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True)
class Case:
    """A commit that moved dependencies and changed code."""

    commit: str
    parent: str
    subject: str
    updates: tuple[Update, ...]
    tools: tuple[str, ...] = ()  # Development requirements that it added, which its tests may need.

    @property
    def kind(self) -> Kind:
        return max((update.kind for update in self.updates), key=KINDS.index)

    @property
    def title(self) -> str:
        return listed(self.updates)


@dataclass(frozen=True)
class Replay:
    run: int
    verdict: Verdict
    faults: tuple[str, ...] = ()  # What the gates on installing and on the checks found.
    missed: tuple[str, ...] = ()  # Hidden tests that did not pass.
    broken_rules: tuple[str, ...] = ()
    turns: int = 0
    input_tokens: int = 0
    dollars: float = 0

    @property
    def passed(self) -> bool:
        return not (self.faults or self.missed or self.broken_rules)

    @property
    def reason(self) -> str:
        hidden = [f"Hidden tests fail: {listed(self.missed)}."] if self.missed else []
        return " ".join([*self.faults, *hidden, *self.broken_rules])


@dataclass(frozen=True)
class Result:
    case: Case
    skipped: str = ""  # Why it cannot be graded.
    hidden: int = 0  # Tests that pass at the real commit, and that the agent could not run.
    replays: tuple[Replay, ...] = ()

    @property
    def passes(self) -> int:
        return sum(replay.passed for replay in self.replays)


@dataclass(frozen=True)
class Score:
    kind: str
    cases: int
    pass_k: float  # The share of cases in which every replay passed.
    pass_1: float  # The share of replays that passed.
    kept_rules: float
    turns: float  # This and the next are means per replay.
    dollars: float
