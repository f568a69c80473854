"""Starts the probe in each Python process of a check. It adds no frame under which a module's code runs."""

from __future__ import annotations

import sys
import warnings
from importlib import import_module, machinery

from . import reporting, trace
from .channel import REQUEST, in_repository, send_once

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType, ModuleType
    from typing import Any

RUNNERS = {"pytest", "_pytest", "pluggy", "unittest", "xdist", "ruff", "flake8", "mypy", "pylint", "black"}
ADAPTERS = {"_pytest.config": ".pytest_adapter", "unittest": ".unittest_adapter"}
SCRIPT_EVENTS = 100_000
REWRITER = "_pytest.assertion.rewrite"

tracer = import_module(".monitoring" if hasattr(sys, "monitoring") else ".switches", __package__)


def start() -> None:
    reporting.Claim.open()
    tracer.start()
    for loader in (machinery.SourceFileLoader, machinery.SourcelessFileLoader):
        _watch_code(loader)
    _watch_extensions(machinery.ExtensionFileLoader)
    _adapt_runners(machinery.SourceFileLoader)
    _watch_warnings(warnings)
    script = getattr(sys, "argv", [""])[0]  # Python 3.7 sets it too late.
    if in_repository(script) in REQUEST["lines"]:
        _watch_script(in_repository(script) or "")


def _watch_script(file: str) -> None:
    """A script is compiled out of the probe's reach, so it is traced, for a while and not into its tests."""
    wanted, left = set(REQUEST["lines"][file]), SCRIPT_EVENTS
    own: dict[CodeType, set[int]] = {}

    def stop() -> None:
        if sys.gettrace() is look:
            sys.settrace(None)

    def look(frame: FrameType, event: str, argument: object) -> Any:
        nonlocal left
        left, code = left - 1, frame.f_code
        if left < 0:
            return stop()
        if frame.f_globals.get("__name__") != "__main__" or in_repository(code.co_filename) != file:
            return None
        if code not in own:
            own[code] = trace.own_lines(code, wanted)
        if event == "line" and frame.f_lineno in own[code]:
            send_once("line", file, str(frame.f_lineno), trace.Test.current)
        return look

    trace.Test.on_start.append(stop)
    sys.settrace(look)


def _prepare(module: str, code: CodeType, path: str) -> CodeType:
    package, file = trace.loaded(module, path), in_repository(path)
    if package is not None:
        package.files.add(code.co_filename)
        code = tracer.watch_package(code, package)
    elif file in REQUEST["lines"]:
        code = tracer.watch_lines(code, file, set(REQUEST["lines"][file]))
    if file and module in RUNNERS:
        send_once("interference", f"{file} is loaded in place of {module}.")
    return code


def _watch_code(loader: Any) -> None:
    original = loader.get_code

    def get_code(self: Any, fullname: str) -> CodeType | None:
        code = original(self, fullname)
        return code and _prepare(fullname or self.name, code, self.path)

    loader.get_code = get_code


def _watch_extensions(loader: Any) -> None:
    original = loader.exec_module

    def exec_module(self: Any, module: ModuleType) -> None:
        original(self, module)
        package = trace.loaded(self.name, self.path)
        if package is not None:
            package.native = True
            tracer.watch_native()

    loader.exec_module = exec_module


def _adapt_runners(loader: Any) -> None:
    original = loader.__init__

    def __init__(self: Any, fullname: str, path: str) -> None:
        def exec_module(module: ModuleType) -> None:
            loader.exec_module(self, module)
            if fullname == REWRITER:
                _watch_rewritten(module)
            elif not in_repository(path):
                import_module(ADAPTERS[fullname], __package__).adapt(module)

        original(self, fullname, path)
        if fullname in ADAPTERS or fullname == REWRITER:
            self.exec_module = exec_module

    loader.__init__ = __init__


def _watch_rewritten(rewriter: Any) -> None:
    """pytest compiles tests and plugins itself. Its cache is left out, as it cannot hold a switch."""
    original = rewriter._rewrite_test

    def _rewrite_test(*arguments: Any) -> tuple[object, CodeType | None]:
        stat, code = original(*arguments)
        caller = sys._getframe(1).f_locals
        name = caller["module"].__name__ if "module" in caller else caller.get("name", "")
        return stat, code and _prepare(name, code, code.co_filename)

    rewriter._rewrite_test = _rewrite_test
    rewriter._read_pyc = rewriter._write_pyc = lambda *arguments: None


def _watch_warnings(module: Any) -> None:
    original = module._showwarnmsg

    def _showwarnmsg(warning: Any) -> None:
        file = in_repository(str(warning.filename))
        if file and issubclass(
            warning.category, (DeprecationWarning, PendingDeprecationWarning, FutureWarning)
        ):
            send_once("warning", f"{file}:{warning.lineno}: {warning.message}"[:500])
        original(warning)

    module._showwarnmsg = _showwarnmsg
