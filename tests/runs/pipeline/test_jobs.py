from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta

import pytest
from django.db import DatabaseError, connection, transaction
from django.db.models import Q
from django.utils import timezone

from runs.agent.values import Turn
from runs.forges.api import Api
from runs.forges.git import Remote
from runs.forges.mirror import Mirror
from runs.forges.values import RateLimited
from runs.models import Installation, Job, Repository, Run, Spend
from runs.pipeline import inline, jobs, policies, worker
from runs.pipeline.budget import Meter
from runs.pipeline.log import RunLog
from runs.pipeline.running import MOST_ATTEMPTS, running
from runs.redact import Redactor
from runs.triage.policy import Budget
from tests.support.repos import make_repo

pytestmark = pytest.mark.django_db(transaction=True)


def repository(name="one"):
    return Repository.objects.create(name=name, location=f"/{name}")


def in_parallel(work, times=8):
    def closing(_):
        try:
            return work()
        finally:
            connection.close()

    Installation.get()
    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(closing, range(times)))


def log_of(run, secrets=()):
    return RunLog(run, Redactor(secrets), lambda: False, None)


def test_a_job_asked_for_twice_goes_to_one_of_many_workers():
    one = repository()
    in_parallel(lambda: jobs.enqueue("scan", 1, one))
    assert len([lease for lease in in_parallel(lambda: jobs.claim("quick")) if lease]) == 1


def test_a_job_asked_for_while_it_runs_runs_once_more():
    jobs.enqueue("scan", 1, None)
    lease = jobs.claim("quick")
    jobs.enqueue("scan", 1, None)
    lease.finish()
    jobs.claim("quick").finish()
    assert not Job.objects.exists()


def test_a_silent_workers_job_is_taken_over_and_it_may_write_no_more():
    jobs.enqueue("run", 1, None)
    silent = jobs.claim("slow")
    Job.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
    assert jobs.claim("slow").job.attempts == 2
    with pytest.raises(jobs.LeaseLost):
        silent.renew()
    silent.finish()
    assert Job.objects.exists()


def test_repositories_take_turns_and_a_persons_run_goes_before_a_sweep():
    busy, other, swept = repository("busy"), repository("other"), repository("swept")
    for kind, subject, owner in (("sweep", 0, swept), ("run", 1, busy), ("run", 2, busy), ("run", 3, other)):
        jobs.enqueue(kind, subject, owner)
    assert [jobs.claim("slow").job.subject for _ in range(4)] == [1, 3, 0, 2]


def test_a_long_backlog_does_not_hold_up_another_repository_even_with_one_slot():
    crowded, late = repository("crowded"), repository("late")
    for subject, owner in enumerate([crowded] * 4 + [late] * 2):
        jobs.enqueue("run", subject, owner)
    order = []
    while lease := jobs.claim("slow"):
        order.append(lease.job.subject)
        lease.finish()
    assert order == [0, 4, 1, 5, 2, 3]


def test_one_job_at_a_time_writes_to_a_repositorys_forge():
    one, other = repository(), repository("other")
    for subject, kind in enumerate(("pull", "pull", "publish", "publish", "scan")):
        jobs.enqueue(kind, subject, one)
    jobs.enqueue("pull", 9, other)
    taken = [lease.job.key for lease in in_parallel(lambda: jobs.claim("quick")) if lease]
    assert sorted(taken) == ["pull:0", "pull:9", "scan:4"]


def test_a_dead_workers_job_goes_before_all_others():
    jobs.enqueue("sweep", 1, None)
    jobs.claim("slow")
    jobs.enqueue("run", 2, None)
    Job.objects.filter(kind="sweep").update(lease_until=timezone.now() - timedelta(seconds=1))
    assert jobs.claim("slow").job.key == "sweep:1"


def test_a_waiting_job_is_not_taken_before_a_second_request_for_it_commits():
    """A worker that took it sooner would not see that request, and then finish the job."""
    one = repository()
    jobs.enqueue("sweep", one.pk, one)
    Installation.get()

    def runs_seen():
        return in_parallel(lambda: jobs.claim("slow") and Run.objects.count(), 1)

    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            jobs.enqueue("sweep", one.pk, one)
            seen = pool.submit(runs_seen)
            wait([seen], 1)
            Run.objects.create(repository=one, kind="sweep")
        assert seen.result() == [1]


def test_a_rate_limit_is_waited_out_even_on_a_runs_last_attempt():
    run = Run.objects.create(repository=repository(), kind="upgrade")
    jobs.enqueue("run", run.pk, run.repository)
    Job.objects.update(attempts=MOST_ATTEMPTS - 1)
    with pytest.raises(RateLimited), running(run, jobs.claim("slow")):
        raise RateLimited("Too many.", timezone.now())
    assert Run.objects.get().state == Run.State.RUNNING


