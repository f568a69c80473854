"""One worker or the scheduler, as `greenbump` starts it: python -m dashboard.worker ROLE SLOTS"""

import os
import signal
import sys
import warnings

import django
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

from dashboard.collector import collect_seldom
from runs.home import home


def main(role: str, slots: str) -> None:
    collect_seldom()
    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings.base"
    django.setup()
    os.environ["GREENBUMP_HOME"] = str(home())
    os.chdir("/")  # Tools read settings from the current folder, which may be anyone's repository.
    from runs.pipeline.upkeep import chores

    connection_created.connect(_limit_silence)
    chores.start(role, int(slots))
    if role == "scheduler":
        signal.pause()
    else:
        _consume(role, slots)


def _limit_silence(connection: BaseDatabaseWrapper, **_: object) -> None:
    """A host that is cut off in a transaction would keep its locks, and so its job, from every other."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET idle_in_transaction_session_timeout = '30s'")


def _consume(queue: str, slots: str) -> None:
    from celery.exceptions import SecurityWarning
    from celery.signals import setup_logging

    from runs.tasks import app

    setup_logging.connect(lambda **_: None, weak=False)  # With a listener, Celery leaves our log alone.
    os.environ["CELERY_SKIP_CHECKS"] = os.environ["C_FORCE_ROOT"] = "1"
    warnings.simplefilter("ignore", SecurityWarning)  # About root. Sandboxes drop to their own user.
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    # Jobs wait on sandboxes and networks, and hold their own deadlines, so threads are enough.
    app.start(["--quiet", "worker", "--pool", "threads", "--concurrency", slots, "--queues", queue, *alone])


if __name__ == "__main__":
    main(*sys.argv[1:])
