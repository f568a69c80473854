"""Tells a test that the upgrade broke from one that passes only sometimes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from runs.checks.values import CheckResult
from runs.verify.facts import failing, passing

Rerun = Callable[[Sequence[str]], CheckResult]  # With no ids it runs the whole check.
RERUNS = 2
MOST_IDS = 200


@dataclass(frozen=True)
class Regressions:
    broken: set[str]
    flaky: set[str]  # Only since the upgrade.
    excused: set[str]  # At the baseline too.


def sort_out(
    lost: set[str], first: CheckResult, after: Rerun, before: Rerun, known: Collection[str], reruns: int
) -> Regressions:
    """`lost` passed at the baseline and not in `first`. `known` flaked at an earlier baseline."""
    broken = _never_pass(lost, lambda: after(sorted(lost) if len(lost) <= MOST_IDS else ()), reruns)
    unsteady = lost - broken
    excused = unsteady & set(known)
    # Ids that hold a time or a random value go missing between any two runs.
    renamed = broken - set(first.tests or ()) if first.ok and not failing(first) else set()
    if doubtful := (unsteady | renamed) - excused:
        # Whole runs only: a test that needs its neighbours fails alone on either side.
        excused |= doubtful - _always_pass(doubtful, lambda: before(()))
    if alone := unsteady - excused:
        broken |= _never_pass(alone, lambda: after(()))
    # One that is known to flake may just be unlucky, which is no pass, but no failure either.
    unlucky = (broken & set(known)) - excused
    broken -= excused | unlucky
    return Regressions(broken, lost - broken - excused, excused)


def _never_pass(tests: set[str], run: Callable[[], CheckResult], times: int = RERUNS) -> set[str]:
    for _ in range(times):
        tests = tests - passing(run()) if tests else tests
    return tests


def _always_pass(tests: set[str], run: Callable[[], CheckResult]) -> set[str]:
    for _ in range(RERUNS):
        tests = tests & passing(run()) if tests else tests
    return tests
