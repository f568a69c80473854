"""The queue: a row for each piece of work that is owed, claimed with a conditional update and a lease."""

import hashlib
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import psutil
from django.db import DatabaseError, connection, transaction
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from runs.errors import Cancelled
from runs.forges.fence import before_write
from runs.logs import current_job
from runs.models import Installation, Job, Repository

LEASE = timedelta(seconds=30)
QUEUES = ("quick", "slow")
SLOW = ("run", "sweep")  # These have a queue of their own, so that a scan or an approval never waits.
# These look at a forge and then write to it. Two at once in a repository could both comment, or pass its cap.
WRITERS = ("publish", "pull")
ROUTINE = ("sweep", "poll")  # No person waits for these.
ANY = Q()
logger = logging.getLogger(__name__)


class LeaseLost(Cancelled):
    """Another worker has the job now, so this one must write nothing more."""


@dataclass(frozen=True)
class Lease:
    job: Job
    lost: threading.Event = field(default_factory=threading.Event)

    @property
    def held(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, worker=self.job.worker)

    def renew(self) -> None:
        """Inside a transaction this also fences it: nobody can take the job until that ends."""
        if not self.held.update(lease_until=timezone.now() + LEASE):
            self.lost.set()
            raise LeaseLost

    @contextmanager
    def kept(self) -> Iterator[None]:
        done = threading.Event()
        beating = threading.Thread(target=self._beat, args=(done,), daemon=True)
        beating.start()
        before, started = current_job.set(self.job.key), time.monotonic()
        fence = before_write.set(self.renew)
        logger.info("Started attempt %d.", self.job.attempts)
        try:
            yield
        finally:
            logger.info("Ended after %.1f s.", time.monotonic() - started)
            current_job.reset(before)
            before_write.reset(fence)
            done.set()
            beating.join()

    def finish(self) -> None:
        if not self.held.filter(again=False).delete()[0]:
            self.release(timezone.now())

    def expire(self) -> None:
        """Leaves the job as a killed process would, for a worker or the next command to take over."""
        self.held.update(lease_until=timezone.now(), attempts=0)

    def release(self, when: datetime, attempts: int = 0, problem: str = "", limited: bool = False) -> None:
        why = {"attempts": attempts, "problem": problem, "limited": limited}
        self.held.update(worker="", lease_until=None, again=False, not_before=when, **why)

    def _beat(self, done: threading.Event) -> None:
        while not done.wait(LEASE.total_seconds() / 6):
            try:
                self.renew()
            except LeaseLost:
                break
            except DatabaseError:
                connection.close()  # It may be restarting. The lease outlasts a few missed beats.
        connection.close()


def enqueue(kind: str, subject: int, repository: Repository | None, when: datetime | None = None) -> None:
    """Safe to call twice. A job that is running will run once more, since it may have looked already."""
    when, fields = when or timezone.now(), _fields(kind, subject, repository)
    with transaction.atomic():
        # This locks a waiting job too, or a worker might finish it before the caller's changes can be seen.
        job, _ = Job.objects.update_or_create(
            key=f"{kind}:{subject}", defaults={"again": True}, create_defaults=fields | {"not_before": when}
        )
        Job.objects.filter(pk=job.pk, limited=False, not_before__gt=when).update(not_before=when)
    transaction.on_commit(lambda: nudge(str(fields["queue"])))


def nudge(queue: str) -> None:
    from runs.tasks import work  # Celery is slow to import, and the command line does its own work.

    try:
        work.apply_async((queue,), queue=queue, expires=60)
    except Exception:
        logger.warning("The broker took no message. The job is kept, and the scheduler will nudge again.")


def due() -> QuerySet[Job]:
    now = timezone.now()
    jobs = Job.objects.filter(Q(lease_until=None) | Q(lease_until__lt=now), not_before__lte=now)
    writing = running().filter(kind__in=WRITERS, repository=OuterRef("repository"))
    jobs = jobs.exclude(Exists(writing), kind__in=WRITERS)
    return jobs.filter(kind__in=("scan", "report")) if Installation.get().paused else jobs


def running() -> QuerySet[Job]:
    return Job.objects.filter(lease_until__gte=timezone.now())


def claim(queue: str, only: Q = ANY) -> Lease | None:
    """A dead worker's job comes first. Then repositories take turns: the least busy, and a person's wish."""
    beside = running().filter(repository=OuterRef("repository"), queue=queue)
    busy = Coalesce(Subquery(beside.values("repository").annotate(n=Count("pk")).values("n")), 0)
    ranks: dict[str, Q | Coalesce] = {"untouched": Q(worker=""), "busy": busy, "routine": Q(kind__in=ROUTINE)}
    while True:
        waiting = due().filter(only, queue=queue).annotate(**ranks)
        if not (job := waiting.order_by(*ranks, "turn_at", "pk").first()):
            return None
        with transaction.atomic():
            Repository.objects.select_for_update(no_key=True).filter(pk=job.repository_id or 0).first()
            if due().filter(pk=job.pk).exists() and (lease := _take(job)):
                _send_to_the_back(job)
                return lease


def claim_here(kind: str, subject: int, repository: Repository) -> Lease | None:
    """For the command line, which does its own work. None while a live process has the job."""
    with transaction.atomic():
        job, _ = Job.objects.get_or_create(
            key=f"{kind}:{subject}", defaults=_fields(kind, subject, repository)
        )
        taken = job.lease_until and job.lease_until > timezone.now() and is_alive(job.worker)
        return None if taken else _take(job)


def is_alive(worker: str) -> bool:
    """A worker on another host counts as alive until its lease runs out."""
    host, pid = worker.split(":")[:2]
    return host != this_host() or psutil.pid_exists(int(pid))


def this_process() -> str:
    return f"{this_host()}:{os.getpid()}"


@cache
def this_host() -> str:
    """Containers and cloned machines may share a name, and a process id means nothing from one to another."""
    marks = ""
    with suppress(OSError):  # Only Linux has these.
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        marks = f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return f"{socket.gethostname()}-{hashlib.sha256(marks.encode()).hexdigest()[:8]}"


def _fields(kind: str, subject: int, repository: Repository | None) -> dict[str, object]:
    return {
        "kind": kind,
        "subject": subject,
        "repository": repository,
        "queue": "slow" if kind in SLOW else "quick",
    }


def _send_to_the_back(job: Job) -> None:
    """Waiting for a row that another transaction holds could deadlock, and would gain little."""
    same = Job.objects.filter(repository=job.repository_id, queue=job.queue, worker="")
    Job.objects.filter(pk__in=same.select_for_update(skip_locked=True)).update(turn_at=timezone.now())


def _take(job: Job) -> Lease | None:
    worker = f"{this_process()}:{uuid.uuid4().hex[:12]}"
    # Someone may have taken it, failed and put it off since we looked.
    unchanged = Job.objects.filter(
        pk=job.pk, worker=job.worker, lease_until=job.lease_until, not_before=job.not_before
    )
    if not unchanged.update(
        worker=worker, lease_until=timezone.now() + LEASE, attempts=F("attempts") + 1, again=False
    ):
        return None
    job.worker, job.attempts = worker, job.attempts + 1
    return Lease(job)
