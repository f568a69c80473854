"""A worker's side of one group's run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from django.db import transaction
from unidiff.patch import PatchSet

from runs.checks.values import CheckResult
from runs.ecosystems import catalog
from runs.ecosystems.scan import examine
from runs.ecosystems.values import Dependency, Release
from runs.errors import UserError
from runs.models import Evidence, Group, Run
from runs.pipeline import access, benches, forges, jobs, lessons, preflight, readiness, records
from runs.pipeline.budget import Meter
from runs.pipeline.jobs import Lease
from runs.pipeline.log import RunLog
from runs.pipeline.running import give_up_on_crashes, running
from runs.triage.decision import Ruling, rule
from runs.triage.values import Family, Update
from runs.trial.baseline import BrokenEnvironment, ground
from runs.trial.bench import Bench
from runs.trial.draft import flat
from runs.trial.outcome import by_family, carrying, outcome
from runs.trial.repair import Agent, repair, with_codemods
from runs.trial.trial import Trial, attempt
from runs.trial.values import Outcome
from runs.verify.privacy import declaration
from runs.verify.values import Verification
from runs.wording import listed


def work(lease: Lease) -> None:
    run = Run.objects.filter(pk=lease.job.subject, state__in=Run.ACTIVE).first()
    if not (run and run.group):
        return
    with running(run, lease) as log:
        give_up_on_crashes(run, lease)
        if Group.objects.filter(run=run).exists():  # Its worker died just after saving the result.
            return
        log.step("Preflight")
        repository, refresh = run.repository, run.kind == Run.Kind.REFRESH
        preflight.check_all([preflight.sandbox_starts, partial(preflight.forge_accepts, repository)])
        base = forges.fetch_base(repository, published=refresh)
        free = partial(preflight.branch_is_free, repository, run.group.branch, forges.upstream(repository))
        preflight.check_all([partial(preflight.base_is_published, repository, base), free])
        with (
            benches.open_source(repository, base, log) as source,
            benches.open_bench(repository, source, log) as bench,
        ):
            upgrade(bench, run, records.families_of(run.group), log, lease)


def upgrade(bench: Bench, run: Run, families: Sequence[Family], log: RunLog, lease: Lease) -> None:
    bench = aimed_at(bench, flat(families))
    log.step("Baseline")
    try:
        result = _try(bench, run, families, log)
    except BrokenEnvironment as error:
        result = Outcome(tuple(families), bench.source.base, None, Verification("unverified", (str(error),)))
    readiness.record(run.repository, bench)
    conclude(bench, run, result, lease)


def aimed_at(bench: Bench, updates: Sequence[Update]) -> Bench:
    releases = _releases(bench, updates)
    needs = tuple(one.runtime for one in releases.values() if one.runtime)
    return replace(bench, wanted=tuple(updates), releases=releases, needs=needs)


def mend(
    bench: Bench, run: Run, first: Trial, start: Trial, log: RunLog, logs: tuple[CheckResult, ...] = ()
) -> Outcome:
    """Codemods, then the agent, within the run's budget."""
    model, meter = access.model_access(), Meter(run, log, bench.policy.budget)
    known = lessons.recall(flat(first.families))
    agent = Agent(model, meter, access.secrets(bench.site.registries), known, logs) if model else None
    return repair(bench, first, with_codemods(bench, start) if start is first else start, agent, run.request)


def conclude(bench: Bench, run: Run, result: Outcome, lease: Lease) -> Group:
    evidence = records.gather(bench, run, result)
    ruling = _ruling(bench, run, evidence.outcome)
    with transaction.atomic():
        lease.renew()
        if run.kind != Run.Kind.REFRESH:
            return records.save(evidence, ruling)
        if not (run.earlier and _same(run.earlier, evidence)):
            reason = "The base moved, and on it the change or its verdict is not what was approved."
            return records.save(
                evidence, replace(ruling, decision="escalated", reasons=(reason, *ruling.reasons))
            )
        group = records.save(evidence, ruling, Group.State.APPROVED)
        Group.objects.filter(pk=group.pk).update(approved_commit=run.commit)
        jobs.enqueue("publish", group.pk, run.repository)
        return group


def _try(bench: Bench, run: Run, families: Sequence[Family], log: RunLog) -> Outcome:
    for project in bench.source.affected(flat(families)):
        ground(bench, project)
    earlier = run.earlier.evidence.outcome if run.earlier else None
    if run.earlier and earlier and (earlier.repaired or earlier.added):
        restore(bench, run.earlier)
        trial = attempt(bench, families, make=carrying(earlier))
    else:
        trial = by_family(bench, attempt(bench, families))
    result = outcome(bench, trial) if run.kind == Run.Kind.REFRESH else mend(bench, run, trial, trial, log)
    if earlier and result.repaired and not result.report:
        return replace(result, report=earlier.report)
    return result


