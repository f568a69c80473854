"""A run's journal: redacted, kept as events by one writer, and watchful for Cancel."""

import queue
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import DatabaseError, connection

from runs.models import Event, Run
from runs.pipeline import bell

MOST_OUTPUT = 32 * 1024 * 1024
LONGEST_LINE = 64 * 1024
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
Listener = Callable[[str, str], None]


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and no database takes half a surrogate pair."""
    return UNSTORABLE.sub("\ufffd", text)


class RunLog:
    def __init__(
        self, run: Run, redact: Callable[[str], str], stop: Callable[[], bool], listener: Listener | None
    ):
        self.run, self.redact, self.stop, self.listener = run, redact, stop, listener
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._unfinished: dict[int, str] = {}  # By thread. A secret is only recognised in a whole line.
        self._room = MOST_OUTPUT
        self._cancelled = False

    def step(self, name: str) -> None:
        self.add(Event.Kind.STEP, name)

    def note(self, text: str) -> None:
        self.add(Event.Kind.NOTE, text)

    def command(self, line: str) -> None:
        self.add(Event.Kind.COMMAND, line)

    def output(self, text: str) -> None:
        if self._room <= 0:
            return
        whole, newline, rest = (self._unfinished.pop(threading.get_ident(), "") + text).rpartition("\n")
        if len(rest) > LONGEST_LINE:
            whole, newline, rest = whole + newline + rest, "\n", ""
        if newline:
            self._room -= len(whole) + 1
            self._put(Event.Kind.OUTPUT, whole + newline)
        self._unfinished[threading.get_ident()] = rest
        if self._room <= 0:
            self.note("The log is full, so no more output is kept. The checks' results are not affected.")

    def cancelled(self) -> bool:
        return self._cancelled or self.stop()

    def cancel(self) -> None:
        self._cancelled = True

    def add(self, kind: str, text: str) -> None:
        if rest := self._unfinished.pop(threading.get_ident(), ""):
            self._put(Event.Kind.OUTPUT, f"{rest}\n")
        self._put(kind, text)

    @contextmanager
    def writing(self) -> Iterator["RunLog"]:
        done = threading.Event()
        writer = threading.Thread(target=self._write, args=(done,), daemon=True)
        writer.start()
        try:
            yield self
        finally:
            for rest in filter(None, list(self._unfinished.values())):
                self._put(Event.Kind.OUTPUT, f"{rest}\n")
            done.set()
            writer.join()

    def _put(self, kind: str, text: str) -> None:
        text = storable(self.redact(text))
        self._events.put(Event(run_id=self.run.pk, kind=kind, text=text))
        if self.listener:
            self.listener(kind, text)

    def _write(self, done: threading.Event) -> None:
        batch: list[Event] = []
        looked, last = time.monotonic(), False
        while not last:
            last = done.wait(0.05)
            batch += [self._events.get() for _ in range(self._events.qsize())]
            try:
                self._store(batch)
                if time.monotonic() - looked > 0.3:
                    looked = time.monotonic()
                    self._cancelled |= not Run.objects.filter(pk=self.run.pk, cancelling=False).exists()
            except DatabaseError:
                connection.close()  # It may be restarting, so the batch waits for the next round.
        connection.close()

    def _store(self, batch: list[Event]) -> None:
        if not batch:
            return
        steps = [event.text for event in batch if event.kind == Event.Kind.STEP]
        Event.objects.bulk_create(batch, ignore_conflicts=True)  # No ids are kept, so it can be tried again.
        batch.clear()
        if steps:
            Run.objects.filter(pk=self.run.pk).update(step=steps[-1][:200])
        bell.ring(self.run.pk)


class Relay:
    """A journal for work that belongs to no run, and is only shown."""

    def __init__(self, listener: Listener):
        self.listener = listener
        self.redact: Callable[[str], str] = str
        self._cancelled = False

    def step(self, name: str) -> None:
        self.listener("step", name)

    def note(self, text: str) -> None:
        self.listener("note", self.redact(text))

    def command(self, line: str) -> None:
        self.listener("command", self.redact(line))

    def output(self, text: str) -> None:
        self.listener("output", self.redact(text))

    def cancelled(self) -> bool:
        return self._cancelled

    def cancel(self) -> None:
        self._cancelled = True
