from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from runs.agent.values import Turn
from runs.models import Installation, Job, Repository, Run, Spend
from runs.pipeline import jobs, policies
from runs.pipeline.budget import Meter
from runs.pipeline.log import RunLog
from runs.redact import Redactor
from runs.triage.policy import Budget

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


def test_a_secret_split_across_chunks_never_reaches_the_log():
    run = Run.objects.create(repository=repository(), kind="upgrade")
    with log_of(run, ["made-up-secret"]).writing() as log:
        for chunk in ("one made-up", "-secret\0 two\nthree"):
            log.output(chunk)
    assert (
        "".join(run.events.order_by("pk").values_list("text", flat=True))
        == "one [redacted]\ufffd two\nthree\n"
    )