def restore(bench: Bench, run: Run) -> None:
    """Its commits may have been made by a worker on another host."""
    if run.evidence.bundle:
        bench.source.mirror.unbundle(bytes(run.evidence.bundle))


def _releases(bench: Bench, updates: Sequence[Update]) -> Mapping[tuple[str, str], Release]:
    found = {}
    for update in updates:
        key = catalog.versions(update.ecosystem).key
        declared = _declared(bench, update, update.name)
        if declared and all(one.current and key(one.current) >= key(update.target) for one in declared):
            raise UserError(f"{update.name} is at {declared[0].current} already. Scan the repository again.")
        asked = next(iter(declared), Dependency(update.ecosystem, update.name, "", update.projects[0]))
        offered = [one for one in bench.lookup.releases(asked) if key(one.version) == key(update.target)]
        if not offered:
            raise UserError(f"{update.name} has no release {update.target}. Choose another version.")
        found[update.name, update.target] = offered[0]
    return found


def _declared(bench: Bench, update: Update, name: str) -> list[Dependency]:
    projects = [one for one in bench.source.affected((update,)) if one.folder in update.projects]
    return [
        one for project in projects for one in project.dependencies if one.name == name and not one.unmanaged
    ]


def _ruling(bench: Bench, run: Run, result: Outcome) -> Ruling:
    ruling = rule(result, _way_out(bench, result) if result.conflicts else "")
    if result.commit is None and result.verdict == "unverified":
        return replace(ruling, decision="escalated", reasons=result.verification.reasons)
    if ruling.category != "security" and (outgrown := _outgrown(bench, result)):
        ruling = Ruling("blocked", "deferred", (outgrown,), "When the project moves to a newer runtime.")
    # A person who asked is waiting for the answer, and no sweep would come back to it.
    waited_for = run.kind != Run.Kind.TRIAL and ruling.decision == "deferred"
    return replace(ruling, decision="escalated", wake="") if waited_for else ruling


def _outgrown(bench: Bench, result: Outcome) -> str:
    """Why it could not be installed, where the cause is that the project's runtime is too old for it."""
    for update in () if result.commit else result.updates:
        needs = bench.releases.get((update.name, update.target), Release("")).runtime
        for project in bench.source.affected((update,)):
            runtime = ground(bench, project).setup.runtime.version
            if needs and not catalog.versions(update.ecosystem).supports(needs, runtime):
                return f"{update.name} needs runtime {needs}, and the project runs on {runtime}."
    return ""


def _way_out(bench: Bench, result: Outcome) -> str:
    """Whether the newest releases of the packages that cap this update, declared or not, still do."""
    update = result.updates[0]
    versions = catalog.versions(update.ecosystem)
    project = next(one for one in bench.source.affected((update,)) if one.folder in update.projects)
    held = ground(bench, project).pins.versions
    capping = [
        replace(declaration(project, name), current=held[name][-1], direct=True)
        for name in result.conflicts
        if held.get(name)
    ]
    findings, _ = examine(capping, bench.lookup, dates=False)
    details = bench.lookup.details([(one.dependency, one.target) for one in findings if one.target])
    freeing = [
        f"{name} to {version}"
        for (name, version), facts in details.items()
        if all(versions.admits(facts.requires.get(one.name, ""), one.target) for one in result.updates)
    ]
    if len(freeing) == len(result.conflicts):
        return f"Upgrading {listed(freeing)} first would free it."
    if len(details) + sum(one.status == "current" for one in findings) < len(result.conflicts):
        return "Whether a newer release does could not be found out."
    return f"Upgrading {listed(freeing)} would not be enough." if freeing else "No release of it does yet."


def _same(earlier: Run, evidence: Evidence) -> bool:
    """The same edits outside the lockfiles, the same versions inside them, and no worse a verdict."""
    old, new = earlier.evidence.outcome.verification, evidence.outcome.verification
    as_good = new.verdict in ("verified", old.verdict) and set(new.concerns) <= set(old.concerns)
    return as_good and set(new.moved) <= set(old.moved) and _edits(earlier.evidence) == _edits(evidence)


def _edits(evidence: Evidence) -> list[tuple[str, str]]:
    files = [file for file in PatchSet(evidence.diff) if file.path not in evidence.lockfiles]
    return [(file.path, str(line)) for file in files for hunk in file for line in hunk if not line.is_context]
