"""Short ways to run a script in a sandbox, and to see from the host what is left of it."""

import time

import psutil

from sandbox.values import Command


def sh(sandbox, script, **fields):
    return sandbox.run(Command(("sh", "-c", script), **fields))


def python(sandbox, source, **fields):
    return sandbox.run(Command(("python3", "-c", source), **fields))


def running(marker):
    """The host's processes that have this word on their command line."""
    return [
        process for process in psutil.process_iter(["cmdline"]) if marker in (process.info["cmdline"] or [])
    ]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "The condition never became true."
        time.sleep(0.05)
