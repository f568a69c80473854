"""What a sandbox and its gateway cost: python -m tests.benchmarks.bench_sandbox [--docker]"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from uv import find_uv_bin

from sandbox.choose import open_sandbox
from sandbox.values import Access, Command, Mount
from tests.support import engine
from tests.support.index import Index
from tests.support.web import Web

PACKAGES = [f"synth-{number}" for number in range(100)]


def report(title, action, rounds):
    action()
    seconds = []
    for _ in range(rounds):
        began = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - began)
    print(
        f"{title:44} median {statistics.median(seconds) * 1000:6.0f} ms, best {min(seconds) * 1000:6.0f} ms"
    )


def measure(sandbox, index, files):
    def inside(*argv, **fields):
        result = sandbox.run(Command(argv, **fields))
        assert result.ok, result.output

    def outside():
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([uv, *install], cwd=folder, env={"PATH": "/usr/bin"}, check=True)

    uv = Path(find_uv_bin()).resolve()
    install = [
        "pip",
        "install",
        "-q",
        "--no-cache",
        "--target=t",
        f"--default-index={index.url}/simple",
        *PACKAGES,
    ]
    access = Access((f"{index.url}/simple", files.url))
    report("an empty command", lambda: inside("true"), 20)
    report("with the gateway", lambda: inside("true", access=access), 20)
    report("with PostgreSQL and Redis", lambda: inside("true", services=("postgres", "redis")), 5)
    report("listing Pythons", lambda: sandbox.runtimes("python"), 5)
    report("downloading 200 MB", lambda: inside("curl", "-so", "/dev/null", files.url, access=access), 3)
    report("uv installing 100 packages, no sandbox", outside, 5)
    mounts = (Mount(uv, "/uv"),)
    report("uv installing 100 packages", lambda: inside("/uv", *install, mounts=mounts, access=access), 5)


if __name__ == "__main__":
    with ExitStack() as stack:
        name = "docker" if "--docker" in sys.argv else "bubblewrap"
        if name == "docker":
            os.environ["DOCKER_HOST"] = stack.enter_context(engine.running_engine())
            os.environ["GREENBUMP_SANDBOX_BASE"] = engine.BASE
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        files = stack.enter_context(Web({"/": (200, {}, bytes(200 * 2**20))}))
        measure(open_sandbox(home, name), stack.enter_context(Index({}, latency_ms=30)), files)
