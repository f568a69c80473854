"""The back end that needs no daemon: namespaces from bubblewrap around the host's own /usr."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from sandbox import seccomp
from sandbox.backend import Backend
from sandbox.cell import MB, SUPERVISOR, Cell, is_abandoned
from sandbox.folders import UNPRIVILEGED
from sandbox.runtimes import prefix_mounts
from sandbox.values import Command, Ending, Runtime, SandboxError

SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64")
# The parts of /etc that programs need and that hold no secret.
ETC = (
    "alternatives",
    "fonts",
    "ld.so.cache",
    "mime.types",
    "os-release",
    "protocols",
    "services",
    "ssl/certs",
)
# Places under /usr where people keep settings, such as npm's global tokens, and their own projects.
PRIVATE = ("/usr/etc", "/usr/local/etc", "/usr/src", "/usr/local/src")
ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts"),
    *("--unshare-cgroup-try", "--hostname", "sandbox", "--as-pid-1", "--die-with-parent", "--new-session"),
    *("--cap-drop", "ALL", "--chdir", "/"),
)
NO_NAMESPACES = (
    "Allow unprivileged user namespaces (on Ubuntu, with an AppArmor profile for bwrap), or start Docker."
)


class Bubblewrap(Backend):
    name = "bubblewrap"

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        program = shutil.which("bwrap")
        if not program:
            raise SandboxError("No sandbox is available. Install the bubblewrap package, or start Docker.")
        self._program = program

    def check(self) -> None:
        try:
            self.run(Command(("true",)))
        except SandboxError as error:
            raise SandboxError(f"{str(error).rstrip('.')}. {NO_NAMESPACES}") from error

    def system_id(self, image: str | None = None) -> str:
        if image:
            raise SandboxError(f"The image {image} needs Docker. Start Docker, or remove the image setting.")
        folders = map(Path, ("/usr/bin", "/usr/local/bin", "/usr/lib/postgresql"))
        return " ".join(str(folder.stat().st_mtime) for folder in folders if folder.exists())

    def adopt(self, runtime: Runtime) -> Runtime:
        return runtime

    def unenforced(self) -> list[str]:
        gaps = ["The memory limit is watched, not held by the kernel, so a command can briefly pass it."]
        if not seccomp.program():
            gaps.append(
                "On this processor no system calls are filtered, so a command can lift its CPU limit."
            )
        if not _counts_processes_apart():
            gaps.append(
                "Before Linux 5.14 the process limit is only watched, so a command can briefly pass it."
            )
        return gaps

    def remove_orphans(self) -> int:
        """If its worker dies while it starts, bubblewrap's child waits for ever, with nothing to end it."""
        if marks := {str(folder / "own") for folder in self.cells.glob("*") if is_abandoned(folder)}:
            import psutil

            for process in psutil.process_iter(["cmdline"]):
                program, *words = process.info["cmdline"] or [""]
                if program == self._program and not marks.isdisjoint(words):
                    with suppress(psutil.Error):
                        process.kill()
        return super().remove_orphans()

    @contextmanager
    def start(self, cell: Cell) -> Iterator["_Running"]:
        rlimits = {"RLIMIT_NPROC": cell.command.limits.processes + 8} if _counts_processes_apart() else {}
        cell.write_plan(rlimits, become=0 if os.geteuid() else UNPRIVILEGED)
        python, system = self._system
        options = [*ISOLATION, *system, "--proc", "/proc", "--dev", "/dev"]
        for mount in cell.mounts:
            options += _bind(mount.source, mount.target, mount.writable)
        options += [word for folder in (*self._hidden, "/dev", "/") for word in ("--remount-ro", folder)]
        with ExitStack() as stack:
            yield _Running(stack, self._program, options, [python, *SUPERVISOR], cell)

    @cached_property
    def _hidden(self) -> list[str]:
        folders = {folder.resolve() for folder in (*map(Path, PRIVATE), self.home, Path.home())}
        under_usr = {folder for folder in folders if Path("/usr") in folder.parents and folder.is_dir()}
        return [str(folder) for folder in under_usr if under_usr.isdisjoint(folder.parents)]

    @cached_property
    def _system(self) -> tuple[str, list[str]]:
        """The Python that runs the supervisor, and the options that lay out the system's files."""
        options = []
        for folder in (Path("/", name) for name in SYSTEM):
            if folder.is_symlink():
                options += ["--symlink", str(folder.readlink()), str(folder)]
            elif folder.exists():
                options += _bind(folder, str(folder))
        options += ["--dir", "/etc", "--dir", "/etc/ssl"]
        for name in ETC:
            options += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
        options += [word for folder in self._hidden for word in ("--tmpfs", folder)]
        python = Path("/usr/bin/python3").resolve()
        if not python.exists():
            prefix = Path(sys.base_prefix).resolve()
            python = prefix / "bin" / f"python3.{sys.version_info.minor}"
            options += [word for m in prefix_mounts(prefix, self.home) for word in _bind(m.source, m.target)]
        return str(python), options


