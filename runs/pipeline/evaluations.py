"""Replays a repository's past upgrades through the trial and repair that a new one would get."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import msgspec
from django.db.models import QuerySet

from runs.agent.values import ModelAccess, Turn
from runs.ecosystems.installing import Outage
from runs.errors import Cancelled, UserError
from runs.evaluation.grading import faults
from runs.evaluation.history import History, ending_at
from runs.evaluation.staging import Forgetful, Past, Stage
from runs.evaluation.values import Case, Replay, Result
from runs.forges.git import GitError
from runs.models import Evaluation, Installation, Repository, Run
from runs.pipeline import access, benches, forges, inline, jobs, preflight, trials
from runs.pipeline.budget import Meter, spent_this_month
from runs.pipeline.jobs import Lease
from runs.pipeline.log import Listener, RunLog
from runs.pipeline.running import end, running
from runs.triage.policy import Budget
from runs.trial.bench import Bench
from runs.trial.repair import Agent, repair
from runs.wording import count

TRIES_PER_CASE = 4  # Most commits that look like a repair turn out not to need one.


@dataclass(frozen=True)
class Wish:
    path: Path
    cases: int
    k: int
    dollars: float | None = None
    commits: tuple[str, ...] = ()


def candidates(repository: Repository, wish: Wish, listener: Listener) -> list[Case]:
    with inline.survey(repository, listener) as bench:
        source, folder = bench.source, wish.path.resolve().relative_to(repository.location).as_posix()
        history = History(source.mirror, source.scratch, bench.lookup, folder)
        bench.journal.step("Search the history")
        if wish.commits:
            return [_named(history, commit) for commit in dict.fromkeys(wish.commits)]
        if not (found := list(islice(history.cases(source.base), wish.cases * TRIES_PER_CASE))):
            raise UserError(
                "No commit both moved a dependency and changed code. If this clone is shallow, deepen it."
            )
        return found


def evaluate(repository: Repository, wish: Wish, listener: Listener) -> Evaluation:
    """Raises UserError where it refuses before starting."""
    from runs.agent.faults import misconfigured  # Imports the SDK, which a worker may never need.

    if not (model := access.model_access()):
        raise UserError("No model key is set. Add one in Settings or set ANTHROPIC_API_KEY, or use --list.")
    if problem := misconfigured(model):
        raise UserError(problem)
    preflight.check_all([preflight.sandbox_starts])
    cases = candidates(repository, wish, listener)
    wanted = len(cases) if wish.commits else min(wish.cases, len(cases))
    with benches.open_source(repository, forges.fetch_base(repository)) as today:
        budget = _budget(today.policy.budget, wish, wanted)
    if not (claimed := jobs.claim_here("eval", repository.pk, repository)):
        raise UserError("This repository is being evaluated already. Wait for that, or cancel it.")
    with inline.holding(claimed, _unfinished(repository.pk)) as lease:
        abandon(lease)
        run = Run.objects.create(repository=repository, kind=Run.Kind.EVALUATION)
        Evaluation.objects.create(run=run, model=model.model, k=wish.k)
        with running(run, lease, listener) as log:
            log.step(
                f"Up to {count(wanted, 'upgrade')}, {count(wish.k, 'replay')} of each, "
                f"on {model.model}. This costs at most ${budget.sweep_dollars:,.2f}."
            )
            Sitting(run, lease, log, model, budget, wish.k).replay_all(cases, wanted)
    return Evaluation.objects.get(run=run)


def abandon(lease: Lease) -> None:
    """Whoever gets this job knows that no command holds it, so the runs still open have lost theirs."""
    for run in _unfinished(lease.job.subject):
        end(run, Run.State.STOPPED, "Its process was killed.")


def _unfinished(repository: int) -> QuerySet[Run]:
    kinds = (Run.Kind.EVALUATION, Run.Kind.REPLAY)
    return Run.objects.filter(repository=repository, kind__in=kinds, state__in=Run.ACTIVE)


def _named(history: History, revision: str) -> Case:
    try:
        commit = history.mirror.resolve(revision)
    except GitError:
        raise UserError(f"{revision} is not a commit of this branch. Take one from --list.") from None
    if not (case := history.case_at(commit)):
        raise UserError(f"{revision} did not both move a dependency and change code. Take one from --list.")
    return case


def _budget(budget: Budget, wish: Wish, cases: int) -> Budget:
    """The evaluation is charged as a sweep, with the most that it can really cost as the limit."""
    preflight.not_paused()
    month = max(0, Installation.get().monthly_dollars - spent_this_month())
    asked = budget.sweep_dollars if wish.dollars is None else wish.dollars
    need = f"One replay may cost ${budget.run_dollars:,.2f}"
    if month < budget.run_dollars:
        raise UserError(f"{need}, and ${month:,.2f} is left this month. Raise the ceiling in Settings.")
    if asked < budget.run_dollars:
        raise UserError(f"{need}, and the budget is ${asked:,.2f}. Raise it with --budget.")
    return budget.model_copy(update={"sweep_dollars": min(month, asked, cases * wish.k * budget.run_dollars)})


@dataclass
class Tally(Meter):
    turns: list[Turn] = field(default_factory=list)

    def record(self, turn: Turn) -> None:
        super().record(turn)
        self.turns.append(turn)


@dataclass
class Sitting:
    run: Run
    lease: Lease
    log: RunLog
    model: ModelAccess
    budget: Budget
    k: int
    results: dict[str, Result] = field(default_factory=dict)

    def replay_all(self, cases: Iterable[Case], wanted: int) -> None:
        for case in cases:
            if sum(not result.skipped for result in self.results.values()) == wanted:
                return
            self._check_money()
            self.log.step(f"{case.commit[:10]}: {case.title}")
            with self._bench(case) as bench:
                if stage := self._stage(bench, case):
                    result = Result(case, hidden=len(stage.marking.hidden))
                    for _ in range(self.k):
                        result = replace(result, replays=(*result.replays, self._replay(stage, result)))
                        self._keep(result)

    def _stage(self, bench: Bench, case: Case) -> Stage | None:
        try:
            return Stage.make(trials.aimed_at(bench, case.updates), case, forges.mirror(self.run.repository))
        except Outage:
            raise
        except UserError as error:
            self.log.note(f"Left out: {error}")
            self._keep(Result(case, skipped=self.log.redact(str(error))))
            return None

    @contextmanager
    def _bench(self, case: Case) -> Iterator[Bench]:
        repository = self.run.repository
        with benches.open_source(repository, case.parent, self.log) as whole:
            mirror = ending_at(whole.mirror, [case.parent, *whole.submodules.values()], whole.scratch / "git")
            past = Past(
                mirror,
                whole.base,
                whole.scratch,
                whole.submodules,
                whole.fleet_policy,
                whole.own_policy,
                self.budget,
            )
            with benches.open_bench(repository, past, self.log) as bench:
                held = {update.name: update.current or "" for update in case.updates}
                yield replace(bench, memory=Forgetful(), held=held)

    def _replay(self, stage: Stage, result: Result) -> Replay:
        self._check_money()
        title = f"Replay {len(result.replays) + 1} of {self.k}"
        self.log.step(title)
        run = Run.objects.create(repository=self.run.repository, kind=Run.Kind.REPLAY, sweep=self.run)
        with running(run, self.lease, parent=self.log) as log:
            log.note(f"{title}: {result.case.title}, from before {result.case.commit[:10]}.")
            replay = self._play(stage, run, log)
            said = f"{'Passed' if replay.passed else 'Failed'}. {replay.reason}".strip()
            log.note(said)
            self.log.note(said)
        if run.state == Run.State.CANCELLED:
            raise Cancelled
        if run.error:
            raise UserError(run.error)
        return replay

    def _play(self, stage: Stage, run: Run, log: RunLog) -> Replay:
        """The agent gets no lessons from the fleet, which may hold this very repair, and leaves none."""
        bench, meter = stage.fresh_bench().logging_to(log), Tally(run, log, self.budget)
        agent = Agent(self.model, meter, access.secrets(bench.site.registries))
        outcome = repair(bench, stage.first, stage.start, agent)
        if meter.turns and meter.turns[-1].error and not outcome.out_of_budget:
            raise UserError(outcome.stopped)  # The service failed, which says nothing of the agent.
        log.step("Run the hidden tests")
        found = faults(outcome)
        replay = Replay(
            run.pk,
            outcome.verdict,
            found,
            () if found else stage.missed(bench, outcome),
            stage.marking.broken_rules(outcome),
            sum(not turn.error for turn in meter.turns),
            sum(turn.input_tokens for turn in meter.turns),
            sum(turn.dollars for turn in meter.turns),
        )
        return bench.redact.within(replay)

    def _check_money(self) -> None:
        """A replay that started with less than a run's budget would fail for our reasons, not its own."""
        fresh = Run(pk=0, sweep=self.run)
        if Meter(fresh, self.log, self.budget).left() < self.budget.run_dollars:
            raise UserError(
                f"Less than the ${self.budget.run_dollars:,.2f} that a replay may cost is left, or Greenbump "
                "is paused. Raise --budget or the monthly ceiling to replay the rest."
            )

    def _keep(self, result: Result) -> None:
        self.results[result.case.commit] = result
        data = msgspec.json.encode(list(self.results.values())).decode()
        Evaluation.objects.filter(run=self.run).update(data=data)
