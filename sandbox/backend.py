"""What every back end shares. A new one says how to start a cell, and little else."""

import hashlib
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from sandbox import runtimes
from sandbox.cell import OWN, Cell, is_abandoned, open_cell
from sandbox.folders import remove_folder, sandbox_user
from sandbox.values import Command, Language, Mount, Result, Runtime, SandboxError
from sandbox.watch import Started, Watch

SERVICES = ("postgres", "redis")


class Backend(ABC):
    name: str

    def __init__(self, home: Path) -> None:
        self.home = home.resolve()
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.cells = self.home / "sandboxes"

    @abstractmethod
    def start(self, cell: Cell) -> AbstractContextManager[Started]:
        """Starts the supervisor. Leaving the context leaves nothing running."""

    @abstractmethod
    def system_id(self, image: str | None = None) -> str:
        """Changes when the programs that a sandbox finds under /usr may have. Prepares them if need be."""

    @abstractmethod
    def adopt(self, runtime: Runtime) -> Runtime | None:
        """One of the host's runtimes as this back end would mount it, if it can."""

    @abstractmethod
    def unenforced(self) -> list[str]: ...

    def run(
        self,
        command: Command,
        on_output: Callable[[str], None] = lambda text: None,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> Result:
        _validate(command)
        self.system_id(command.image)  # Building an image must not count against the command's deadline.
        if "postgres" in command.services:
            command = replace(command, mounts=(*command.mounts, Mount(self._cluster(), f"{OWN}/cluster")))
        with ExitStack() as stack:
            cell = stack.enter_context(open_cell(self.cells, command))
            passage = None
            if command.access:
                from sandbox.gateway.server import open_passage  # Slow to import, and checks never need it.

                passage = stack.enter_context(open_passage(command.access))
                cell.write("ca.pem", passage.certificate)
            watch = Watch(cell, passage, on_output, cancelled)
            return watch.follow(stack.enter_context(self.start(cell)))

    def runtimes(self, language: Language, image: str | None = None) -> list[Runtime]:
        return runtimes.working(self, language, image)

    def fetch_runtime(self, language: Language, version: str) -> Runtime:
        from sandbox import downloads

        if not re.fullmatch(r"[0-9]+(\.[0-9]+){0,2}", version):
            raise SandboxError(f"{version!r} is not a {language} version. Give one such as 3.12 or 22.")
        downloads.fetch(runtimes.downloads_folder(self.home) / language, language, version)
        for runtime in self.runtimes(language):
            if downloads.is_within(runtime.version, version):
                return runtime
        raise SandboxError(f"The official {language} {version} does not run in the sandbox. Name an image.")

    def remove_orphans(self) -> int:
        orphans = [folder for folder in self.cells.glob("*") if is_abandoned(folder)]
        for folder in orphans:
            remove_folder(folder)
        return len(orphans)

    def _cluster(self) -> Path:
        """An empty PostgreSQL cluster, made in a sandbox that holds no untrusted code."""
        key = hashlib.sha256(f"{self.system_id()} {sandbox_user()}".encode()).hexdigest()[:16]
        cluster = self.home / "services" / f"postgres-{key}"
        if not cluster.exists():
            cluster.parent.mkdir(exist_ok=True)
            draft = Path(tempfile.mkdtemp(dir=cluster.parent))
            try:
                argv = ("sh", f"{OWN}/services.sh", "make-cluster", "/cluster/data")
                made = self.run(Command(argv, mounts=(Mount(draft, "/cluster", writable=True),)))
                if not made.ok:
                    raise SandboxError(made.output.strip().rpartition("\n")[2])
                with suppress(OSError):  # Another worker was quicker.
                    draft.rename(cluster)
            finally:
                remove_folder(draft)
        return cluster


def _validate(command: Command) -> None:
    if unknown := sorted(set(command.services) - set(SERVICES)):
        raise SandboxError(
            f"There is no service called {unknown[0]!r}. Choose from {' and '.join(SERVICES)}."
        )
    words = (*command.argv, command.cwd, *command.path, *command.env, *command.env.values())
    if not command.argv or any("\0" in word for word in words):
        raise SandboxError("A command may not be empty or hold a NUL character. Correct it.")
    if bad := [name for name in command.env if not name or "=" in name]:
        raise SandboxError(f"{bad[0]!r} cannot be the name of an environment variable. Rename it.")
