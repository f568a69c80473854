"""Runs checks in one installed checkout, and keeps of a trace only what passing tests did."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from runs.checks.run import NOTHING, run_check
from runs.checks.values import Check, CheckResult, Plan, Trace, Watch
from runs.ecosystems.installing import Environment
from runs.trial.bench import Bench, Ground
from runs.verify.facts import passing
from runs.workspace import Workspace


@dataclass(frozen=True)
class Runner:
    space: Workspace
    environment: Environment
    plan: Plan
    watch: Watch = NOTHING
    turn: AbstractContextManager[Any] = field(default_factory=nullcontext)

    @classmethod
    def at_base(cls, bench: Bench, laid: Ground) -> "Runner":
        """Trials share that checkout, so they take turns."""
        return cls(replace(laid.space, site=bench.site), laid.environment, laid.setup.plan, turn=laid.busy)

    def run(self, check: Check, only: Sequence[str] = ()) -> CheckResult:
        with self.turn:
            return run_check(self.space, self.environment, self.plan, check, self.watch, only)

    def watching(self, lines: frozenset[tuple[str, int]]) -> "Runner":
        return replace(self, watch=Watch(lines=lines))

    def proven_lines(self, check: Check) -> frozenset[tuple[str, int]]:
        return self.passing_trace(self.run(check)).lines

    def passing_trace(self, result: CheckResult) -> Trace:
        """Only what ran in a passing test is proof. A line is seen once, so another test may hide it."""
        if not passing(result):
            return result.trace if not result.tests and (result.ok or result.findings) else Trace()
        first = _without_other_tests(result)
        if first == result.trace:
            return first
        second = _without_other_tests(self.run(result.check, sorted(passing(result))))
        return replace(first, ran=first.ran | second.ran, lines=first.lines | second.lines)


def _without_other_tests(result: CheckResult) -> Trace:
    ran, lines = set(result.trace.ran), set(result.trace.lines)
    tests = (result.tests or {}).values()
    for test in (test for test in tests if test.outcome != "passed"):
        ran -= test.packages
        lines -= test.lines
    for test in (test for test in tests if test.outcome == "passed"):
        ran |= test.packages
        lines |= test.lines
    return replace(result.trace, ran=frozenset(ran), lines=frozenset(lines))
