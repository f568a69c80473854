"""Installs one project afresh at a commit, runs its checks, and sets them beside the baseline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from runs.checks.run import run_check
from runs.checks.values import Check, CheckResult, Trace, Watch
from runs.ecosystems.installing import Installed
from runs.impact.uses import find_uses
from runs.impact.values import Use
from runs.trial import flakes
from runs.trial.baseline import baseline, build
from runs.trial.bench import Bench, Ground, Key
from runs.trial.draft import Draft
from runs.trial.impacts import impacts, supported_runtimes
from runs.verify.facts import Observation, Pair, failing, passing
from runs.verify.installed import copies
from runs.verify.proof import no_longer_run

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
        watch = _watch(draft, new, uses)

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
        if draft.commit != draft.bumped and depth.focus is None:
            results = [_second_look(before[after.check.name], after, watch, run) for after in results]
        pairs = [
            _pair(bench, laid, before[after.check.name], after, chosen[after.check.name], run, depth)
            for after in results
        ]
        seen = Observation(project, updates, old, new, tuple(pairs), uses, (), environment.command, rewritten)
        if draft.commit != draft.bumped:
            earlier = find_uses(bench.source.root, project.folder, place[0], moving, others)
            seen = replace(seen, earlier_uses=earlier)
        supported = supported_runtimes(bench, laid.setup)
        return replace(seen, impacts=impacts(bench, seen, notes=depth.focus is None), supported=supported)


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


def _watch(draft: Draft, new: tuple[Installed, ...], uses: Sequence[Use]) -> Watch:
    targets = {
        one.name: one.version for update in draft.updates for one in copies(new, update, update.target)
    }
    lines = frozenset((use.file, use.line) for use in uses if use.runs)
    return Watch(tuple(dict.fromkeys(update.name for update in draft.updates)), lines, targets)


def _second_look(before: CheckResult, after: CheckResult, watch: Watch, run: Run) -> CheckResult:
    """A light trace of a whole suite misses some calls, so tests that seem to avoid a package run alone."""
    doubted = sorted({test for name in watch.packages for test in no_longer_run(before, after, name)})
    if not doubted:
        return after
    again = run(after.check, doubted if len(doubted) <= flakes.MOST_IDS else ())
    seen = {test: (again.tests or {})[test] for test in passing(again).intersection(doubted)}
    return replace(after, tests={**(after.tests or {}), **seen})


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
            lambda ids: run(after.check, ids),
            _at_base(bench, laid, after.check),
            bench.memory.flaky(),
            depth.reruns,
        )
        bench.memory.add_flaky(found.excused)
    trace = after.trace if found.broken or only else _passing_trace(after, run)
    broken, flaky, excused = (tuple(sorted(part)) for part in (found.broken, found.flaky, found.excused))
    return Pair(before, after, broken, flaky, excused, trace)


def _at_base(bench: Bench, laid: Ground, check: Check) -> flakes.Rerun:
    def run(only: Sequence[str]) -> CheckResult:
        with laid.busy:
            return run_check(
                replace(laid.space, site=bench.site), laid.environment, laid.setup.plan, check, only=only
            )

    return run


def _passing_trace(result: CheckResult, run: Run) -> Trace:
    """What ran in a test that fails on both sides proves nothing, so the others are traced without it."""
    if result.tests is None or not failing(result):
        return result.trace if result.ok or result.findings or passing(result) else Trace()
    if not passing(result):
        return Trace()
    if not any(result.tests[name].packages for name in failing(result)):
        return result.trace
    again = run(result.check, sorted(passing(result)))
    if not failing(again):
        return again.trace
    ran = frozenset(name for test in passing(result) for name in result.tests[test].packages)
    return replace(result.trace, ran=ran, lines=frozenset())