def test_a_job_that_is_put_off_says_why_and_no_click_cuts_a_rate_limit_short(monkeypatch):
    later = timezone.now() + timedelta(hours=1)
    errors = {1: RateLimited("Too many.", later), 2: OSError("https://me:made-up@forge.invalid/ broke")}

    def fail(lease):
        raise errors[lease.job.subject]

    monkeypatch.setitem(worker.HANDLERS, "scan", fail)
    for subject in errors:
        jobs.enqueue("scan", subject, None)
        worker.do(jobs.claim("quick", Q(subject=subject)))
    jobs.enqueue("scan", 1, None)
    limited, broken = Job.objects.order_by("subject")
    assert (limited.problem, limited.limited, limited.not_before) == ("Too many.", True, later)
    assert (broken.problem, broken.limited) == ("https://[redacted]@forge.invalid/ broke", False)


def test_a_worker_that_lost_its_job_writes_nothing_more_to_a_forge(serve_web):
    forge = serve_web({"/comments": (201, {}, b"")})
    api = Api(forge.url, lambda _: "token made-up", {}, {})
    jobs.enqueue("publish", 1, repository())
    with jobs.claim("quick").kept():
        api.tell("POST", "/comments")
        Job.objects.update(worker="elsewhere:1:a")
        with pytest.raises(jobs.LeaseLost):
            api.tell("POST", "/comments")
    assert len(forge.seen) == 1


def test_a_worker_that_lost_its_job_pushes_nothing(tmp_path):
    remote, mirror = Remote(str(make_repo(tmp_path / "repo", {"app.py": ""}))), Mirror.at(tmp_path / "git")
    base = mirror.fetch(remote, "HEAD")
    jobs.enqueue("publish", 1, repository())
    with jobs.claim("quick").kept():
        Job.objects.update(worker="elsewhere:1:a")
        with pytest.raises(jobs.LeaseLost):
            mirror.push(remote, base, "topic")
    assert mirror.heads(remote, "topic") == {}


@pytest.mark.parametrize(("state", "owed"), [("queued", True), ("running", True), ("finished", False)])
def test_a_command_leaves_its_job_to_a_worker_while_a_run_depends_on_it(state, owed):
    one = repository()
    Run.objects.create(repository=one, kind="first_pass", state=state)
    with (
        pytest.raises(BrokenPipeError),
        inline.holding(jobs.claim_here("sweep", one.pk, one), one.runs.all()),
    ):
        raise BrokenPipeError
    assert bool(jobs.claim("slow")) == owed


def test_the_pause_switch_holds_work_until_it_is_released():
    jobs.enqueue("sweep", 1, None)
    policies.set_paused(None, True)
    assert jobs.claim("slow") is None
    policies.set_paused(None, False)
    assert jobs.claim("slow")


@pytest.mark.parametrize(("budget", "monthly"), [(Budget(sweep_dollars=7), 100), (Budget(), 7)])
def test_parallel_runs_cannot_overspend_a_shared_limit(budget, monthly):
    Installation.objects.create(pk=1, monthly_dollars=monthly)
    sweep = Run.objects.create(repository=repository(), kind="sweep")

    def reserve():
        run = Run.objects.create(repository=sweep.repository, sweep=sweep, kind="trial")
        return Meter(run, log_of(run), budget).reserve(2)

    assert sorted(in_parallel(reserve)) == [0, 0, 0, 0, 1, 2, 2, 2]


def test_a_turns_real_cost_replaces_what_was_set_aside():
    run = Run.objects.create(repository=repository(), kind="upgrade")
    meter = Meter(run, log_of(run), Budget())
    meter.reserve(4)
    meter.record(Turn([], [], dollars=1))
    assert (meter.left(), Spend.objects.get().dollars, Run.objects.get().dollars) == (4, 1, 1)


def test_a_turn_whose_cost_cannot_be_stored_keeps_what_was_set_aside():
    run = Run.objects.create(repository=repository(), kind="upgrade")
    meter = Meter(run, log_of(run), Budget())
    meter.reserve(4)
    connection.connection.close()  # As after a restart of the database.
    with pytest.raises(DatabaseError):
        meter.record(Turn([], [], dollars=1))
    connection.close()
    assert meter.reserve(4) == 1


def test_a_secret_split_across_chunks_never_reaches_the_log():
    run = Run.objects.create(repository=repository(), kind="upgrade")
    with log_of(run, ["made-up-secret"]).writing() as log:
        for chunk in ("one made-up", "-secret\0 two\nthree"):
            log.output(chunk)
    assert (
        "".join(run.events.order_by("pk").values_list("text", flat=True))
        == "one [redacted]\ufffd two\nthree\n"
    )
