"""The life of a run: it starts, is logged, and always ends in a state that says why."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from django.db import DatabaseError, transaction
from django.utils import timezone

from runs.ecosystems.installing import Outage
from runs.ecosystems.lookup import LookupFailed
from runs.errors import Cancelled, UserError
from runs.forges.values import RateLimited, Unavailable
from runs.models import Group, Run
from runs.pipeline import access, bell
from runs.pipeline.jobs import Lease, LeaseLost
from runs.pipeline.log import Listener, RunLog, storable
from runs.redact import Redactor
from sandbox.values import SandboxError

MOST_ATTEMPTS = 6
SWEEPS = (Run.Kind.SWEEP, Run.Kind.FIRST_PASS)  # What a repository's "sweep" job does.
logger = logging.getLogger(__name__)


@contextmanager
def running(
    run: Run, lease: Lease, listener: Listener | None = None, parent: RunLog | None = None
) -> Iterator[RunLog]:
    """An outage is raised on, so that the job is tried again, unless a `listener` waits for the answer."""
    stop: Callable[[], bool] = parent.cancelled if parent else lease.lost.is_set
    redact = parent.redact if parent else Redactor(())
    log, state, error = RunLog(run, redact, stop, listener), Run.State.FINISHED, ""
    Run.objects.filter(pk=run.pk).update(state=Run.State.RUNNING, started_at=run.started_at or timezone.now())
    with log.writing():
        try:
            if not parent:
                log.redact = Redactor(access.secrets(access.known_registries()))
            if run.state == Run.State.RUNNING and not parent:
                log.note("The last attempt was interrupted, so this one takes over.")
            yield log
        except (LeaseLost, DatabaseError):
            raise
        except (Cancelled, KeyboardInterrupt):
            state = Run.State.CANCELLED
        except Exception as failure:
            error = storable(log.redact(_explain(run, failure)))
            log.note(error)
            patient = lease.job.attempts < MOST_ATTEMPTS or isinstance(failure, RateLimited)
            passing = isinstance(failure, Outage | LookupFailed | Unavailable)
            if passing and patient and not (listener or parent):
                raise
            state = Run.State.STOPPED
    with transaction.atomic():
        lease.renew()
        end(run, state, error)


def end(run: Run, state: str, error: str = "") -> None:
    """A group that waited for this run goes back to a person, with whatever result it had before."""
    Run.objects.filter(pk=run.pk).update(state=state, error=error, step="", finished_at=timezone.now())
    transaction.on_commit(partial(bell.ring, run.pk))
    run.state, run.error = state, error
    if state == Run.State.FINISHED or not run.group_id:
        return
    why = error or "The run was cancelled."
    waiting = Group.objects.filter(pk=run.group_id, state__in=(Group.State.WORKING, Group.State.APPROVED))
    if waiting.exclude(decision="").update(state=Group.State.WAITING, problem=why):
        return
    if error:
        waiting.update(state=Group.State.WAITING, decision=Group.Decision.ESCALATED, reasons=why.splitlines())
    else:
        waiting.update(state=Group.State.SUPERSEDED, reasons=[why])


def give_up_on_crashes(run: Run, lease: Lease) -> None:
    if run.cancelling:
        raise Cancelled
    if lease.job.attempts > MOST_ATTEMPTS:
        raise UserError(
            f"Its worker died {MOST_ATTEMPTS} times. Look at the worker's memory and log, then run it again."
        )


def _explain(run: Run, failure: Exception) -> str:
    if isinstance(failure, UserError | SandboxError):
        return str(failure)
    logger.error("%s met a fault.", run, exc_info=failure)
    fault = f"{type(failure).__name__}: {failure}"
    return f"Greenbump met a fault of its own ({fault}). The server's log has more."
