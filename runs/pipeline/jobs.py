"""The queue: a row for each piece of work that is owed, claimed with a conditional update and a lease."""

import logging
import os
import socket
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import psutil
from django.db import DatabaseError, connection, transaction
from django.db.models import Count, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from runs.errors import Cancelled
from runs.models import Installation, Job, Repository

LEASE = timedelta(seconds=30)
SLOW = ("run", "sweep")  # These have a queue of their own, so that a scan or an approval never waits.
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
        try:
            yield
        finally:
            done.set()
            beating.join()

    def finish(self) -> None:
        if not self.held.filter(again=False).delete()[0]:
            self.release(timezone.now())

    def release(self, when: datetime, attempts: int = 0) -> None:
        self.held.update(worker="", lease_until=None, again=False, not_before=when, attempts=attempts)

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
        waiting = Job.objects.filter(key=f"{kind}:{subject}")
        if not waiting.exclude(worker="").update(again=True):
            Job.objects.get_or_create(key=f"{kind}:{subject}", defaults=fields | {"not_before": when})
            waiting.filter(not_before__gt=when).update(not_before=when)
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
    return jobs.filter(kind__in=("scan", "report")) if Installation.get().paused else jobs


def claim(queue: str) -> Lease | None:
    """A person's run comes before a sweep, and a repository with nothing running before a busy one."""
    running = Job.objects.filter(repository=OuterRef("repository"), lease_until__gte=timezone.now())
    busy = Coalesce(Subquery(running.values("repository").annotate(n=Count("pk")).values("n")), 0)
    in_turn = due().filter(queue=queue).annotate(busy=busy, routine=Q(kind__in=("sweep", "poll")))
    candidates = in_turn.order_by("busy", "routine", "not_before", "pk")[:10]
    return next(filter(None, map(_take, candidates)), None)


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
    host, pid, _ = worker.rsplit(":", 2)
    return host != socket.gethostname() or psutil.pid_exists(int(pid))


def _fields(kind: str, subject: int, repository: Repository | None) -> dict[str, object]:
    return {
        "kind": kind,
        "subject": subject,
        "repository": repository,
        "queue": "slow" if kind in SLOW else "quick",
    }


def _take(job: Job) -> Lease | None:
    worker = f"{socket.gethostname()}:{os.getpid()}:{uuid.uuid4().hex[:12]}"
    unchanged = Job.objects.filter(pk=job.pk, worker=job.worker, lease_until=job.lease_until)
    if not unchanged.update(
        worker=worker, lease_until=timezone.now() + LEASE, attempts=F("attempts") + 1, again=False
    ):
        return None
    job.worker, job.attempts = worker, job.attempts + 1
    return Lease(job)
