"""Prometheus metrics. Each is read when it is asked for, so every web server gives the same numbers."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.db.models import Count, QuerySet, Sum
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from runs.models import Group, Installation, Process, Repository, Run
from runs.pipeline import budget
from runs.pipeline.upkeep import status


class Metrics(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _machinery(status.read())
        yield from _work()


def _machinery(now: status.Status) -> Iterator[Metric]:
    yield _single("problems", "Problems that the status page lists.", len(now.problems))
    yield _single("paused", "1 while an admin has paused all work.", now.paused)
    roles = [(role, sum(one.role == role for one in now.processes)) for role in Process.Role.values]
    yield _gauge("processes", "Processes that are alive.", ["role"], roles)
    slots = [(q.name, sum(one.slots for one in now.processes if one.role == q.name)) for q in now.queues]
    yield _gauge("slots", "Jobs that can run at once.", ["queue"], slots)
    states = [
        (q.name, state, getattr(q, state))
        for q in now.queues
        for state in ("running", "waiting", "postponed")
    ]
    yield _gauge("jobs", "Jobs that are owed.", ["queue", "state"], states)
    waits = [(queue.name, queue.longest_wait) for queue in now.queues]
    yield _gauge("queue_wait_seconds", "How long the oldest job has waited.", ["queue"], waits)
    limits = [(one.subject, one.until.timestamp()) for one in now.rate_limits]
    yield _gauge("rate_limit_end_timestamp_seconds", "When a forge will answer again.", ["forge"], limits)
    disks = {one.host: one.disk_free for one in now.processes}
    yield _gauge("disk_free_bytes", "Room left in GREENBUMP_HOME.", ["host"], disks.items())


def _work() -> Iterator[Metric]:
    yield _counted("runs", "Runs on record.", Run.objects.all(), "kind", "state", "verdict")
    yield _counted("groups", "Groups on record.", Group.objects.all(), "state", "decision")
    watched = Repository.objects.filter(scheduled=True)
    yield _counted("repositories", "Repositories that are watched.", watched, "readiness")
    yield _single(
        "failed_scans", "Repositories whose last scan failed.", watched.exclude(scan_error="").count()
    )
    advisories = watched.aggregate(total=Sum("advisory_count"))["total"] or 0
    yield _single("advisories", "Open advisories, summed over repositories.", advisories)
    yield _single("month_spent_dollars", "Spent on the model.", budget.spent_this_month())
    yield _single("month_limit_dollars", "The monthly limit.", Installation.get().monthly_dollars)


def _counted(name: str, about: str, rows: QuerySet[Any], *labels: str) -> Metric:
    return _gauge(name, about, labels, rows.values_list(*labels).annotate(Count("pk")).order_by(*labels))


def _single(name: str, about: str, value: float) -> Metric:
    return _gauge(name, about, [], [(value,)])


def _gauge(name: str, about: str, labels: Sequence[str], rows: Iterable[Sequence[Any]]) -> Metric:
    family = GaugeMetricFamily(f"greenbump_{name}", about, labels=labels)
    for *values, number in rows:
        family.add_metric(values, number)
    return family
