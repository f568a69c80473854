"""The command line's way into the pipeline: the same runs, done in this process instead of by a worker."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from django.db import transaction
from django.db.models import QuerySet

from runs.ecosystems.installers import installer
from runs.ecosystems.lookup import Lookup
from runs.ecosystems.values import Dependency
from runs.errors import UserError
from runs.forges.git import Remote
from runs.impact.values import Impact
from runs.models import Group, Job, Repository, Run
from runs.pipeline import (
    benches,
    decisions,
    forges,
    jobs,
    preflight,
    publish,
    records,
    sweeps,
    trials,
    upgrades,
)
from runs.pipeline.jobs import Lease
from runs.pipeline.log import Listener, Relay
from runs.pipeline.running import SWEEPS, end, running
from runs.triage import request
from runs.triage.values import Update
from runs.triage.wording import branch_name
from runs.trial.bench import Bench
from runs.trial.preview import preview
from runs.trial.trial import attempt


@dataclass(frozen=True)
class Wish:
    path: Path
    package: str
    old: str | None = None
    new: str | None = None


def upgrade(repository: Repository, wish: Wish, pull_request: bool, listener: Listener) -> Run:
    """Raises UserError where it refuses before starting."""
    with survey(repository, listener) as bench:
        base = bench.source.base
        preflight.check_all([preflight.sandbox_starts, partial(_may_start, repository, base, pull_request)])
        update = _wanted(bench, repository, wish)
        preflight.branch_is_free(repository, branch_name([update]), Remote(repository.location))
        with transaction.atomic():
            group = _reclaimed(upgrades.group_for(repository, update, bots=False))
            run = upgrades.create_run(group, Run.Kind.UPGRADE, earlier=group.run)
            claimed = jobs.claim_here("run", run.pk, repository)
        families = [tuple(update if one.name == update.name else one for one in records.updates_of(group))]
        with (
            holding(claimed, Run.objects.filter(pk=run.pk)) as lease,
            running(run, lease, listener) as log,
            benches.open_bench(repository, bench.source, log) as logged,
        ):
            trials.upgrade(replace(logged, held={update.name: wish.old or ""}), run, families, log, lease)
    return run


def triage(repository: Repository, pull_request: bool, listener: Listener) -> Run:
    _may_start(repository, forges.fetch_base(repository), pull_request)
    claimed = jobs.claim_here("sweep", repository.pk, repository)
    with holding(claimed, repository.runs.filter(kind__in=SWEEPS)) as lease:
        if pull_request:
            from runs.pipeline.pulls import serverless  # The forges' clients are slow to import.

            serverless.catch_up(repository)
        interrupted = repository.runs.filter(kind=Run.Kind.SWEEP, state__in=Run.ACTIVE).first()
        run = interrupted or Run.objects.create(repository=repository, kind=Run.Kind.SWEEP)
        sweeps.sweep(run, lease, 0, listener)
    return run


def impact(repository: Repository, wish: Wish, tests: bool, listener: Listener) -> Sequence[Impact]:
    with survey(repository, listener) as bench:
        update = _wanted(bench, repository, wish)
        bench = trials.aimed_at(replace(bench, held={update.name: wish.old or ""}), [update])
        if not tests:
            return preview(bench, update)
        trial = attempt(bench, [(update,)])
        if not trial.observations:
            raise UserError(trial.verification.reasons[0])
        return trial.verification.impacts


def blind_spots(sweep: Run) -> list[str]:
    """What the sweep could not look at, so that silence is not taken for health."""
    repository = Repository.objects.get(pk=sweep.repository_id)
    unread = ["{file}:{line}: {message}".format(**problem) for problem in repository.problems]
    unknown = [f"{row.name}: {row.notice}" for row in repository.dependencies.filter(status="unknown")]
    unaudited = [f"advisories: {repository.audit_error}"] * (repository.audit_error not in ("", "off"))
    return [*sweep.error.splitlines(), *unread, *dict.fromkeys(unknown), *unaudited]


@contextmanager
def survey(repository: Repository, listener: Listener) -> Iterator[Bench]:
    """A bench for looking around before there is a run."""
    relay = Relay(listener)
    with (
        benches.open_source(repository, forges.fetch_base(repository), relay) as source,
        benches.open_bench(repository, source, relay) as bench,
    ):
        relay.redact = bench.redact
        yield bench


def _wanted(bench: Bench, repository: Repository, wish: Wish) -> Update:
    reading, folder = bench.source.reading, wish.path.resolve().relative_to(repository.location).as_posix()
    declared = request.declarations(reading, wish.package, folder)
    declared = declared or _resolved(bench, request.open_ended(reading, wish.package, folder), wish.old)
    if not declared:
        raise request.unknown(reading, wish.package)
    return request.update_for(declared, Lookup(bench.site.registries), wish.old, wish.new)


def leave_branch(group: Group) -> str | None:
    """Makes the group's branch in the checkout, and says what it is called."""
    if not (group.run and group.run.commit):
        return None
    try:
        publish.push(group, Remote(group.repository.location))
    except UserError as error:
        group.problem = str(error)
        return None
    return group.branch


