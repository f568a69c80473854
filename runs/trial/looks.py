"""Further runs, each made only where the first trace leaves a question open."""

from collections.abc import Sequence
from dataclasses import replace

from runs import files
from runs.checks.values import CheckResult
from runs.forges.checkout import Checkout
from runs.impact.values import Affected, Impact, Use
from runs.trial import flakes
from runs.trial.runner import Runner
from runs.verify.branches import set_apart
from runs.verify.edits import Edit
from runs.verify.facts import Pair, failing, passing
from runs.verify.proof import no_longer_run


def with_detours_checked(runner: Runner, before: CheckResult, after: CheckResult) -> CheckResult:
    """A light trace of a whole suite misses some calls, so tests that seem to avoid a package run alone."""
    doubted = {test for name in runner.watch.packages for test in no_longer_run(before, after, name)}
    return _traced_alone(runner, after, doubted)


def with_suspects(runner: Runner, before: CheckResult, after: CheckResult) -> CheckResult:
    """What a broken test ran points to the culprit, which spares halving the group again and again."""
    tests = after.tests or {}
    unseen = {name for name in passing(before) & failing(after) if tests[name].unobserved}
    return _traced_alone(runner, after, unseen)


def _traced_alone(runner: Runner, result: CheckResult, names: set[str]) -> CheckResult:
    if not names:
        return result
    tests = result.tests or {}
    again = runner.run(result.check, sorted(names) if len(names) <= flakes.MOST_IDS else ()).tests or {}
    alike = {name: again[name] for name in names & again.keys() if again[name].outcome == tests[name].outcome}
    return replace(result, tests={**tests, **alike})


def unreached(base: Runner, altered: Sequence[Edit], pairs: Sequence[Pair]) -> tuple[str, ...]:
    """Code that was moved or removed is vouched for by the tests that reached it at the base."""
    if any(pair.broken for pair in pairs):
        return ()
    left = [edit for edit in altered if not any(edit.after & pair.trace.lines for pair in pairs)]
    for pair in sorted(pairs, key=lambda pair: not pair.is_test):
        if left:
            lines = frozenset(line for edit in left for line in edit.before)
            reached = base.watching(lines).proven_lines(pair.before.check)
            left = [edit for edit in left if not edit.before & reached]
    return tuple(edit.what for edit in left)


def with_reach(base: Runner, found: tuple[Impact, ...], pairs: Sequence[Pair]) -> tuple[Impact, ...]:
    """Tests that broke stop short of some sites, so the base is asked whether they get there."""
    doubtful = frozenset((a.use.file, a.use.line) for one in found for a in one.affected if a.tested is None)
    if not (doubtful and (broken := [pair for pair in pairs if pair.is_test and pair.broken])):
        return found
    reached = {line for pair in broken for line in base.watching(doubtful).run(pair.before.check).trace.lines}

    def answered(item: Affected) -> Affected:
        return replace(item, tested=item.tested or (item.use.file, item.use.line) in reached)

    return tuple(replace(one, affected=tuple(map(answered, one.affected))) for one in found)


def without_skipped_calls(
    runner: Runner, checkout: Checkout, sites: Sequence[Use], pairs: Sequence[Pair]
) -> tuple[Pair, ...]:
    """Drops the lines that ran without making their call. It changes the checkout, so it comes last."""
    reached = [use for use in sites if any((use.file, use.line) in pair.trace.lines for pair in pairs)]
    doubted: dict[tuple[str, int], tuple[str, int]] = {}
    for path in {use.file for use in reached}:
        own = [use for use in reached if use.file == path]
        content, moved = set_apart(path, checkout.mirror.read(checkout.commit, path) or b"", own)
        doubted |= {(path, now): (path, was) for now, was in moved.items()}
        if moved:
            files.write_bytes(checkout.tree, path, content)
    checks = [pair.after.check for pair in pairs if not pair.trace.lines.isdisjoint(doubted.values())]
    made = {line for check in checks for line in runner.watching(frozenset(doubted)).proven_lines(check)}
    skipped = {was for now, was in doubted.items() if now not in made}
    return tuple(replace(pair, trace=replace(pair.trace, lines=pair.trace.lines - skipped)) for pair in pairs)
