"""The folder that one command's sandbox starts from: its /tmp, its plan and its socket to the worker."""

import fcntl
import marshal
import os
import socket
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sandbox.folders import prepare_mounts, remove_folder, sandbox_user
from sandbox.values import Command, Mount

OWN = "/greenbump/sandbox"
SUPERVISOR = ("-I", "-S", f"{OWN}/supervisor.py")
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
BASE_ENV = {
    "HOME": "/tmp/home",
    "USER": "sandbox",
    "LOGNAME": "sandbox",
    "LANG": "C.UTF-8",
    "PYTHONUNBUFFERED": "1",
}
GATEWAY_PORT = 3128
GRACE_SECONDS = 5  # A sandbox ends itself this long after its deadline, should the worker be stuck.
MB = 1024 * 1024

PROXY_VARIABLES = (
    "http_proxy",
    "https_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "YARN_HTTP_PROXY",
    "YARN_HTTPS_PROXY",
)
CA_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "CARGO_HTTP_CAINFO",
)
GATEWAY_ENV = {
    **dict.fromkeys(PROXY_VARIABLES, f"http://127.0.0.1:{GATEWAY_PORT}"),
    **dict.fromkeys(CA_VARIABLES, f"{OWN}/ca.pem"),
    "NODE_USE_ENV_PROXY": "1",
}


def environment(command: Command, system_path: str = SYSTEM_PATH) -> dict[str, str]:
    """Everything that the command finds in its environment. Nothing comes from the worker's."""
    env = {**BASE_ENV, **(GATEWAY_ENV if command.access else {}), **command.env}
    return {**env, "PATH": ":".join([*command.path, env.get("PATH", system_path)])}


@dataclass(frozen=True)
class Cell:
    folder: Path
    command: Command
    mounts: list[Mount]
    door: socket.socket  # The supervisor connects here once, before any untrusted code runs.

    def write(self, name: str, content: bytes) -> None:
        """Adds a file that the sandbox can read under `OWN`."""
        path = self.folder / "own" / name
        path.write_bytes(content)
        path.chmod(0o644)

    def write_plan(self, rlimits: Mapping[str, int], **choices: object) -> None:
        """Tells the supervisor what to do. A back end's `choices` replace the defaults."""
        command, limits = self.command, self.command.limits
        database = {name: value for name, value in command.env.items() if name.startswith("POSTGRES_")}
        plan = {
            "argv": list(command.argv),
            "cwd": command.cwd,
            "env": environment(command),
            "home": BASE_ENV["HOME"],
            "services": sorted(set(command.services)),
            "service_env": {**BASE_ENV, **database, "PATH": SYSTEM_PATH},
            "gateway_port": GATEWAY_PORT if command.access else 0,
            "expiry": limits.seconds + GRACE_SECONDS,
            "cpus": limits.cpus,
            "processes": limits.processes,
            "rlimits": {"RLIMIT_CORE": 0, "RLIMIT_FSIZE": limits.disk_mb * MB, **rlimits},
            "become": 0,
            "hide": False,
        }
        self.write("plan", marshal.dumps(plan | choices, 4))


@contextmanager
def open_cell(cells: Path, command: Command) -> Iterator[Cell]:
    cells.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(dir=cells, prefix=""))
        held = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, held)
        stack.callback(remove_folder, folder)
        fcntl.flock(held, fcntl.LOCK_EX)  # The kernel lets go when the worker dies, which marks an orphan.
        for name, mode in {"own": 0o755, "own/cluster": 0o755, "tmp": 0o1777, "shm": 0o1777}.items():
            (folder / name).mkdir()
            (folder / name).chmod(mode)
            os.chown(folder / name, *sandbox_user())
        door = stack.enter_context(socket.socket(socket.AF_UNIX))
        door.bind(f"/proc/self/fd/{held}/own/socket")  # The real path may be too long for a socket.
        (folder / "own/socket").chmod(0o666)
        door.listen(1)
        own = [
            Mount(folder / "own", OWN),
            Mount(folder / "tmp", "/tmp", writable=True),
            Mount(folder / "shm", "/dev/shm", writable=True),
        ]
        etc = [Mount(folder / "own" / name, f"/etc/{name}") for name in ("passwd", "group", "hosts")]
        cell = Cell(folder, command, [], door)
        _furnish(cell)
        cell.mounts.extend([*etc, *prepare_mounts([*own, *command.mounts])])
        yield cell


def _furnish(cell: Cell) -> None:
    uid, gid = sandbox_user()
    accounts = f"root:x:0:0::/root:/bin/sh\nsandbox:x:{uid}:{gid}::{BASE_ENV['HOME']}:/bin/sh\n"
    cell.write("passwd", accounts.encode())
    cell.write("group", f"root:x:0:\nsandbox:x:{gid}:\n".encode())
    cell.write("hosts", " ".join(["127.0.0.1 localhost sandbox", *cell.command.services, "\n"]).encode())
    for name in ("supervisor.py", "services.sh"):
        cell.write(name, (Path(__file__).parent / "inside" / name).read_bytes())


def is_abandoned(folder: Path) -> bool:
    """Whether no living worker holds this cell."""
    try:
        held = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return True
    try:
        fcntl.flock(held, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    else:
        # An empty folder may be one whose worker is just about to take the lock.
        return bool(os.listdir(held)) or time.time() - os.fstat(held).st_mtime > 60  # noqa: PTH208
    finally:
        os.close(held)
