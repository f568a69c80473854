"""Installs one project afresh at a commit, runs its checks, and sets them beside the baseline."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from runs.checks.values import Watch
from runs.ecosystems.installing import Environment, Installed
from runs.forges.checkout import Checkout
from runs.impact.uses import find_uses
from runs.impact.values import Use
from runs.trial import flakes, looks
from runs.trial.baseline import baseline, build
from runs.trial.bench import Bench, Ground, Key
from runs.trial.draft import Draft, file_changes
from runs.trial.impacts import impacts, supported_runtimes, with_trace
from runs.trial.runner import Runner
from runs.verify.edits import Edit, call_sites, functions
from runs.verify.facts import Observation, Pair, passing
from runs.verify.installed import copies
from runs.verify.proof import new_calls
from runs.verify.trees import CODE


@dataclass(frozen=True)
class Depth:
    """How much of the checks to run. Only a run without `focus` can end in a verdict that is shown."""

    focus: Mapping[tuple[str, str], Sequence[str]] | None = None  # By folder and check; no ids means all.
    reruns: int = flakes.RERUNS  # Of a new failure, to tell flaky from broken.


class Superseded(Exception):
    """The baseline settled on another environment than the one this trial was started on."""


def observe(bench: Bench, draft: Draft, place: Key, depth: Depth) -> Observation:
    laid, repaired = draft.grounds[place], draft.commit != draft.bumped
    with bench.source.checkout(draft.commit) as checkout:
        space = bench.workspace(checkout)
        if laid.setup.project.ecosystem != "python":  # Only uv shares a download between two installs.
            laid.built.result()
        environment = build(space, laid.setup, draft.pins[place])
        seen = _installed(bench, draft, laid, checkout, environment)
        altered = _edits(bench, draft, seen) if repaired and depth.focus is None else []
        runner = Runner(space, environment, laid.setup.plan, _watch(draft, seen.new, seen.uses, altered))
        with ThreadPoolExecutor(1) as pool:
            assessed = pool.submit(impacts, bench, seen, notes=depth.focus is None)
            base, pairs = Runner.at_base(bench, laid), _pairs(bench, draft, laid, runner, depth)
        seen = replace(seen, pairs=pairs, unreached=looks.unreached(base, altered, pairs))
        found = tuple(with_trace(impact, seen) for impact in assessed.result())
        if depth.reruns and not repaired:
            found = looks.with_reach(base, found, pairs)
        seen = replace(seen, impacts=found, supported=supported_runtimes(bench, laid))
        if depth.focus is not None or any(pair.broken for pair in pairs):
            return seen
        sites = new_calls(seen, file_changes(bench, draft) if repaired else ())
        return replace(seen, pairs=looks.without_skipped_calls(runner, checkout, sites, pairs))


def _installed(
    bench: Bench, draft: Draft, laid: Ground, checkout: Checkout, environment: Environment
) -> Observation:
    """What can be seen before any check has run."""
    project, old, new = laid.setup.project, laid.environment.packages, environment.packages
    others, moving = bench.source.nested(project), _moving(laid, draft, new)

    def uses(root: Path) -> tuple[Use, ...]:
        return find_uses(root, project.folder, project.ecosystem, moving, others)

    return Observation(
        project,
        tuple(update for update in draft.updates if project.folder in update.projects),
        old,
        new,
        uses=uses(checkout.tree),
        install=environment.command,
        rewritten=tuple(checkout.modified()),
        earlier_uses=uses(bench.source.root) if draft.commit != draft.bumped else (),
    )


def _pairs(bench: Bench, draft: Draft, laid: Ground, runner: Runner, depth: Depth) -> tuple[Pair, ...]:
    project, checks = laid.setup.project, laid.setup.plan.checks
    focus = {(project.folder, one.name): () for one in checks} if depth.focus is None else depth.focus
    chosen = [(one, focus[project.folder, one.name]) for one in checks if (project.folder, one.name) in focus]
    results = [(runner.run(check, only), only) for check, only in chosen]
    settled = baseline(bench, project)
    if settled.ground is not laid:
        raise Superseded
    earlier, pairs = {result.check.name: result for result in settled.results}, []
    for after, only in results:
        before = earlier[after.check.name]
        if depth.focus is None and draft.commit != draft.bumped:
            after = looks.with_detours_checked(runner, before, after)
        elif depth.focus is None and len(draft.families) > 1:
            after = looks.with_suspects(runner, before, after)
        pairs.append(_pair(bench, laid, runner, Pair(before, after), only, depth.reruns))
    return tuple(pairs)


def _pair(bench: Bench, laid: Ground, runner: Runner, pair: Pair, only: Sequence[str], reruns: int) -> Pair:
    before, after = pair.before, pair.after
    lost = (passing(before) & set(only) if only else passing(before)) - passing(after)
    found = flakes.Regressions(lost, set(), set())
    if lost and reruns and after.ending == "exited":
        bench.journal.note("Running the new failures again, to tell flaky from broken.")
        here, there = (partial(one.run, after.check) for one in (runner, Runner.at_base(bench, laid)))
        found = flakes.sort_out(lost, after, here, there, bench.memory.flaky(), reruns)
        bench.memory.add_flaky(found.excused)
    trace = after.trace if found.broken or only else runner.passing_trace(after)
    broken, flaky, excused = (tuple(sorted(part)) for part in (found.broken, found.flaky, found.excused))
    return Pair(before, after, broken, flaky, excused, trace)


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


def _edits(bench: Bench, draft: Draft, seen: Observation) -> list[Edit]:
    project = seen.project
    changes = [change for change in file_changes(bench, draft) if change.repaired]
    nested = bench.source.nested(project)

    def is_own(path: str) -> bool:
        inside = PurePosixPath(path).is_relative_to
        language = path.endswith(CODE) and path.endswith(".py") == (project.ecosystem == "python")
        return language and inside(project.folder) and not any(map(inside, nested))

    bodies = (edit for change in changes if is_own(change.path) for edit in functions(change))
    return list(dict.fromkeys([*call_sites(changes, seen.earlier_uses, seen.uses), *bodies]))