def open_pull(group: Group) -> None:
    """Asking for it on the command line is the approval."""
    try:
        if group.run and group.state == Group.State.WAITING:
            decisions.record_approval(None, group, group.run.commit, despite_verdict=True)
        if group.state == Group.State.APPROVED:
            publish.publish(group, may_refresh=False)
    except UserError as error:
        row = Group.objects.filter(pk=group.pk)
        row.filter(state=Group.State.APPROVED).update(state=Group.State.WAITING)
        row.update(problem=str(error))
    group.refresh_from_db()


def _may_start(repository: Repository, base: str, pull_request: bool) -> None:
    preflight.not_paused()
    if pull_request and not repository.forge:
        raise UserError(
            "--pr needs the forge that holds `origin`. Connect it in Settings, or set GREENBUMP_FORGE."
        )
    if pull_request:
        preflight.forge_accepts(repository)
        preflight.base_is_published(repository, base)


def _resolved(bench: Bench, candidates: Sequence[Dependency], old: str | None) -> list[Dependency]:
    """Those that resolving brings in, at the version that it gives them."""
    source, found = bench.source, []
    for one in candidates:
        project = next(
            p for p in source.reading.projects if (p.ecosystem, p.folder) == (one.ecosystem, one.project)
        )
        plan, tools = source.plan(project), installer(one.ecosystem)
        with source.checkout(source.base) as checkout:
            space = bench.workspace(checkout)
            versions = tools.resolve(space, tools.setup(space, project, plan), {}).versions.get(one.name, ())
        found += [replace(one, current=old or version) for version in versions[:1]]
    return found[:1]


def _reclaimed(group: Group) -> Group:
    """Ends the run of a command that was killed."""
    for run in group.runs.filter(state=Run.State.RUNNING):
        job = Job.objects.filter(key=f"run:{run.pk}").exclude(worker="").first()
        if job and not jobs.is_alive(job.worker):
            job.delete()
            end(run, Run.State.STOPPED, "Its process was killed.")
    return group


@contextmanager
def holding(lease: Lease | None, runs: QuerySet[Run]) -> Iterator[Lease]:
    """Ctrl-C cancels the run as the button would, so that every sandbox is stopped and removed."""
    if not lease:
        raise UserError(
            "This repository is being swept already. Wait for that, or cancel it in the dashboard."
        )
    stop = lease.lost.set
    before = {number: signal.signal(number, lambda *_: stop()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with lease.kept():
            yield lease
    finally:
        if runs.filter(state__in=Run.ACTIVE).exists():  # Without their job, nothing would ever end them.
            lease.expire()
        else:
            lease.finish()
        for number, handler in before.items():
            signal.signal(number, handler)
