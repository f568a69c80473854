"""What the adapters for test runners share: who may report, and a watch on the runner's own parts."""

from __future__ import annotations

import os
from _operator import is_not

from . import trace
from .channel import in_repository, send, send_once, unique

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

REPORTER = "GREENBUMP_REPORTER"
SEVERITY = ("passed", "skipped", "failed", "error")
MESSAGE_LIMIT = 8000


class Claim:
    """Only the outermost runner reports. One that a test starts is left as it is."""

    free = False
    for_worker = False

    @classmethod
    def open(cls) -> None:
        cls.free = os.environ.get(REPORTER) == "any"
        cls.for_worker = os.environ.get(REPORTER) == f"workers of {os.getppid()}"

    @classmethod
    def take(cls) -> None:
        cls.free = cls.for_worker = False
        os.environ[REPORTER] = f"workers of {os.getpid()}"

    @classmethod
    def release(cls) -> None:
        cls.free = True
        os.environ[REPORTER] = "any"


class Running:
    """One test. The host takes one that starts and never finishes for an error."""

    def __init__(self, test: str) -> None:
        self.test, self.key = test, unique()
        self.outcomes: list[tuple[str, str]] = []
        send("start", self.key, test)
        trace.enter_test(test)

    def add(self, outcome: str, message: str = "") -> None:
        self.outcomes.append((outcome, message))

    def finish(self) -> None:
        trace.leave_test()
        if self.outcomes:
            outcome, message = max(self.outcomes, key=lambda each: SEVERITY.index(each[0]))
            report(self.test, outcome, message, self.key)


def report(test: str, outcome: str, message: str, key: str = "") -> None:
    send("test", key or test, test, outcome, message[-MESSAGE_LIMIT:])


def source_of(function: object) -> str:
    return str(getattr(getattr(function, "__code__", None), "co_filename", ""))


def check_body(function: object, test_file: str) -> None:
    """Notes a test whose body comes from the application."""
    file = in_repository(source_of(function))
    if file and file != test_file and "test" not in file.lower() and not hasattr(function, "__wrapped__"):
        send_once("interference", f"{file} supplies the body of a test in {test_file}.")


class Guard:
    """Notices when the modules and classes that run and judge tests are changed."""

    def __init__(self, *parts: Any) -> None:
        self.members = [(part, dict(vars(part))) for part in (*parts, Running, trace, trace.Package)]
        found = [(part, name, value) for part, members in self.members for name, value in members.items()]
        self.functions = [(part, name, value) for part, name, value in found if type(value) is type(report)]
        self.code = [function.__code__ for _, _, function in self.functions]

    def check(self) -> None:
        for part, before in self.members:
            now = vars(part)
            if len(now) != len(before) or any(map(is_not, now.values(), before.values())):
                for name in [name for name in now if now[name] is not before.get(name)]:
                    self._judge(part, name, name in before)
                before.clear()
                before.update(now)
        for (part, name, function), code in zip(self.functions, self.code):
            if function.__code__ is not code and name in vars(part):
                self._judge(part, name, True)

    @staticmethod
    def _judge(part: Any, name: str, existed: bool) -> None:
        value = vars(part)[name]
        source = source_of(getattr(value, "fget", None) or getattr(value, "__func__", value))
        file = in_repository(source)
        if file or (existed and callable(value) and not source.startswith("/")):  # Plugins may patch.
            send_once("interference", f"{file or 'Something'} replaces {part.__name__}.{name}.")
