"""Tracing before Python 3.12, where a trace function would slow everything: switches in the bytecode."""

from __future__ import annotations

import sys

from . import bytecode, trace
from .channel import send_once

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, FrameType

# Profiler events to look at for a compiled call: at a test or a call site, and after the import.
GLANCE, LONG_GLANCE = 400, 20_000
COMPILERS = {"numba", "njit", "jit", "vectorize"}  # They translate bytecode, and would trip over a switch.
# The interpreter expects these right after the instruction before them.
ATTACHED = {"RESUME", "PRECALL", "CALL", "SEND", "YIELD_VALUE", "YIELD_FROM", "JUMP_BACKWARD_NO_INTERRUPT"}


class Line(trace.Switch):
    def __init__(self, file: str, line: int) -> None:
        self.place = file, str(line)
        self.append(True)

    def __pos__(self) -> None:
        self.clear()
        send_once("line", *self.place, trace.Test.current)
        _glance()


class Callee(trace.Switch):
    """Sees what a call site is about to call. Classes and Cython's functions show in no other way."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.append(True)

    def __contains__(self, callee: object) -> bool:
        self.clear()
        package = trace.owner_of(callee)
        if package:
            package.called(sys._getframe(1))
        return False


def start() -> None:
    trace.Test.on_body.append(_glance)


def watch_package(code: CodeType, package: trace.Package) -> CodeType:
    def at_entry(each: CodeType) -> dict[int, trace.Switch]:
        return {bytecode.entry(each): package} if trace.is_function(each) else {}

    return _instrument(code, at_entry)


def watch_native() -> None:
    _glance(LONG_GLANCE)


def watch_lines(code: CodeType, file: str, lines: set[int]) -> CodeType:
    import dis

    def at_lines(each: CodeType) -> dict[int, trace.Switch]:
        own, first = trace.own_lines(each, lines), bytecode.entry(each)
        starts = dict(dis.findlinestarts(each))
        starts[first] = starts[max((offset for offset in starts if offset <= first), default=min(starts))]
        reached: dict[int, trace.Switch] = {
            offset: Line(file, line)
            for offset, line in starts.items()
            if line in own and offset >= first and not _is_attached(each.co_code, offset)
        }
        return {**_callees(each, starts, own), **reached}

    def _is_attached(raw: bytes, offset: int) -> bool:
        while raw[offset] == dis.EXTENDED_ARG:
            offset += 2
        return dis.opname[raw[offset]] in ATTACHED

    return _instrument(code, at_lines)


def _callees(code: CodeType, starts: dict[int, int], lines: set[int]) -> dict[int, trace.Switch]:
    """Only Python 3.11 has PRECALL, and an instruction that copies from deep in the stack."""
    found: dict[int, trace.Switch] = {}
    raw, line = code.co_code, 0
    for offset in range(0, len(raw) if lines else 0, 2):
        line = starts.get(offset, line)
        if (
            line in lines
            and raw[offset] == bytecode.OP.get("PRECALL")
            and raw[offset - 2] != bytecode.OP["EXTENDED_ARG"]
        ):
            start = offset - 2 if raw[offset - 2] == bytecode.OP["KW_NAMES"] else offset
            if raw[start - 2] != bytecode.OP["EXTENDED_ARG"]:
                found[start] = Callee(raw[offset + 1] + 1)
    return found


def _instrument(code: CodeType, choose: Callable[[CodeType], dict[int, trace.Switch]]) -> CodeType:
    if not COMPILERS.isdisjoint(code.co_names):
        return code
    kind = type(code)
    constants = tuple([_instrument(c, choose) if type(c) is kind else c for c in code.co_consts])
    switches = choose(code)
    if switches:
        return bytecode.insert(code, switches, constants)
    return bytecode.replace(code, co_consts=constants)


def _glance(events: int = GLANCE) -> None:
    """Compiled code has no bytecode, so the profiler looks out for it, briefly and until it is seen."""
    is_free = sys.getprofile() is None or getattr(sys.getprofile(), "__module__", "") == __name__
    if not is_free or not any(p.native and not p.proven for p in trace.PACKAGES.values()):
        return

    def look(frame: FrameType, event: str, callee: object) -> None:
        nonlocal events
        package = trace.owner_of(callee) if event == "c_call" else None
        if package:
            package.called(frame)
        events -= 1
        if events < 0:
            sys.setprofile(None)

    sys.setprofile(look)
