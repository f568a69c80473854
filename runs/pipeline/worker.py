"""Takes jobs and hands each to the code for its kind."""

import logging
from collections.abc import Callable
from datetime import timedelta

from django.db import OperationalError, close_old_connections
from django.db.models import Q
from django.utils import timezone

from runs.errors import UserError
from runs.forges.values import RateLimited
from runs.logs import redacted
from runs.models import Group, Run
from runs.pipeline import evaluations, jobs, notify, publish, scanning, sweeps, trials
from runs.pipeline.jobs import Lease, LeaseLost
from runs.pipeline.log import storable
from runs.pipeline.pulls import following, polling, trying


def _run(lease: Lease) -> None:
    by_bot = Group.objects.filter(runs=lease.job.subject, origin=Group.Origin.BOT).exists()
    (trying.work if by_bot else trials.work)(lease)


HANDLERS: dict[str, Callable[[Lease], None]] = {
    "scan": scanning.work,
    "sweep": sweeps.work,
    "run": _run,
    "poll": polling.work,
    "pull": following.work,
    "publish": publish.work,
    "report": notify.work,
    "eval": evaluations.abandon,
}
logger = logging.getLogger(__name__)


def drain(queue: str, only: Q = jobs.ANY) -> None:
    close_old_connections()
    while lease := jobs.claim(queue, only):
        do(lease)


def drain_refreshes() -> None:
    """An approval on a base that has moved needs a sandbox, and must not wait for one behind repairs."""
    refreshes = Run.objects.filter(kind=Run.Kind.REFRESH, state__in=Run.ACTIVE).values("pk")
    drain("slow", Q(kind="run", subject__in=refreshes))


def do(lease: Lease) -> None:
    """A handler records what a person can put right. Whatever it raises is tried again, ever more slowly."""
    job = lease.job
    try:
        with lease.kept():
            HANDLERS[job.kind](lease)
        lease.finish()
    except LeaseLost:
        logger.warning("%s went to another worker.", job)
    except RateLimited as error:
        lease.release(error.until, problem=_words(error), limited=True)
    except Exception as error:
        foreseen = isinstance(error, UserError | OperationalError)
        logger.warning("%s will be tried again: %s", job, error, exc_info=not foreseen)
        close_old_connections()
        pause = timedelta(seconds=min(2 ** min(job.attempts, 12), 3600))
        lease.release(timezone.now() + pause, job.attempts, _words(error))


def _words(error: Exception) -> str:
    return storable(redacted(str(error) or type(error).__name__)).partition("\n")[0][:500]
