"""Tracing on Python 3.12 and later: each event switches itself off once it has told its story."""

from __future__ import annotations

import sys

from . import trace
from .channel import send_once

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

monitoring = sys.monitoring  # type: ignore[attr-defined]
EVENTS, DISABLE = monitoring.events, monitoring.DISABLE
TOOL = 4  # Not among the numbers kept for debuggers, coverage and profilers.

_packages: dict[str, trace.Package] = {}
_lines: dict[int, tuple[CodeType, str, set[int]]] = {}
_entered: list[CodeType] = []


def start() -> None:
    monitoring.use_tool_id(TOOL, "greenbump")
    monitoring.register_callback(TOOL, EVENTS.PY_START, _started)
    monitoring.register_callback(TOOL, EVENTS.CALL, _calling)
    monitoring.register_callback(TOOL, EVENTS.LINE, _reached)
    trace.Test.on_start.append(_rearm)


def watch_package(code: CodeType, package: trace.Package) -> CodeType:
    _packages[code.co_filename] = package
    for each in filter(trace.is_function, trace.nested(code)):
        monitoring.set_local_events(TOOL, each, EVENTS.PY_START)
    return code


def watch_native() -> None:
    monitoring.set_events(TOOL, monitoring.get_events(TOOL) | EVENTS.CALL)


def watch_lines(code: CodeType, file: str, lines: set[int]) -> CodeType:
    for each in (code, *trace.nested(code)):
        own = trace.own_lines(each, lines)
        if own:
            _lines[id(each)] = each, file, own
            monitoring.set_local_events(TOOL, each, EVENTS.LINE | EVENTS.CALL)
    return code


def _started(code: CodeType, offset: int) -> object:
    package, frame = _packages[code.co_filename], sys._getframe(1)
    first = bool(package)
    if first:
        package.called(frame)
        if package:
            return None
    # Switching every function on again for each test would cost more than the tests do.
    if first or not package.proven or (frame.f_back and frame.f_back.f_code.co_filename not in package.files):
        _entered.append(code)
    return DISABLE


def _rearm() -> None:
    while _entered:
        code = _entered.pop()
        monitoring.set_local_events(TOOL, code, 0)
        monitoring.set_local_events(TOOL, code, EVENTS.PY_START)


def _calling(code: CodeType, offset: int, callee: object, argument: object) -> object:
    package = trace.owner_of(callee)
    if package:
        package.called(sys._getframe(1))
    return DISABLE


def _reached(code: CodeType, line: int) -> object:
    _, file, lines = _lines[id(code)]
    if line in lines:
        send_once("line", file, str(line), trace.Test.current)
    return DISABLE