def _bind(source: Path, target: str, writable: bool = False) -> list[str]:
    # Left to itself, bubblewrap makes missing parents that only its own user may enter.
    return ["--dir", str(Path(target).parent), "--bind" if writable else "--ro-bind", str(source), target]


def _counts_processes_apart() -> bool:
    """Whether the kernel counts a user's processes in each user namespace separately."""
    return [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]] >= [5, 14]


class _Running:
    def __init__(
        self, stack: ExitStack, program: str, options: list[str], argv: list[str], cell: Cell
    ) -> None:
        self._limits = cell.command.limits
        self._pid = 0
        with ExitStack() as handed:
            self.output, printed = _pipe(stack, handed)
            info, told = _pipe(stack, handed)
            blocked, release = _pipe(handed, stack)
            os.fchmod(printed, 0o666)  # The sandbox's user must be able to open /dev/stdout.
            passed = [told, blocked]
            options = [*options, "--info-fd", str(told)]
            if os.geteuid():
                options += ["--block-fd", str(blocked)]
            else:
                options += ["--userns-block-fd", str(blocked)]
                options += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
            if rules := seccomp.program():
                passed.append(_filled_pipe(handed, rules))
                options += ["--seccomp", str(passed[-1])]
            self._process = subprocess.Popen(
                [program, *options, *argv],
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                pass_fds=passed,
                env={},
                start_new_session=True,
            )
        stack.callback(self._process.wait)
        stack.callback(self.kill)
        with open(info, "rb", closefd=False) as stream:
            described = stream.read()
        if described:  # Otherwise bubblewrap has failed, and its output says why.
            self._pid = json.loads(described)["child-pid"]
            with suppress(ProcessLookupError, FileNotFoundError, BrokenPipeError):
                self._confine()
                os.write(release, b"go")

    def _confine(self) -> None:
        cpus = list(os.sched_getaffinity(0))
        os.sched_setaffinity(self._pid, random.sample(cpus, min(len(cpus), self._limits.cpus)))
        if os.geteuid() == 0:
            # bubblewrap would only relabel root. With each id mapped to itself, the supervisor can leave it.
            for name in ("uid_map", "gid_map"):
                ranges = map(str.split, Path("/proc/self", name).read_text().splitlines())
                same = "".join(f"{first} {first} {count}\n" for first, _, count in ranges)
                Path(f"/proc/{self._pid}", name).write_text(same)

    def ready(self) -> None:
        pass

    def over_memory(self) -> bool:
        limit = self._limits.memory_mb * MB
        try:
            processes = [
                path for path in Path(f"/proc/{self._pid}/root/proc").iterdir() if path.name.isdigit()
            ]
        except OSError:
            return False
        rough = {path: _memory(path / "status", "RssAnon|RssShmem|VmSwap") for path in processes}
        if sum(rough.values()) <= limit:
            return False
        # Forked workers share pages. Counting each page once is slow, so it waits until it matters.
        fair = (
            _memory(path / "smaps_rollup", "Pss_Anon|Pss_Shmem|SwapPss") or rough[path] for path in processes
        )
        return sum(fair) > limit

    def kill(self) -> None:
        if self._process.poll() is None:
            with suppress(ProcessLookupError):  # With process 1, the kernel ends all the others.
                os.kill(self._pid or self._process.pid, signal.SIGKILL)

    def wait(self) -> tuple[int, Ending]:
        return self._process.wait(), "exited"


def _memory(path: Path, fields: str) -> int:
    try:
        found = re.findall(rf"^(?:{fields}):\s+(\d+) kB".encode(), path.read_bytes(), re.MULTILINE)
    except OSError:
        return 0
    return 1024 * sum(map(int, found))


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[int, int]:
    read, write = os.pipe()
    reader.callback(os.close, read)
    writer.callback(os.close, write)
    return read, write


def _filled_pipe(stack: ExitStack, content: bytes) -> int:
    read, write = _pipe(stack, own := ExitStack())
    with own:
        os.write(write, content)
    return read
