"""One worker or the scheduler, as `greenbump` starts it: python -m dashboard.worker ROLE SLOTS"""

import os
import signal
import sys

import django

from runs.home import home


def main(role: str, slots: str) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings.base"
    django.setup()
    os.environ["GREENBUMP_HOME"] = str(home())
    os.chdir("/")  # Tools read settings from the current folder, which may be anyone's repository.
    from runs.pipeline.upkeep import chores

    chores.start(role, int(slots))
    if role == "scheduler":
        signal.pause()
    else:
        _consume(role, slots)


def _consume(queue: str, slots: str) -> None:
    from celery.signals import setup_logging

    from runs.tasks import app

    setup_logging.connect(lambda **_: None, weak=False)  # With a listener, Celery leaves our log alone.
    os.environ["CELERY_SKIP_CHECKS"] = os.environ["C_FORCE_ROOT"] = "1"
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    # Jobs wait on sandboxes and networks, and hold their own deadlines, so threads are enough.
    app.start(["--quiet", "worker", "--pool", "threads", "--concurrency", slots, "--queues", queue, *alone])


if __name__ == "__main__":
    main(*sys.argv[1:])
