"""Repairs a trial, cheapest first: codemods, then the agent."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace

from runs import files
from runs.agent.values import Briefing, Meter, ModelAccess, Repair
from runs.checks.values import CheckResult
from runs.ecosystems import catalog
from runs.ecosystems.scan import examine
from runs.ecosystems.values import Finding
from runs.impact.codemods import applicable, apply_codemods
from runs.trial.baseline import baseline, build, has_green
from runs.trial.bench import Bench
from runs.trial.desk import Desk, failures
from runs.trial.draft import Draft, amend
from runs.trial.lessons import library_mappings
from runs.trial.outcome import outcome
from runs.trial.trial import Trial, protection, verify
from runs.trial.values import Outcome

NO_KEY = "No model key is set, so nothing was repaired. Add one in Settings, or set ANTHROPIC_API_KEY."
REPAIRABLE = {2, 3, 7}  # No edit to the source mends a lock that fails or a new advisory.


@dataclass(frozen=True)
class Agent:
    access: ModelAccess
    meter: Meter
    secrets: Sequence[str] = ()
    lessons: tuple[str, ...] = ()
    logs: tuple[CheckResult, ...] = ()  # What failed on the forge.


def wants_repair(bench: Bench, trial: Trial) -> bool:
    """Never on an environment in which no test passed to begin with."""
    if not trial.draft or not trial.observations:
        return False
    baselines = [baseline(bench, project).results for project in trial.draft.projects]
    tested = [results for results in baselines if any(one.check.kind == "test" for one in results)]
    if tested and not any(map(has_green, tested)):
        return False
    if trial.failed:
        return {gate.number for gate in trial.failed_gates} <= REPAIRABLE
    major = any(update.kind == "major" for update in trial.draft.updates)
    return major and bool(_outdated_files(bench, trial))


def with_codemods(bench: Bench, trial: Trial) -> Trial:
    draft = trial.draft
    steps = _steps(trial)
    if not (draft and wants_repair(bench, trial) and applicable(draft.updates[0].ecosystem, steps)):
        return trial
    bench.journal.step("Codemods")
    contents: dict[str, bytes | None] = {}
    ran: list[str] = []
    guard = protection(bench, draft)
    for seen, (place, laid) in zip(trial.observations, draft.grounds.items(), strict=True):
        paths = sorted({use.file for use in seen.uses if not guard.kind(use.file)})
        with bench.source.checkout(draft.commit) as checkout:
            space = bench.workspace(checkout)
            environment = build(space, laid.setup, draft.pins[place])
            earlier = {*checkout.modified(), *checkout.added()}
            ran += apply_codemods(space, environment, seen.folder, steps, paths)
            touched = {*checkout.modified(), *checkout.added()} - earlier - draft.dependency_files
            contents |= checkout.contents([path for path in touched if not guard.kind(path)])
    if not contents:
        return trial
    after = verify(bench, replace(amend(bench, draft, contents), codemods=tuple(dict.fromkeys(ran))))
    return after if _damage(after) <= _damage(trial) else trial


def repair(bench: Bench, first: Trial, trial: Trial, agent: Agent | None, request: str = "") -> Outcome:
    """`first` is the trial of the bare upgrade, and `trial` is where to go on from."""
    if not (request or wants_repair(bench, trial)):
        return outcome(bench, trial, first)
    if not agent:
        return replace(outcome(bench, trial, first), stopped=NO_KEY if trial.failed or request else "")
    start, results = trial, list[Repair]()
    while trial.draft and len(results) < bench.policy.budget.attempts:
        bench.journal.step(f"Repair, attempt {len(results) + 1}" if results else "Repair")
        desk = Desk(bench, trial, trial.draft)
        results.append(_ask(bench, agent, _briefing(bench, trial, desk, agent, request), desk))
        bench.journal.step("Verify")
        trial = desk.verified()
        if not trial.failed or results[-1].ending not in ("finished", "turns", "truncated"):
            break
    if trial.failed and not start.failed and not request:
        bench.journal.note("The migration of deprecated uses broke a gate, so it is left out.")
        return outcome(bench, start, first)
    last = results[-1] if results else Repair("finished", "The policy allows no repair attempts.")
    report = next(
        (one.report for one in reversed(results) if one.report.changed or one.report.broke), last.report
    )
    done = replace(outcome(bench, trial, first), report=report, attempts=len(results), stopped=last.detail)
    lessons = library_mappings(desk, report.mappings) if results and done.verdict == "verified" else ()
    return replace(done, lessons=lessons, out_of_budget=last.ending in ("money", "time"))


def _ask(bench: Bench, agent: Agent, briefing: Briefing, desk: Desk) -> Repair:
    from runs.agent import loop  # The SDK takes a second to import, and most runs never need it.

    budget = bench.policy.budget
    seconds = budget.run_minutes * 60 / budget.attempts
    return loop.repair(
        agent.access, briefing, desk, agent.meter, turns=budget.turns, seconds=seconds, secrets=agent.secrets
    )


def _briefing(bench: Bench, trial: Trial, desk: Desk, agent: Agent, request: str) -> Briefing:
    draft, root = desk.draft, bench.source.root
    guides = (
        files.read_text(root, posixpath.join(folder, "AGENTS.md"))
        for folder in dict.fromkeys([".", desk.folder])
    )
    return Briefing(
        ecosystem=draft.updates[0].ecosystem,
        folder=desk.folder,
        updates=_steps(trial),
        ranges=_ranges(bench, trial, desk),
        uses=_editable_uses(trial, desk),
        failures=(*failures(trial), *agent.logs),
        impacts=trial.verification.impacts,
        findings=tuple(gate.summary for gate in trial.failed_gates) if draft.commit != draft.bumped else (),
        earlier=bench.source.mirror.diff(draft.bumped, draft.commit),
        request=request,
        instructions="\n\n".join(filter(None, [bench.policy.notes, *guides])),
        lessons=agent.lessons,
        companions=_companions(bench, trial, draft),
    )


def _steps(trial: Trial) -> tuple[tuple[str, str, str], ...]:
    old = {moved.name: moved.old for moved in trial.verification.moved}
    updates = [update for family in trial.families for update in family]
    return tuple((one.name, one.current or old.get(one.name, ""), one.target) for one in updates)


def _ranges(bench: Bench, trial: Trial, desk: Desk) -> tuple[str, ...]:
    """What else the repair has to work on, which a library's users would otherwise find out."""
    old = {name: version for name, version, _ in _steps(trial) if version}
    places = {(project.ecosystem, project.folder) for project in desk.draft.projects}
    declared = [
        f"{one.file} still admits {one.name} {old[one.name]}: {one.spec or 'any version'}"
        for project in bench.source.read(desk.tree).projects
        if project.library and (project.ecosystem, project.folder) in places
        for one in project.dependencies
        if one.name in old and one.direct and one.scope == "runtime"
        if catalog.versions(one.ecosystem).admits(one.spec, old[one.name])
    ]
    runtimes = dict.fromkeys(version for seen in trial.observations for version in seen.supported)
    return (*dict.fromkeys(declared), *[f"Supported runtimes: {', '.join(runtimes)}"] * bool(runtimes))


