"""Takes jobs and hands each to the code for its kind."""

import logging
from collections.abc import Callable
from datetime import timedelta

from django.db import close_old_connections
from django.utils import timezone

from runs.forges.values import RateLimited
from runs.pipeline import jobs, notify, publish, scanning, sweeps, trials
from runs.pipeline.jobs import Lease, LeaseLost

HANDLERS: dict[str, Callable[[Lease], None]] = {
    "scan": scanning.work,
    "sweep": sweeps.work,
    "run": trials.work,
    "publish": publish.work,
    "report": notify.work,
}
logger = logging.getLogger(__name__)


def drain(queue: str) -> None:
    close_old_connections()
    while lease := jobs.claim(queue):
        do(lease)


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
        lease.release(error.until)
    except Exception:
        logger.exception("%s failed, and will be tried again.", job)
        close_old_connections()
        lease.release(timezone.now() + timedelta(seconds=min(2 ** min(job.attempts, 12), 3600)), job.attempts)
