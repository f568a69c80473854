"""Reports from TestCase.run, which unittest, Django's runner and home-made runners all go through."""

from __future__ import annotations

import os
import sys
import traceback

from .channel import REQUEST, in_repository, send_once
from .reporting import Claim, Guard, Running, check_body, report
from .trace import enter_body

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__unittest = True  # unittest leaves the frames of such modules out of its tracebacks.
# A file or a fixture that failed stands for tests whose names are not known.
ONLY = set() if any(name.endswith((".py", ")")) for name in REQUEST["only"]) else set(REQUEST["only"])


def adapt(unittest: Any) -> None:
    run_case, add_error = unittest.TestCase.run, unittest.TestSuite._addClassOrModuleLevelException

    def run(self: Any, result: Any = None) -> Any:
        if not Claim.free or result is None:
            return run_case(self, result)
        send_once("runner", "unittest")
        name = _name(self)
        if ONLY and name not in ONLY:
            return result
        Claim.take()
        result.failfast = False
        running = Running(name)
        _check_body(self)
        enter_body()
        try:
            run_case(self, Witness(result, running))
        finally:
            Claim.release()
        guard.check()
        running.finish()
        return result

    def add_fixture_error(
        self: Any, result: Any, error: Exception, name: str, *rest: Any, **more: Any
    ) -> None:
        if Claim.free:
            result.failfast = False
            outcome = "skipped" if isinstance(error, unittest.SkipTest) else "error"
            report(name, outcome, _describe((type(error), error, error.__traceback__)))
        add_error(self, result, error, name, *rest, **more)

    unittest.TestCase.run, unittest.TestSuite._addClassOrModuleLevelException = run, add_fixture_error
    guard = Guard(unittest.TestCase, unittest.case._Outcome, Witness)


def _name(case: Any) -> str:
    """A module that cannot be imported arrives as a stand-in test, and is named by its file."""
    if type(case).__module__ != "unittest.loader":
        return str(case.id())
    stem = case._testMethodName.replace(".", "/")
    paths = (f"{folder or '.'}/{stem}{end}" for folder in sys.path for end in (".py", "/__init__.py"))
    return in_repository(next(filter(os.path.isfile, paths), "<none>")) or f"{stem}.py"


def _check_body(case: Any) -> None:
    file = in_repository(getattr(sys.modules.get(type(case).__module__), "__file__", None) or "<none>")
    if file:
        check_body(getattr(type(case), case._testMethodName, None), file)


def _describe(error: Any) -> str:
    kind, value, frames = error
    while frames and "__unittest" in frames.tb_frame.f_globals:
        frames = frames.tb_next
    return "".join(traceback.format_exception(kind, value, frames))


class Witness:
    """Stands between a test and the runner's result, so it hears outcomes before the runner does."""

    def __init__(self, result: Any, running: Running) -> None:
        vars(self).update(_result=result, _running=running)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._result, name, value)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._result, name)
        if not name.startswith("add"):
            return found

        def add(test: Any, *details: Any, **more: Any) -> Any:
            self._hear(name, details)
            return found(test, *details, **more)

        return add

    def _hear(self, name: str, details: tuple[Any, ...]) -> None:
        if name == "addSuccess":
            self._running.add("passed")
        elif name in ("addFailure", "addError"):
            self._running.add("failed" if name == "addFailure" else "error", _describe(details[0]))
        elif name == "addSubTest" and details[1]:
            self._running.add("failed", f"{details[0]}\n{_describe(details[1])}")
        elif name == "addUnexpectedSuccess":
            self._running.add("failed", "Passed, but was expected to fail.")
        elif name in ("addSkip", "addExpectedFailure"):
            self._running.add("skipped", str(details[0]) if name == "addSkip" else "Expected to fail.")
