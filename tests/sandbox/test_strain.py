"""Each case has a bound of its own, so a limit that failed would not hurt the machine."""

import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox import disk
from sandbox.values import Command, Limits, Mount
from tests.support.shell import eventually, python, running, sh

HOLD = "import time; held = b'x' * ({megabytes} << 20); time.sleep({seconds})"


@pytest.fixture
def nap(any_sandbox):
    """A duration for `sleep` that no other process uses. No such process, and no cell, may be left."""
    marker = f"60.{random.SystemRandom().randrange(10**12)}"
    yield marker
    assert running(marker) == []
    assert list(any_sandbox.cells.iterdir()) == []


def test_endless_output_is_cut(any_sandbox, nap):
    result = sh(any_sandbox, f"yes | head -c 200M; sleep {nap}", limits=Limits(output_mb=1))
    assert (result.ending, result.ok) == ("output", False)
    assert result.output == "y\n" * 2**19 + "Greenbump stopped the command: it printed more than 1 MB.\n"


def test_a_hang_meets_its_deadline_even_with_its_output_closed(any_sandbox, nap):
    script = f"trap '' TERM INT; exec >&- 2>&-; kill -STOP 1; kill -INT 1; sleep {nap}"
    result = sh(any_sandbox, script, limits=Limits(seconds=1))
    assert (result.ending, result.ok) == ("deadline", False)


def test_cancel_stops_it(any_sandbox, nap):
    started = threading.Event()
    command = Command(("sh", "-c", f"echo started; sleep {nap}"))
    assert any_sandbox.run(command, lambda text: started.set(), started.is_set).ending == "cancelled"


def test_a_failing_listener_leaves_nothing_running(any_sandbox, nap):
    with pytest.raises(ZeroDivisionError):
        any_sandbox.run(Command(("sh", "-c", f"yes | head -c 9M; sleep {nap}")), lambda text: 1 / 0)


def test_a_daemon_ends_with_its_command(any_sandbox, nap):
    assert sh(any_sandbox, f"setsid sleep {nap} & sleep 0.1").ok


def test_too_many_processes_end_it(any_sandbox, nap):
    result = sh(
        any_sandbox, f"for n in $(seq 100); do sleep {nap} & echo $n; done", limits=Limits(processes=20)
    )
    assert result.ending == "processes"
    assert "\n30\n" not in result.output


def test_each_sandbox_has_its_own_count_of_processes(any_sandbox, tmp_path):
    (tmp_path / "arrived").mkdir()
    script = """for n in $(seq 20); do sleep 60 & done
        mktemp -p /arrived; until [ $(ls /arrived | wc -l) = 3 ]; do sleep 0.05; done"""
    fields = {
        "mounts": (Mount(tmp_path / "arrived", "/arrived", True),),
        "limits": Limits(processes=30, seconds=30),
    }
    with ThreadPoolExecutor(3) as pool:
        assert all(result.ok for result in pool.map(lambda _: sh(any_sandbox, script, **fields), range(3)))


def test_memory_is_counted_over_all_processes(any_sandbox, nap):
    one = HOLD.format(megabytes=50, seconds=10)
    script = f'for n in 1 2 3 4; do python3 -c "{one}" {nap} || kill $$ & done; wait'
    result = sh(any_sandbox, script, limits=Limits(memory_mb=120))
    assert (result.ending, result.ok) == ("memory", False)
    assert result.output.endswith("it used more than 120 MB of memory.\n")


def test_memory_that_forks_share_is_counted_once(any_sandbox):
    source = "import os, time; held = b'x' * (50 << 20); os.fork(); os.fork(); time.sleep(0.5)"
    assert python(any_sandbox, source, limits=Limits(memory_mb=120)).ok


def test_the_cpu_limit_is_what_a_command_sees(any_sandbox):
    assert sh(any_sandbox, "nproc", limits=Limits(cpus=1)).output == "1\n"


def test_a_command_cannot_take_more_cpus(sandbox):
    assert sh(sandbox, "taskset ffff nproc", limits=Limits(cpus=1)).output == "1\n"


@pytest.mark.parametrize("folder", ["/tree", "/tmp", "/dev/shm"])
def test_many_files_meet_the_disk_limit(any_sandbox, nap, tmp_path, folder):
    (tmp_path / "tree").mkdir()
    script = f"for n in $(seq 24); do head -c 1M /dev/zero >$n; touch -d 2001-01-01 $n; done; sleep {nap}"
    mounts = (Mount(tmp_path / "tree", "/tree", writable=True),)
    result = sh(any_sandbox, script, cwd=folder, mounts=mounts, limits=Limits(disk_mb=8, seconds=30))
    assert (result.ending, result.ok) == ("disk", False)


def test_one_file_cannot_pass_the_disk_limit(any_sandbox, tmp_path):
    (tmp_path / "tree").mkdir()
    mounts = (Mount(tmp_path / "tree", "/tree", writable=True),)
    assert not sh(any_sandbox, "head -c 40M /dev/zero >/tree/big", mounts=mounts, limits=Limits(disk_mb=8)).ok
    assert (tmp_path / "tree/big").stat().st_size == 8 * 2**20


def test_a_nearly_full_disk_stops_a_writer_below_its_limit(any_sandbox, nap, monkeypatch):
    monkeypatch.setattr(disk, "RESERVE_BYTES", 2**60)
    result = sh(any_sandbox, f"head -c 20M /dev/zero >big; sleep {nap}", limits=Limits(seconds=30))
    assert result.ending == "disk"


def test_a_killed_worker_leaves_nothing_running(any_sandbox, nap):
    source = f"""import os, pathlib
from sandbox.choose import open_sandbox
from sandbox.values import Command
open_sandbox(pathlib.Path(os.environ["GREENBUMP_HOME"]), "{any_sandbox.name}").run(
    Command(("sh", "-c", "setsid sleep {nap} & wait"))
)"""
    with subprocess.Popen([sys.executable, "-c", source]) as worker:
        eventually(lambda: running(nap))
        assert any_sandbox.remove_orphans() == 0
        assert running(nap)
        worker.kill()
    eventually(lambda: not running(nap))
    assert any_sandbox.remove_orphans() == 1