def _editable_uses(trial: Trial, desk: Desk) -> tuple[tuple[str, int], ...]:
    names = {update.name for update in desk.draft.updates}
    uses = [use for seen in trial.observations for use in seen.uses if use.package in names]
    protected = {file for file in {use.file for use in uses} if desk.protection.kind(file)}
    return tuple(dict.fromkeys((use.file, use.line) for use in uses if use.file not in protected))


def _companions(bench: Bench, trial: Trial, draft: Draft) -> tuple[str, ...]:
    names = {update.name for update in draft.updates}
    installed = {
        one.name: one for seen in trial.observations for one in seen.new if names & set(one.requires)
    }
    declared = {
        one.name: one for project in draft.projects for one in project.dependencies if not one.unmanaged
    }
    asked = [
        replace(declared[name], current=installed[name].version)
        for name in (installed.keys() & declared) - names
    ]
    findings, _ = examine(asked[:20], bench.lookup, dates=False)
    return tuple(sorted(map(_newer, findings)))


def _newer(finding: Finding) -> str:
    """The nearest releases come first, since one of them is usually the smallest move that works."""
    offers = [release.version for release in finding.offers]
    shown = [*offers[:5], "…", *offers[-2:]] if len(offers) > 8 else offers
    newer = ", ".join(shown) or finding.error or finding.held or "none"
    return f"{finding.dependency.name} {finding.dependency.current} (newer: {newer})"


def _outdated_files(bench: Bench, trial: Trial) -> set[str]:
    """Files that the agent may edit and that use something deprecated."""
    uses = [
        item.use
        for impact in trial.verification.impacts
        for item in impact.affected
        if item.change.kind == "deprecated"
    ]
    guard = protection(bench, trial.draft) if trial.draft else None
    return {use.file for use in uses if guard and not use.guarded and not guard.kind(use.file)}


def _damage(trial: Trial) -> tuple[bool, int]:
    hopeless = not {gate.number for gate in trial.failed_gates} <= REPAIRABLE
    return hopeless, sum(1 + len(gate.details) for gate in trial.failed_gates)
