"""What workers and the scheduler do by the clock. No chore is queued, so none waits behind other work."""

from functools import partial

from django.conf import settings

from runs.models import Process
from runs.pipeline import benches, jobs, schedule, worker
from runs.pipeline.upkeep import disk, presence, retention
from runs.pipeline.upkeep.clock import HOUR, every
from sandbox.values import SandboxError

REFRESH_SECONDS, TICK_SECONDS, TIDY_SECONDS = 1, 5, 15


def start(role: str, slots: int) -> None:
    presence.announce(role, slots)
    if role == Process.Role.SCHEDULER:
        every(TICK_SECONDS, schedule.tick)
        every(TICK_SECONDS, presence.forget_dead, presence.wake_workers)
        every(
            HOUR,
            partial(retention.drop_old_output, settings.LOG_DAYS),
            partial(retention.drop_old_baselines, settings.CACHE_DAYS),
        )
    elif role == Process.Role.SLOW:
        every(REFRESH_SECONDS, worker.drain_refreshes)  # In a slot of its own.
        every(TIDY_SECONDS, presence.forget_dead, tend_sandbox, disk.remove_abandoned_work)
        every(HOUR, partial(disk.prune, settings.CACHE_DAYS))


def tend_sandbox() -> None:
    mine = Process.objects.filter(name=jobs.this_process())
    try:
        benches.sandbox().remove_orphans()
    except SandboxError as error:
        mine.update(sandbox="", problem=str(error))
    else:
        mine.update(sandbox=benches.sandbox().name, problem="")
