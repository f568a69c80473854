"""One repository's scan, triage, and the runs that follow."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone

from runs.ecosystems.values import Scan
from runs.models import Group, Installation, Repository, Run
from runs.pipeline import (
    benches,
    decisions,
    policies,
    preflight,
    publish,
    readiness,
    records,
    scanning,
    trials,
)
from runs.pipeline.budget import spent
from runs.pipeline.jobs import Lease
from runs.pipeline.log import Listener, RunLog
from runs.pipeline.reconcile import Ledger, defer, key, reconcile
from runs.pipeline.running import SWEEPS, end, give_up_on_crashes, running
from runs.triage import grouping
from runs.triage.decision import NEXT_TIME
from runs.triage.selection import select, worst_kind
from runs.triage.values import Proposal, Update
from runs.trial.baseline import BrokenEnvironment, baseline
from runs.trial.bench import Bench
from runs.trial.culprits import Found, Search
from runs.trial.draft import flat
from runs.trial.outcome import outcome
from runs.trial.repair import wants_repair
from runs.trial.threads import together
from runs.trial.values import Outcome
from runs.wording import count, listed


def work(lease: Lease) -> None:
    """The job's key is the repository's, so it never has two sweeps at once."""
    waiting = Run.objects.filter(repository=lease.job.subject, kind__in=SWEEPS, state__in=Run.ACTIVE)
    while run := waiting.order_by("pk").first():
        sweep(run, lease, benches.FRESH_SECONDS)


def sweep(run: Run, lease: Lease, max_age: float, listener: Listener | None = None) -> None:
    repository = run.repository
    with running(run, lease, listener) as log:
        _forget_unfinished(repository)
        give_up_on_crashes(run, lease)
        log.step("Scan")
        with benches.open_source(repository, scanning.fetch(repository), log) as source:
            scan = scanning.survey(repository, source, max_age)
            for problem in scan.problems:
                log.note(f"{problem.file}:{problem.line} cannot be read: {problem.message}")
            with benches.open_bench(repository, source, log) as bench:
                if run.kind == Run.Kind.FIRST_PASS:
                    _first_pass(bench, repository)
                else:
                    _triage(bench, run, scan, log, lease)
                readiness.record(repository, bench)


@dataclass
class Sweep:
    search: Search
    run: Run
    log: RunLog
    lease: Lease
    deadline: float
    repairs: threading.Semaphore
    ties: dict[Update, list[str]]
    ledger: Ledger

    def carry_out(self, proposal: Proposal) -> None:
        try:
            if cut := self._cut():
                deferred = replace(proposal, reasons=(cut,), wake=NEXT_TIME)
                defer(self.run.repository, deferred, over_budget=True)
                return
            for found in self.search.run(list(proposal.families)):
                self._settle(found)
        except BrokenEnvironment as error:
            wake = "The next sweep, once the project installs."
            defer(self.run.repository, replace(proposal, reasons=(str(error),), wake=wake))
        finally:
            if threading.current_thread() is not threading.main_thread():
                connection.close()

    def _cut(self) -> str:
        policy = self.search.bench.policy
        if Installation.get().paused:
            return "Greenbump was paused."
        if time.monotonic() <= self.deadline:
            return ""
        limit = f"`budget.sweep_minutes` in {policy.source('budget.sweep_minutes')}"
        return f"The sweep used up its {policy.budget.sweep_minutes:g} minutes ({limit})."

    def _settle(self, found: Found) -> None:
        with transaction.atomic():
            self.lease.renew()
            group = records.create_group(self.run.repository, found.trial.families)
            run = Run.objects.create(
                repository=self.run.repository, group=group, sweep=self.run, kind=Run.Kind.TRIAL
            )
        with running(run, self.lease, parent=self.log) as log:
            found.log.replay(log)
            bench = self.search.bench.logging_to(log)
            result = self._with_ties(self._finish(bench, run, found, log))
            group = trials.conclude(bench, run, result, self.lease)
            self.log.note(f"{group.title}: {group.decision}. {group.reasons[0]}")
            if _opens_itself(bench, group):
                decisions.approve(None, group, run.commit)

    def _finish(self, bench: Bench, run: Run, found: Found, log: RunLog) -> Outcome:
        trial = found.trial
        if not (_may_repair(bench, flat(trial.families)) and wants_repair(bench, trial)):
            return outcome(bench, trial)
        if not (cut := self._cut()) and self.repairs.acquire(blocking=False):
            return self._at_most_twice(run, trials.mend(bench, run, trial, trial, log))
        limit = f"`budget.sweep_repairs` in {bench.policy.source('budget.sweep_repairs')}"
        cut = cut or f"The sweep used up its {count(bench.policy.budget.sweep_repairs, 'repair')} ({limit})."
        return replace(outcome(bench, trial), stopped=cut, out_of_budget=True)

    def _at_most_twice(self, run: Run, result: Outcome) -> Outcome:
        """A repair that no budget is enough for must not be paid for again by every sweep."""
        again = self.ledger.paid.issuperset(map(key, result.updates))
        if not (result.out_of_budget and again and spent(Q(run=run))):
            return result
        return replace(result, out_of_budget=False, stopped=f"{result.stopped} The last sweep ended so too.")

    def _with_ties(self, result: Outcome) -> Outcome:
        notes = dict.fromkeys(note for update in result.updates for note in self.ties.get(update, ()))
        return replace(
            result, verification=replace(result.verification, notes=(*notes, *result.verification.notes))
        )


def _first_pass(bench: Bench, repository: Repository) -> None:
    if not bench.source.reading.projects:
        Repository.objects.filter(pk=repository.pk).update(readiness=Repository.Readiness.NO_PROJECT)
        return
    preflight.sandbox_starts()
    bench.journal.step("Baseline")
    for project in bench.source.reading.projects:
        try:
            baseline(bench, project)
        except BrokenEnvironment as error:
            bench.journal.note(str(error))


def _triage(bench: Bench, run: Run, scan: Scan, log: RunLog, lease: Lease) -> None:
    repository, budget = run.repository, bench.policy.budget
    log.step("Triage")
    source = bench.source
    tested_on = {(one.ecosystem, one.folder): source.plan(one).runtimes for one in source.reading.projects}
    rules = replace(policies.rules_for(repository, bench.policy), tested_on=tested_on)
    selection = select(scan.findings, rules)
    ledger = reconcile(repository, scan, selection, bench.source.base)
    for group in ledger.obsolete:
        publish.withdraw(group, "The base branch no longer needs this upgrade.")
    log.note(f"{count(len(ledger.new), 'update')} to try, {len(selection.blocked)} held back by a rule.")
    if undated := selection.undated:
        log.note(
            f"The registry gives no date for {listed(undated)}, so whether the cooldown is over is unknown."
        )
    if ledger.new:
        preflight.sandbox_starts()
        proposals, ties = _plan(bench, scan, ledger)
        releases = {
            (one.dependency.name, release.version): release for one in scan.findings for release in one.offers
        }
        search = Search(replace(bench, wanted=tuple(ledger.new), releases=releases, holds=rules.holds))
        deadline = time.monotonic() + budget.sweep_minutes * 60
        this = Sweep(
            search, run, log, lease, deadline, threading.Semaphore(budget.sweep_repairs), ties, ledger
        )
        log.step("Trials")
        together([partial(this.carry_out, proposal) for proposal in proposals], bounded=True)
    Repository.objects.filter(pk=repository.pk).update(swept_at=timezone.now())


def _plan(bench: Bench, scan: Scan, ledger: Ledger) -> tuple[list[Proposal], dict[Update, list[str]]]:
    declared = {(one.dependency.ecosystem, one.dependency.name): one.dependency for one in scan.findings}
    facts = bench.lookup.details([(declared[one.ecosystem, one.name], one.target) for one in ledger.new])
    proposals = grouping.propose(ledger.new, facts, bench.policy)
    # Security stays first. Then comes what the last sweep's budget cut.
    proposals.sort(
        key=lambda one: (one.category != "security", ledger.owed.isdisjoint(map(key, one.updates)))
    )
    families = [family for proposal in proposals for family in proposal.families]
    ties = {
        one[0]: [why for pair in combinations(one, 2) for why in grouping.ties(*pair, facts, bench.policy)]
        for one in families
    }
    return proposals, ties


def _may_repair(bench: Bench, updates: Sequence[Update]) -> bool:
    kind = worst_kind(updates)
    if kind == "major":
        return bench.policy.migrate_majors
    return kind == "minor" or any(one.fixes for one in updates)


def _opens_itself(bench: Bench, group: Group) -> bool:
    rules = bench.policy.pulls
    chosen = rules.auto_open and group.category in rules.auto_open_classes
    proved = (group.decision, group.verdict) == ("accepted", "verified")
    return bool(
        chosen
        and proved
        and group.run
        and group.run.commit
        and group.run.evidence.outcome.verification.audited
    )


def _forget_unfinished(repository: Repository) -> None:
    """What an interrupted sweep had finished stays. The rest is simply found again."""
    for run in repository.runs.filter(state__in=Run.ACTIVE, sweep__kind__in=SWEEPS):
        end(run, Run.State.FINISHED if run.verdict else Run.State.CANCELLED)
