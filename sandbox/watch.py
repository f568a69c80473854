"""Follows a started sandbox to its end: streams the output and holds the limits."""

import codecs
import os
import selectors
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Protocol

from sandbox.cell import MB, Cell
from sandbox.disk import DiskWatch
from sandbox.values import Ending, Result, SandboxError

if TYPE_CHECKING:
    from sandbox.gateway.server import Passage

TICK_SECONDS = 0.05
CANCEL_TICK_SECONDS = 0.2
REASONS = {
    "deadline": "it ran for more than {0.seconds:g} seconds",
    "memory": "it used more than {0.memory_mb} MB of memory",
    "processes": "it reached the limit of {0.processes} processes and threads",
    "output": "it printed more than {0.output_mb} MB",
    "disk": "it wrote {0.disk_mb} MB to disk, or nearly filled the disk",
    "cancelled": "it was cancelled",
}


class Started(Protocol):
    """A back end's running sandbox."""

    output: int  # A descriptor that ends when the sandbox does.

    def ready(self) -> None:
        """Called once the supervisor has set everything up."""

    def over_memory(self) -> bool: ...

    def kill(self) -> None: ...

    def wait(self) -> tuple[int, Ending]:
        """Returns when no process is left."""


class Watch:
    def __init__(
        self,
        cell: Cell,
        passage: "Passage | None",
        on_output: Callable[[str], None],
        cancelled: Callable[[], bool],
    ) -> None:
        self._cell, self._passage, self._on_output, self._cancelled = cell, passage, on_output, cancelled
        self._limits = cell.command.limits
        self._disk = DiskWatch([m.source for m in cell.mounts if m.writable], self._limits.disk_mb * MB)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._parts: list[str] = []
        self._room = self._limits.output_mb * MB
        self._began = self._asked = time.monotonic()
        self._ending: Ending | None = None
        self._ready = False

    def follow(self, started: Started) -> Result:
        self._stream(started)
        code, ending = started.wait()
        self._emit(self._decoder.decode(b"", final=True))
        if ending == "exited" and not self._ending and self._disk.exceeded_in_the_end():
            ending = "disk"
        ending = self._ending or ending
        if not self._ready and ending == "exited":
            raise SandboxError(f"The sandbox did not start. {' '.join(''.join(self._parts).split())}")
        refused = tuple(self._passage.refused) if self._passage else ()
        for host in refused:
            self._note(f"Greenbump refused {host}: it is no allowed registry or host. An admin can add it.")
        if ending != "exited":
            self._note(f"Greenbump stopped the command: {REASONS[ending].format(self._limits)}.")
            code = code or 137
        return Result(code, "".join(self._parts), time.monotonic() - self._began, ending, refused)

    def _stream(self, started: Started) -> None:
        with ExitStack() as stack, selectors.PollSelector() as selector:
            selector.register(started.output, selectors.EVENT_READ)
            selector.register(self._cell.door, selectors.EVENT_READ)
            tick = time.monotonic() + TICK_SECONDS
            # A quick command may end before the supervisor's messages have been read.
            while started.output in selector.get_map() or selector.select(0):
                for key, _ in selector.select(TICK_SECONDS):
                    if key.fileobj is self._cell.door:
                        line = stack.enter_context(self._cell.door.accept()[0])
                        selector.register(line, selectors.EVENT_READ)
                        selector.unregister(key.fileobj)
                    elif not (self._read(started) if key.fd == started.output else self._hear(line, started)):
                        selector.unregister(key.fileobj)
                if not self._ending and time.monotonic() >= tick:
                    self._stop(started, self._broken_limit(started))
                    tick = time.monotonic() + TICK_SECONDS

    def _read(self, started: Started) -> bool:
        data = os.read(started.output, 1 << 16)
        self._emit(self._decoder.decode(data[: max(self._room, 0)]))
        self._room -= len(data)
        if self._room < 0:
            self._stop(started, "output")
        return bool(data)

    def _hear(self, line: socket.socket, started: Started) -> bool:
        """The supervisor says R when it is ready and P at the process limit."""
        message, descriptors = b"", list[int]()
        with suppress(ConnectionError):
            message, descriptors, _, _ = socket.recv_fds(line, 2, 0 if self._ready else 1)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
            if self._passage:
                self._passage.serve(socket.socket(fileno=descriptor))
        if b"R" in message and not self._ready:
            self._ready = True
            if not self._ending:
                started.ready()
        if b"P" in message:
            self._stop(started, "processes")
        return bool(message)

    def _broken_limit(self, started: Started) -> Ending | None:
        now = time.monotonic()
        if now - self._asked >= CANCEL_TICK_SECONDS:
            self._asked = now
            if self._cancelled():
                return "cancelled"
        if now - self._began > self._limits.seconds:
            return "deadline"
        if self._ready and started.over_memory():
            return "memory"
        return "disk" if self._disk.exceeded() else None

    def _stop(self, started: Started, ending: Ending | None) -> None:
        if ending and not self._ending:
            self._ending = ending
            started.kill()

    def _note(self, sentence: str) -> None:
        mid_line = self._parts and not self._parts[-1].endswith("\n")
        self._emit(("\n" if mid_line else "") + sentence + "\n")

    def _emit(self, text: str) -> None:
        if text:
            self._parts.append(text)
            self._on_output(text)
