"""What a sandbox is asked to do, and what it answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

Ending = Literal["exited", "deadline", "memory", "processes", "output", "disk", "cancelled"]
Language = Literal["python", "node"]


class SandboxError(Exception):
    """The sandbox itself could not do its job. The message names the remedy."""


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    writable: bool = False


@dataclass(frozen=True)
class Limits:
    cpus: int = 2
    memory_mb: int = 2048
    processes: int = 512
    seconds: float = 1800
    disk_mb: int = 8192
    output_mb: int = 16


@dataclass(frozen=True)
class Access:
    """What the gateway lets through. `credentials` maps a URL prefix to its Authorization header."""

    registries: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    cwd: str = "/tmp"
    env: Mapping[str, str] = field(default_factory=dict)
    path: tuple[str, ...] = ()  # Goes in front of the system's PATH.
    mounts: tuple[Mount, ...] = ()
    access: Access | None = None  # None means no gateway at all.
    services: tuple[str, ...] = ()
    image: str | None = None
    limits: Limits = Limits()


@dataclass(frozen=True)
class Result:
    exit_code: int
    output: str
    seconds: float
    ending: Ending = "exited"
    refused_hosts: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and self.ending == "exited"


@dataclass(frozen=True)
class Runtime:
    """An interpreter, with the path that it has in the sandbox once `mounts` are given."""

    language: Language
    version: str
    executable: str
    mounts: tuple[Mount, ...] = ()


class Sandbox(Protocol):
    name: str

    def run(
        self,
        command: Command,
        on_output: Callable[[str], None] = ...,
        cancelled: Callable[[], bool] = ...,
    ) -> Result:
        """Runs to the end and leaves nothing running. Safe to call from several threads.

        A writable mount whose top folder the sandbox's user does not own yet is handed over whole.
        """

    def runtimes(self, language: Language, image: str | None = None) -> list[Runtime]:
        """The interpreters that are at hand, newest first."""

    def fetch_runtime(self, language: Language, version: str) -> Runtime:
        """Downloads an official build, such as "3.9" or "22", or raises SandboxError."""

    def unenforced(self) -> list[str]:
        """A sentence for each limit that this back end cannot hold on this machine."""

    def remove_orphans(self) -> int:
        """Removes the sandboxes that dead workers of this home left behind, and counts them."""
