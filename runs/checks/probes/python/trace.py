"""Decides whether a call into a watched package shows that the checks ran it."""

from __future__ import annotations

import os
import sys

from .channel import REQUEST, in_repository, send, send_once

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType, FrameType

CURRENT_TEST = "GREENBUMP_TEST"
PATIENCE = 2000  # Stack walks in one test for a package that only the runner keeps calling.
IS_FUNCTION = 1  # CO_OPTIMIZED
# These run when a module is merely inspected or an object is collected.
INCIDENTAL = {"__getattr__", "__getattribute__", "__dir__", "__del__"}


class Switch(list):  # type: ignore[type-arg]
    """True while armed. A list, so that instrumented code can test it without a call."""

    depth = 0
    __hash__ = object.__hash__  # type: ignore[assignment]  # Code objects hash their constants.

    def __eq__(self, other: object) -> bool:
        return self is other

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[()]]:
        return tuple, ()  # A function that is pickled by value arrives disarmed.


class Package(Switch):
    def __init__(self, name: str, is_tool: bool) -> None:
        self.name, self.is_tool = name, is_tool
        self.files: set[str] = set()
        self.proven = self.native = False
        self.importing: object = None
        self.arm()

    def arm(self) -> None:
        self[:] = [True]
        self.patience = PATIENCE

    def __pos__(self) -> None:
        self.called(sys._getframe(1))

    def called(self, frame: FrameType | None) -> None:
        if getattr(self.importing, "_initializing", False):
            return
        if self.proven or self._is_use(frame):
            self.proven = True
            self.clear()
            send("ran", self.name, Test.current)
            return
        self.patience -= 1
        if self.patience < 0 and Test.current:
            self.clear()

    def _is_use(self, frame: FrameType | None) -> bool:
        """Not its own import, an import hook, an exit handler or a plugin that pytest loads unasked."""
        ours = program = under_pytest = False
        while frame:
            code, name, caller = frame.f_code, frame.f_globals.get("__name__"), frame.f_back
            if code.co_filename in self.files and name != "__main__":
                if code.co_name == "<module>":
                    self.importing = frame.f_globals.get("__spec__")
                    return False
                if code.co_name in INCIDENTAL:
                    return False
                if caller and caller.f_code.co_filename.startswith("<frozen importlib"):
                    return False
            ours = ours or in_repository(code.co_filename) is not None
            program = program or name == "__main__"
            under_pytest = under_pytest or name == "_pytest.config"
            frame = caller
        return ours or (program and (self.is_tool or not under_pytest))


class Test:
    current = os.environ.get(CURRENT_TEST, "")
    on_start: list[Callable[[], None]] = []
    on_body: list[Callable[[], None]] = []  # Once its fixtures are set up.


PACKAGES = {name: Package(name, name in REQUEST["tools"]) for name, _ in REQUEST["modules"].values()}
OWNERS: dict[str, Package] = {}  # By the name of a module that was loaded from the installed copy.


def enter_test(test: str) -> None:
    Test.current = os.environ[CURRENT_TEST] = test
    for package in PACKAGES.values():
        if not package:
            package.arm()
    for listener in Test.on_start:
        listener()


def enter_body() -> None:
    for listener in Test.on_body:
        listener()


def leave_test() -> None:
    Test.current = ""
    os.environ.pop(CURRENT_TEST, None)


def loaded(module: str, path: str) -> Package | None:
    """Notes an import. Gives the watched package if the file belongs to its installed copy."""
    prefix = f"={module}" if f"={module}" in REQUEST["modules"] else module  # "=" excludes submodules.
    while prefix and prefix not in REQUEST["modules"]:
        prefix = prefix.rpartition(".")[0]
    if not prefix:
        return None
    name, location = REQUEST["modules"][prefix]
    if not os.path.normpath(path).startswith(location + "/"):
        if not path.startswith(os.path.dirname(os.__file__) + "/"):  # A backport yields to the library.
            send_once("shadowed", name, in_repository(path) or path)
        return None
    send_once("imported", name)
    OWNERS[module] = package = PACKAGES[name]
    package.files.add(path)
    return package


def owner_of(callee: object) -> Package | None:
    """The package behind a class or a compiled callable, found without running any of its code."""
    kind = type(callee)
    if kind is type(len) or kind.__name__ in ("cython_function_or_method", "fused_cython_function"):
        if callee.__module__:
            return OWNERS.get(callee.__module__)
        holder = getattr(callee, "__self__", None)
        if type(holder) is type(sys):
            return OWNERS.get(vars(holder).get("__name__", ""))
        kind = type(holder)
    elif kind is type(str.join):
        kind = callee.__objclass__  # type: ignore[attr-defined]
    elif issubclass(kind, type):
        kind = callee  # type: ignore[assignment]
    try:
        return OWNERS.get(vars(type)["__module__"].__get__(kind))
    except (AttributeError, TypeError):
        return None


def is_function(code: CodeType) -> bool:
    return bool(code.co_flags & IS_FUNCTION) and code.co_name not in INCIDENTAL


def nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if type(constant) is type(code):
            yield constant
            yield from nested(constant)


def own_lines(code: CodeType, wanted: set[int]) -> set[int]:
    """The wanted lines that count as run when `code` reaches them. Defining a lambda does not run it."""
    import dis

    line, present, calling = 0, set(), set()
    starts = dict(dis.findlinestarts(code))
    for offset in range(0, len(code.co_code), 2):
        line = starts.get(offset) or line
        present.add(line)
        if dis.opname[code.co_code[offset]].startswith("CALL"):
            calling.add(line)
    if not wanted & present:
        return set()
    inner = [each for each in nested(code) if each.co_name == "<lambda>" or _is_one_line(each)]
    deferred = {line for each in inner for _, line in dis.findlinestarts(each)}
    return wanted & (present - (deferred - calling))


def _is_one_line(code: CodeType) -> bool:
    import dis

    lines = {line for _, line in dis.findlinestarts(code) if line}
    return is_function(code) and lines == {code.co_firstlineno}
