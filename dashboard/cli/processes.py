"""Keeps the embedded workers running, and stops them with everything that they started."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

RESTART_SECONDS = 1


def celery(queue: str | None, slots: int = 1) -> list[str]:
    """A worker for one queue, or with none the scheduler."""
    # -P keeps the current folder, which may be anyone's repository, off the import path.
    start = [sys.executable, "-P", "-m", "celery", "--quiet", "--app", "dashboard.worker"]
    if not queue:
        return [*start, "beat", "--loglevel", "warning"]
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    # Jobs wait on sandboxes and networks, and hold their own deadlines, so threads are enough.
    return [
        *start,
        "worker",
        "--loglevel",
        "warning",
        "--pool",
        "threads",
        "-c",
        str(slots),
        "-Q",
        queue,
        *alone,
    ]


class Children:
    def __init__(self, commands: Sequence[list[str]]):
        self.commands = commands
        self.running: dict[int, subprocess.Popen[bytes]] = {}
        self.stopping = threading.Event()
        self.keeper = threading.Thread(target=self._keep)

    def __enter__(self) -> "Children":
        self.keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self.keeper.join()

    def _keep(self) -> None:
        env = os.environ | {"DJANGO_SETTINGS_MODULE": "dashboard.settings.base", "C_FORCE_ROOT": "1"}
        while not self.stopping.is_set():
            for number, command in enumerate(self.commands):
                if number not in self.running or self.running[number].poll() is not None:
                    bound = ["setpriv", "--pdeathsig", "KILL", *command]  # Even if this process is killed.
                    self.running[number] = subprocess.Popen(bound, env=env, cwd="/", start_new_session=True)
            self.stopping.wait(RESTART_SECONDS)
        # Killing is safe: a sandbox dies with its worker, and the next start takes up the run.
        for child in self.running.values():
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
