"""Keeps workers and the scheduler running, and stops them with everything that they started."""

import argparse
import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from runs.errors import UserError

RESTART_SECONDS = 1
MOST_SLOTS = 64
QUICK_SLOTS = 4  # These mostly wait for a forge or a registry.
logger = logging.getLogger(__name__)


def slots(text: str) -> int:
    if not (text.isdecimal() and int(text) <= MOST_SLOTS):
        raise argparse.ArgumentTypeError(f"give a whole number from 0 to {MOST_SLOTS}")
    return int(text)


@contextmanager
def children(roles: Mapping[str, int]) -> Iterator[None]:
    """`roles` gives each one's slots. Ctrl-C or SIGTERM ends the block quietly."""
    from runs.pipeline.upkeep import clock, presence

    if roles and not shutil.which("setpriv"):
        raise UserError("Workers need Linux with util-linux's setpriv. Install it, or use Docker Compose.")
    stopping = threading.Event()
    keeper = threading.Thread(target=_keep, args=(roles, stopping))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    keeper.start()
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        stopping.set()
        keeper.join()
        clock.attempt(presence.leave)


def _keep(roles: Mapping[str, int], stopping: threading.Event) -> None:
    running = {role: _start(role, count) for role, count in roles.items()}
    while not stopping.wait(RESTART_SECONDS):
        for role, child in running.items():
            if child.poll() is not None:
                logger.warning("The %s process ended with %d, and is started again.", role, child.returncode)
                _kill(child)
                running[role] = _start(role, roles[role])
    for child in running.values():
        _kill(child)


def _start(role: str, count: int) -> subprocess.Popen[bytes]:
    bound = ["setpriv", "--pdeathsig", "KILL"]  # Even if this process is killed.
    # -P keeps the current folder, which may be anyone's repository, off the import path.
    command = [*bound, sys.executable, "-P", "-m", "dashboard.worker", role, str(count)]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)


def _kill(child: subprocess.Popen[bytes]) -> None:
    """Killing is safe: a sandbox dies with its worker, and another worker takes up the run."""
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
