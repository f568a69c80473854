"""Installs one project afresh at a commit, runs its checks, and sets them beside the baseline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

from runs.checks.run import NOTHING, run_check
from runs.checks.values import Check, CheckResult, Trace, Watch
from runs.ecosystems.installing import Installed
from runs.ecosystems.values import Project
from runs.impact.uses import find_uses
from runs.impact.values import Affected, Impact, Use
from runs.trial import flakes
from runs.trial.baseline import baseline, build
from runs.trial.bench import Bench, Ground, Key
from runs.trial.draft import Draft, file_changes
from runs.trial.impacts import impacts, supported_runtimes
from runs.verify.edits import Edit, call_sites, functions
from runs.verify.facts import Observation, Pair, failing, passing
from runs.verify.installed import copies
from runs.verify.proof import no_longer_run
from runs.verify.trees import CODE

Run = Callable[[Check, Sequence[str]], CheckResult]


@dataclass(frozen=True)
class Depth:
    """How much of the checks to run. Only a run without `focus` can end in a verdict that is shown."""

    focus: Mapping[tuple[str, str], Sequence[str]] | None = None  # By folder and check; no ids means all.
    reruns: int = flakes.RERUNS  # Of a new failure, to tell flaky from broken.


class Superseded(Exception):
    """The baseline settled on another environment than the one this trial was started on."""


def observe(bench: Bench, draft: Draft, place: Key, depth: Depth) -> Observation:
    laid, pins = draft.grounds[place], draft.pins[place]
    project, plan = laid.setup.project, laid.setup.plan
    updates = tuple(update for update in draft.updates if project.folder in update.projects)
    with bench.source.checkout(draft.commit) as checkout:
        space = bench.workspace(checkout)
        old = laid.environment.packages  # Waiting for it spares downloading everything twice.
        environment = build(space, laid.setup, pins)
        new = environment.packages
        rewritten = tuple(checkout.modified())
        others, moving = bench.source.nested(project), _moving(laid, draft, new)
        uses = find_uses(checkout.tree, project.folder, place[0], moving, others)
        repaired = draft.commit != draft.bumped
        earlier = find_uses(bench.source.root, project.folder, place[0], moving, others) if repaired else ()
        altered = _edits(bench, draft, project, earlier, uses) if repaired and depth.focus is None else []
        watch = _watch(draft, new, uses, altered)

        def run(check: Check, only: Sequence[str]) -> CheckResult:
            return run_check(space, environment, plan, check, watch, only)

        chosen = (
            {one.name: () for one in plan.checks} if depth.focus is None else _chosen(depth, project.folder)
        )
        results = [run(check, chosen[check.name]) for check in plan.checks if check.name in chosen]
        settled = baseline(bench, project)
        if settled.ground is not laid:
            raise Superseded
        before = {result.check.name: result for result in settled.results}
        if repaired and depth.focus is None:
            results = [_second_look(before[after.check.name], after, watch, run) for after in results]
        elif len(draft.families) > 1 and depth.focus is None:
            results = [_with_suspects(before[after.check.name], after, run) for after in results]
        pairs = [
            _pair(bench, laid, before[after.check.name], after, chosen[after.check.name], run, depth)
            for after in results
        ]
        seen = Observation(project, updates, old, new, tuple(pairs), uses, (), environment.command, rewritten)
        seen = replace(seen, earlier_uses=earlier, unreached=_unreached(bench, laid, altered, pairs))
        supported = supported_runtimes(bench, laid)
        found = impacts(bench, seen, notes=depth.focus is None)
        if depth.reruns and not repaired:
            found = _with_reach(bench, laid, found, pairs)
        return replace(seen, impacts=found, supported=supported)


def _chosen(depth: Depth, folder: str) -> dict[str, Sequence[str]]:
    return {name: ids for (where, name), ids in (depth.focus or {}).items() if where == folder}


def _moving(laid: Ground, draft: Draft, new: tuple[Installed, ...]) -> list[Installed]:
    """The updates, and the declared packages that moved with them, under their old import names too."""
    old = laid.environment.packages
    known = {(package.name, package.version) for package in old}
    declared = {one.name for one in laid.setup.project.dependencies if one.direct}
    moved = {package.name for package in new if (package.name, package.version) not in known}
    names = (moved & declared) | {update.name for update in draft.updates}
    return [package for package in (*new, *old) if package.name in names]


def _watch(draft: Draft, new: tuple[Installed, ...], uses: Sequence[Use], altered: Sequence[Edit]) -> Watch:
    targets = {
        one.name: one.version for update in draft.updates for one in copies(new, update, update.target)
    }
    lines = frozenset((use.file, use.line) for use in uses if use.runs)
    lines = lines.union(*(edit.after for edit in altered))
    return Watch(tuple(dict.fromkeys(update.name for update in draft.updates)), lines, targets)


def _edits(
    bench: Bench, draft: Draft, project: Project, earlier: Sequence[Use], uses: Sequence[Use]
) -> list[Edit]:
    changes = [change for change in file_changes(bench, draft) if change.repaired]
    nested = bench.source.nested(project)

    def is_own(path: str) -> bool:
        inside = PurePosixPath(path).is_relative_to
        language = path.endswith(CODE) and path.endswith(".py") == (project.ecosystem == "python")
        return language and inside(project.folder) and not any(map(inside, nested))

    bodies = (edit for change in changes if is_own(change.path) for edit in functions(change))
    return list(dict.fromkeys([*call_sites(changes, earlier, uses), *bodies]))


def _unreached(bench: Bench, laid: Ground, altered: list[Edit], pairs: Sequence[Pair]) -> tuple[str, ...]:
    """Code that was moved or removed is vouched for by the tests that reached it at the base."""
    left = [edit for edit in altered if not any(edit.after & pair.trace.lines for pair in pairs)]
    if any(pair.broken for pair in pairs):
        return ()
    for pair in sorted(pairs, key=lambda pair: not pair.is_test):
        if left:
            watch = Watch(lines=frozenset(line for edit in left for line in edit.before))
            run = _at_base(bench, laid, pair.before.check, watch)
            reached = _passing_trace(run(()), run).lines
            left = [edit for edit in left if not edit.before & reached]
    return tuple(edit.what for edit in left)


def _with_reach(
    bench: Bench, laid: Ground, found: tuple[Impact, ...], pairs: Sequence[Pair]
) -> tuple[Impact, ...]:
    """Tests that broke stop short of some sites, so the base is asked whether they get there."""
    doubtful = frozenset((a.use.file, a.use.line) for one in found for a in one.affected if a.tested is None)
    if not (doubtful and (broken := [pair for pair in pairs if pair.is_test and pair.broken])):
        return found
    runs = [_at_base(bench, laid, pair.before.check, Watch(lines=doubtful))(()) for pair in broken]
    reached = {line for result in runs for line in result.trace.lines}

    def answered(item: Affected) -> Affected:
        return replace(item, tested=item.tested or (item.use.file, item.use.line) in reached)

    return tuple(replace(one, affected=tuple(map(answered, one.affected))) for one in found)


def _second_look(before: CheckResult, after: CheckResult, watch: Watch, run: Run) -> CheckResult:
    """A light trace of a whole suite misses some calls, so tests that seem to avoid a package run alone."""
    doubted = {test for name in watch.packages for test in no_longer_run(before, after, name)}
    return _traced_alone(after, doubted, run)


def _with_suspects(before: CheckResult, after: CheckResult, run: Run) -> CheckResult:
    """What a broken test ran points to the culprit, which spares halving the group again and again."""
    tests = after.tests or {}
    return _traced_alone(
        after, {one for one in passing(before) & failing(after) if tests[one].unobserved}, run
    )


def _traced_alone(result: CheckResult, names: set[str], run: Run) -> CheckResult:
    if not names:
        return result
    tests = dict(result.tests or {})
    again = run(result.check, sorted(names) if len(names) <= flakes.MOST_IDS else ()).tests or {}
    tests |= {
        name: again[name] for name in names & again.keys() if again[name].outcome == tests[name].outcome
    }
    return replace(result, tests=tests)


def _pair(
    bench: Bench,
    laid: Ground,
    before: CheckResult,
    after: CheckResult,
    only: Sequence[str],
    run: Run,
    depth: Depth,
) -> Pair:
    lost = (passing(before) & set(only) if only else passing(before)) - passing(after)
    found = flakes.Regressions(lost, set(), set())
    if lost and depth.reruns and after.ending == "exited":
        bench.journal.note("Running the new failures again, to tell flaky from broken.")
        found = flakes.sort_out(
            lost,
            after,
            partial(run, after.check),
            _at_base(bench, laid, after.check),
            bench.memory.flaky(),
            depth.reruns,
        )
        bench.memory.add_flaky(found.excused)
    trace = after.trace if found.broken or only else _passing_trace(after, partial(run, after.check))
    broken, flaky, excused = (tuple(sorted(part)) for part in (found.broken, found.flaky, found.excused))
    return Pair(before, after, broken, flaky, excused, trace)


def _at_base(bench: Bench, laid: Ground, check: Check, watch: Watch = NOTHING) -> flakes.Rerun:
    def run(only: Sequence[str]) -> CheckResult:
        with laid.busy:
            return run_check(
                replace(laid.space, site=bench.site), laid.environment, laid.setup.plan, check, watch, only
            )

    return run


def _passing_trace(result: CheckResult, rerun: flakes.Rerun) -> Trace:
    """Only what ran in a passing test is proof. A line is seen once, so another test may have hidden it."""
    if not passing(result):
        return result.trace if not result.tests and (result.ok or result.findings) else Trace()
    first = _without_other_tests(result)
    if first == result.trace:
        return first
    second = _without_other_tests(rerun(sorted(passing(result))))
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
