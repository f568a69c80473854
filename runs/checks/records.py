"""Receives the probe's records through a pipe, and turns them into tests and a trace."""

import os
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from runs.checks.values import Outcome, TestResult, Trace, Watch

MAX_BYTES = 256 * 1024 * 1024
MAX_WARNINGS = 200
SEVERITY: tuple[Outcome, ...] = ("passed", "skipped", "failed", "error")
FIELDS = {"start": 2, "test": 4, "ran": 2, "line": 3, "shadowed": 2}  # Any other kind has one.
UNFINISHED = TestResult("error", "The process ended while this test was running.")
VARIES = "<varies>"
RANDOM = (
    r"(?<=at )0x[0-9a-f]{6,}|\b0x[57][0-9a-f]{11}\b|\b[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f-]{17}\b"
)


class Records:
    """Everything here comes from an untrusted process, so what is malformed is dropped."""

    def __init__(self) -> None:
        self.overflowed = False
        self._rows: dict[str, list[list[str]]] = defaultdict(list)

    @contextmanager
    def listening(self, pipe: Path) -> Iterator[None]:
        os.mkfifo(pipe)
        pipe.chmod(0o622)
        held = os.open(pipe, os.O_RDWR)  # The reader sees the end only once this is closed too.
        reader = threading.Thread(target=self._read, args=(os.open(pipe, os.O_RDONLY),), daemon=True)
        reader.start()
        try:
            yield
        finally:
            os.close(held)
            reader.join()

    def _read(self, descriptor: int) -> None:
        partial: dict[bytes, list[bytes]] = defaultdict(list)
        size = 0
        with open(descriptor, "rb") as pipe:
            while line := pipe.readline(4096):
                size += len(line) + 200  # About what keeping a record costs.
                self.overflowed = size > MAX_BYTES
                if self.overflowed:
                    continue
                name, _, chunk = line.rstrip(b"\n").partition(b" ")
                partial[name].append(chunk[1:])
                if chunk.startswith(b"."):
                    self._keep(b"".join(partial.pop(name)))

    def _keep(self, record: bytes) -> None:
        # A lone surrogate is no valid JSON, and must not cost a failure its record.
        record = re.sub(
            rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", lambda m: b"?" if m[1] else m[0], record
        )
        with suppress(ValueError, msgspec.DecodeError):
            kind, *fields = msgspec.json.decode(record, type=list[str])
            if len(fields) == FIELDS.get(kind, 1):
                self._rows[kind].append(fields)

    def said(self, kind: str) -> tuple[str, ...]:
        return tuple(sorted({fields[0] for fields in self._rows[kind]}))

    def tests(self, watch: Watch) -> dict[str, TestResult] | None:
        runs = {key: (name, UNFINISHED) for key, name in self._rows["start"]}
        watched, unobserved = frozenset(watch.packages), set(self.said("unobserved"))
        packages = defaultdict(set)
        for package, name in self._rows["ran"]:
            packages[name].add(package)
        lines = self._lines(watch)
        for key, name, word, message in self._rows["test"]:
            outcome: Outcome = next((each for each in SEVERITY if each == word), "error")
            _, earlier = runs.get(key, (name, UNFINISHED))
            if earlier is UNFINISHED or SEVERITY.index(outcome) > SEVERITY.index(earlier.outcome):
                ran, reached = watched & packages[name], frozenset(lines[name])
                runs[key] = name, TestResult(outcome, message, ran, name in unobserved, reached)
        if self.overflowed or not (runs or self._rows["runner"]):
            return None
        return numbered(list(runs.values()))

    def trace(self, watch: Watch) -> Trace:
        watched = frozenset(watch.packages)
        return Trace(
            imported=watched.intersection(self.said("imported")),
            ran=watched.intersection(self.said("ran")),
            shadowed={name: file for name, file in self._rows["shadowed"] if name in watched},
            lines=frozenset(line for lines in self._lines(watch).values() for line in lines),
            warnings=self.said("warning")[:MAX_WARNINGS],
        )

    def _lines(self, watch: Watch) -> dict[str, set[tuple[str, int]]]:
        """By the test that was running."""
        wanted = {(file, str(line)): (file, line) for file, line in watch.lines}
        found = defaultdict(set)
        for file, line, test in self._rows["line"]:
            if (file, line) in wanted:
                found[test].add(wanted[file, line])
        return found


def numbered(runs: list[tuple[str, TestResult]]) -> dict[str, TestResult]:
    """Takes addresses, random UUIDs and the present time out of names, and keeps equal names apart."""
    days = "|".join(f"{datetime.now(UTC) + timedelta(days):%Y-%m-%d}" for days in (-1, 0, 1))
    unstable = re.compile(rf"{RANDOM}|(?:{days})[T ]\d\d:\d\d:\d\d(?:\.\d+)?")
    seen: Counter[str] = Counter()
    tests: dict[str, TestResult] = {}
    for raw, result in runs:
        name = stem = unstable.sub(VARIES, raw)
        while name in tests:
            seen[stem] += 1
            name = f"{stem} #{seen[stem] + 1}"
        tests[name] = result
    return tests


def as_runner_knows(only: tuple[str, ...]) -> list[str]:
    """The names to rerun. It is empty, which means all, if one of them cannot be told to a runner."""
    names = {*only, *(re.sub(r" #\d+$", "", name) for name in only)}
    names = {name.partition("[")[0] if VARIES in name and "::" in name else name for name in names}
    return [] if any(VARIES in name for name in names) else sorted(names)
