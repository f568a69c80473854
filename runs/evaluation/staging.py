"""Sets a case up so that the agent knows only what the parent commit knew."""

import tempfile
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from runs.evaluation.grading import Marking, Ungradable
from runs.evaluation.history import ending_at
from runs.evaluation.values import Case
from runs.forges.mirror import Mirror
from runs.triage.policy import Budget, Policy, load_policy
from runs.trial.bench import Bench
from runs.trial.repair import wants_repair, with_codemods
from runs.trial.source import Source
from runs.trial.trial import Trial, attempt
from runs.trial.values import Outcome


@dataclass(frozen=True)
class Past(Source):
    """An old commit under today's budget. Today's notes are left out, since they may tell the answer."""

    budget: Budget = field(default_factory=Budget)

    @cached_property
    def policy(self) -> Policy:
        notes = load_policy("", self.policy_file, "").notes
        return super().policy.model_copy(update={"budget": self.budget, "notes": notes})


@dataclass(frozen=True)
class Forgetful:
    """A test that flaked years ago must not be excused in today's runs."""

    tests: set[str] = field(default_factory=set)

    def recall(self, digest: str) -> bytes | None:
        return None

    def keep(self, digest: str, data: bytes) -> None:
        pass

    def flaky(self) -> Collection[str]:
        return set(self.tests)

    def add_flaky(self, tests: Collection[str]) -> None:
        self.tests.update(tests)


@dataclass(frozen=True)
class Stage:
    """All that the replays of one case share, none of which involves the model."""

    bench: Bench
    first: Trial
    start: Trial  # After the codemods.
    marking: Marking

    @classmethod
    def make(cls, bench: Bench, case: Case, whole: Mirror) -> "Stage":
        """`bench` is on a mirror that ends at the parent commit, and `whole` holds the real one too."""
        first = attempt(bench, [case.updates])
        if not first.failed:
            raise Ungradable("The upgrade passes the gates without any change to the code.")
        if not (first.draft and first.observations):
            raise Ungradable(f"The upgrade does not install today. {first.verification.reasons[0]}")
        if not wants_repair(bench, first):
            raise Ungradable("No test passes at the parent commit today, or what fails is not the code.")
        bench.journal.step("Run the real commit's tests")
        judge = _on(bench, whole, case.commit)
        _send(bench, judge, first.draft.commit)
        marking = Marking.make(judge, case, first.draft)
        return cls(bench, first, with_codemods(bench, first), marking)

    def fresh_bench(self) -> Bench:
        """Checks can read the mirror, so each replay has its own, without the others' repairs."""
        tip = self.start.draft.commit if self.start.draft else self.bench.source.base
        return _on(self.bench, self.bench.source.mirror, tip)

    def missed(self, bench: Bench, outcome: Outcome) -> tuple[str, ...]:
        _send(bench, self.marking.bench, outcome.commit or outcome.base)
        return self.marking.missed(outcome)


def _on(bench: Bench, mirror: Mirror, commit: str) -> Bench:
    source = bench.source
    folder = Path(tempfile.mkdtemp(dir=source.scratch), "git")
    cut = ending_at(mirror, [commit, *source.submodules.values()], folder)
    return replace(bench, source=replace(source, mirror=cut))


def _send(sender: Bench, receiver: Bench, commit: str) -> None:
    if commit != sender.source.base:
        receiver.source.mirror.unbundle(sender.source.mirror.bundle(sender.source.base, commit))
