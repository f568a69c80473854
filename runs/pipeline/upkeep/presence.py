"""Which processes are alive, and the work that waits for them."""

import hashlib
import shutil
import socket
from collections import Counter
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from runs.errors import UserError
from runs.home import home
from runs.models import Process
from runs.pipeline import jobs
from runs.pipeline.upkeep.clock import attempt, every

BEAT_SECONDS = 5


def announce(role: str, slots: int = 0) -> None:
    """From now until the process ends."""
    report = partial(beat, role, slots)
    attempt(report)
    every(BEAT_SECONDS, report)


def beat(role: str, slots: int) -> None:
    disk = shutil.disk_usage(home())
    fields = {
        "host": socket.gethostname(),
        "role": role,
        "slots": slots,
        "key": hashlib.sha256(f"fingerprint {settings.ENCRYPTION_KEYS[0]}".encode()).hexdigest(),
        "disk_free": disk.free,
        "disk_total": disk.total,
        "seen_at": timezone.now(),
    }
    Process.objects.update_or_create(name=jobs.this_process(), defaults=fields)


def alive() -> QuerySet[Process]:
    return Process.objects.filter(seen_at__gt=timezone.now() - jobs.LEASE).order_by("host", "role", "name")


def busy_slots() -> Counter[str]:
    """By the name of the process."""
    return Counter(worker.rpartition(":")[0] for worker in jobs.running().values_list("worker", flat=True))


def forget_dead() -> None:
    """On this host a death is known at once, so its jobs need not wait for their leases to run out."""
    for worker in jobs.running().values_list("worker", flat=True):
        if not jobs.is_alive(worker):
            jobs.running().filter(worker=worker).update(lease_until=timezone.now())
    dead = [name for name in Process.objects.values_list("name", flat=True) if not jobs.is_alive(name)]
    Process.objects.filter(name__in=dead).delete()
    Process.objects.filter(seen_at__lt=timezone.now() - timedelta(hours=1)).delete()


def leave() -> None:
    forget_dead()
    Process.objects.filter(name=jobs.this_process()).delete()


def wake_workers() -> None:
    """This picks up a lost message, a retry, and the job of a worker that died."""
    busy, free = busy_slots(), Counter[str]()
    for process in alive():
        free[process.role] += max(0, process.slots - busy[process.name])
    for queue in jobs.QUEUES:
        for _ in range(min(jobs.due().filter(queue=queue).count(), free[queue])):
            jobs.nudge(queue)


def require_stopped() -> None:
    forget_dead()
    if running := alive().first() or jobs.running().first():
        raise UserError(
            f"Greenbump is still running ({running}). Stop it on every host. "
            f"A process that was killed counts for {jobs.LEASE.seconds} seconds more."
        )
