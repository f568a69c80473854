import os
import re
import signal
import socket
from contextlib import suppress

import psutil
import pytest

from dashboard.cli.serve import _bind
from tests.support.gitea import eventually
from tests.support.server import serving


def family(server):
    """The workers and the scheduler by role, once all have started."""

    def started():
        found = {}
        for child in psutil.Process(server.pid).children():
            with suppress(psutil.NoSuchProcess):
                if "dashboard.worker" in (words := child.cmdline()):
                    found[words[-2]] = child
        return set(found) == {"slow", "quick", "scheduler"} and found

    return eventually(started)


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda one: one.name)
def test_one_signal_stops_every_process(number):
    with serving() as server:
        everyone = [psutil.Process(server.pid), *family(server).values()]
        os.kill(server.pid, number)
        eventually(lambda: not any(map(is_running, everyone)))
        assert not re.search("Traceback|[Ww]arning", server.output())


def test_a_worker_that_dies_is_started_again():
    with serving() as server:
        (dead := family(server)["slow"]).kill()
        eventually(lambda: family(server)["slow"].pid != dead.pid)
        assert "The slow process ended with -9" in server.output()


def test_replies_are_sent_without_waiting_for_an_acknowledgement():
    with _bind("127.0.0.1", 0) as listening, socket.create_connection(listening.getsockname()):
        accepted, _ = listening.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
