import os
import shutil
import signal
import subprocess

from sandbox.bubblewrap import Bubblewrap
from sandbox.cell import open_cell
from sandbox.values import Command


def test_a_sandbox_that_its_dead_worker_left_half_started_is_ended(tmp_path):
    sandbox = Bubblewrap(tmp_path)
    blocked, never = os.pipe()

    def half_start(cell):
        options = ["--ro-bind", "/", "/", "--ro-bind", cell / "own", "/tmp", "--args", str(blocked)]
        return subprocess.Popen([shutil.which("bwrap"), *options, "true"], pass_fds=[blocked])

    (sandbox.cells / "left/own").mkdir(parents=True)
    with open_cell(sandbox.cells, Command(("true",))) as held:
        orphan, living = half_start(sandbox.cells / "left"), half_start(held.folder)
        try:
            assert sandbox.remove_orphans() == 1
            assert (orphan.wait(60), living.poll()) == (-signal.SIGKILL, None)
        finally:
            os.close(never)
            os.close(blocked)
            living.wait()
