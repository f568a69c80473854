"""How the installation is doing, read from the database, so that any web server can tell."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.db.models import Max, Min
from django.utils import timezone

from runs.models import Installation, Job, Process
from runs.pipeline import bell, jobs
from runs.pipeline.upkeep import presence
from runs.pipeline.upkeep.disk import LOW_BYTES

MOST_RETRIES = 20
MISSING = {
    Process.Role.SLOW: "No worker takes runs and sweeps. Start `greenbump worker`.",
    Process.Role.QUICK: "No worker takes scans and approvals. Start `greenbump worker`.",
    Process.Role.SCHEDULER: "No scheduler is running, so nothing is retried. Start `greenbump scheduler`.",
}


@dataclass(frozen=True)
class Member:
    name: str
    role: str
    host: str
    slots: int
    busy: int
    sandbox: str
    disk_free: int
    disk_total: int


@dataclass(frozen=True)
class Queue:
    name: str
    running: int
    waiting: int
    postponed: int
    longest_wait: float  # In seconds.


@dataclass(frozen=True)
class Delay:
    subject: str
    reason: str
    until: datetime


@dataclass(frozen=True)
class Status:
    problems: list[str]
    paused: bool
    processes: list[Member]
    queues: list[Queue]
    rate_limits: list[Delay]
    retries: list[Delay]


def read() -> Status:
    alive, busy = list(presence.alive()), presence.busy_slots()
    members = [
        Member(
            str(one),
            one.role,
            one.host,
            one.slots,
            busy[one.name],
            one.sandbox,
            one.disk_free,
            one.disk_total,
        )
        for one in alive
    ]
    later = Job.objects.filter(not_before__gt=timezone.now()).exclude(problem="")
    limited = later.filter(limited=True).values_list("repository__forge__url")
    retries = later.filter(limited=False).select_related("repository").order_by("not_before")[:MOST_RETRIES]
    return Status(
        list(dict.fromkeys(_problems(alive))),
        Installation.get().paused,
        members,
        [_queue(name) for name in jobs.QUEUES],
        [
            Delay(url or "A forge", "It is limiting our requests.", until)
            for url, until in limited.annotate(until=Max("not_before"))
        ],
        [Delay(f"{job.kind} {job.repository or ''}".strip(), job.problem, job.not_before) for job in retries],
    )


def _queue(name: str) -> Queue:
    now, due = timezone.now(), jobs.due().filter(queue=name)
    oldest = due.aggregate(oldest=Min("not_before"))["oldest"] or now
    running, waiting = jobs.running().filter(queue=name).count(), due.count()
    postponed = max(0, Job.objects.filter(queue=name).count() - running - waiting)
    return Queue(name, running, waiting, postponed, max(0, (now - oldest).total_seconds()))


def _problems(alive: Sequence[Process]) -> Iterator[str]:
    yield from (message for role, message in MISSING.items() if role not in {one.role for one in alive})
    if settings.REDIS_URL and not _redis_answers():
        yield "Redis does not answer, so work waits and nobody can sign in. Check GREENBUMP_REDIS_URL."
    if len({one.key for one in alive}) > 1:
        yield "The hosts have different keys. Give all of them the web server's keys file, and restart them."
    for one in alive:
        if one.problem:
            yield f"{one.host} has no sandbox. {one.problem}"
        if one.disk_free < LOW_BYTES:
            yield f"{one.host} has under {LOW_BYTES >> 30} GB of disk free. Make room in its GREENBUMP_HOME."


def _redis_answers() -> bool:
    from redis import Redis, RedisError

    with suppress(RedisError), Redis.from_url(settings.REDIS_URL, **bell.IMPATIENT) as client:
        return bool(client.ping())
    return False
