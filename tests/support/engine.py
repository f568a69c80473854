"""A Docker engine of the test run's own, with a base image made from the host's Debian mirror."""

import fcntl
import itertools
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.downloads import TOOLS, once

BASE = "greenbump-test-base:bookworm"
NO_NETWORK = ["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"]


def why_unavailable():
    if missing := [program for program in ("dockerd", "debootstrap") if not shutil.which(program)]:
        return f"Install {' and '.join(missing)} to test the Docker sandbox."
    return "Starting a Docker engine needs root." if os.geteuid() else None


@contextmanager
def running_engine():
    """Yields the engine's address. Its images are kept for the next run."""
    import docker

    with _free_data_folder() as data, tempfile.TemporaryDirectory(prefix="engine") as run:
        address = f"unix://{run}/socket"
        Path(run, "daemon.json").write_text("{}")
        places = [f"--data-root={data}/root", f"--exec-root={run}/x", f"--pidfile={run}/pid"]
        daemon = ["dockerd", f"--host={address}", f"--config-file={run}/daemon.json", *places, *NO_NETWORK]
        with (data / "log").open("w") as log:
            process = subprocess.Popen(["setpriv", "--pdeathsig=TERM", *daemon], stdout=log, stderr=log)
        try:
            while not Path(run, "socket").exists():
                assert process.poll() is None, (data / "log").read_text()
                time.sleep(0.05)
            client = docker.DockerClient(address, timeout=600)
            if not client.images.list(BASE):
                name, tag = BASE.split(":")
                client.api.import_image_from_file(str(once("debian", _bootstrap) / "base.tar"), name, tag)
            yield address
        finally:
            process.terminate()
            process.wait()
            subprocess.run(["umount", f"{run}/x/netns/default"], capture_output=True)


@contextmanager
def _free_data_folder():
    """Two engines cannot share one, and test runs may overlap."""
    for number in itertools.count():
        folder = TOOLS / f"engine-{number}"
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield folder
            return


def _bootstrap(folder):
    root = folder / "root"
    subprocess.run(["debootstrap", "--variant=minbase", "bookworm", root], check=True, capture_output=True)
    subprocess.run(["tar", "-cf", folder / "base.tar", "--exclude=*.deb", "-C", root, "."], check=True)
    subprocess.run(["rm", "-rf", "--one-file-system", root], check=True)
