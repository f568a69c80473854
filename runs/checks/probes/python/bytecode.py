"""Inserts "if switch: +switch" into the bytecode of Python 3.7 to 3.11, leaving every line where it was."""

from __future__ import annotations

import opcode
import sys
from bisect import bisect_left
from itertools import accumulate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType
    from typing import Any

    from .trace import Switch

VERSION = sys.version_info[:2]
OP = opcode.opmap
UNIT = 2 if VERSION >= (3, 10) else 1  # Bytes in one step of a jump.
ABSOLUTE = set(opcode.hasjabs)
BACKWARD = {op for name, op in OP.items() if "BACKWARD" in name}
JUMPS = bytes(op in ABSOLUTE or op in opcode.hasjrel for op in range(256))
SKIP = OP.get("POP_JUMP_FORWARD_IF_FALSE") or OP["POP_JUMP_IF_FALSE"]
FIELDS_37 = (
    "argcount kwonlyargcount nlocals stacksize flags code consts names varnames filename name "
    "firstlineno lnotab freevars cellvars"
)


def replace(code: CodeType, **changes: Any) -> CodeType:
    if VERSION >= (3, 8):
        return code.replace(**changes)
    return type(code)(*(changes.get(f"co_{n}", getattr(code, f"co_{n}")) for n in FIELDS_37.split()))


def entry(code: CodeType) -> int:
    """The offset of the first instruction after the interpreter's own preamble."""
    if VERSION >= (3, 11):
        return code.co_code[::2].index(OP["RESUME"]) * 2 + 2
    return 2 if code.co_code[0] == OP.get("GEN_START") else 0


def insert(code: CodeType, switches: dict[int, Switch], constants: tuple[object, ...]) -> CodeType:
    """Puts each switch before the instruction at its offset. `constants` replace those of `code`.

    A switch with a depth is shown the value that deep in the stack, as "value in switch".
    """
    constants = constants or (None,)  # The first constant is taken for the docstring.
    old = code.co_code
    # An edit is (start, end, constant or jump's target, jump's opcode or None).
    edits: list[tuple[int, int, int, int | None]] = [
        (offset, offset, len(constants) + n, None) for n, offset in enumerate(switches)
    ]
    if VERSION < (3, 11) or list(switches) != [entry(code)]:  # Relative jumps that move together stay right.
        edits += _jumps(old)
    edits.sort()
    pieces, moved = _lay_out(edits, {at: each.depth for at, each in switches.items() if each.depth})
    parts: list[bytes] = []
    done = 0
    for (start, end, _, _), piece in zip(edits, pieces):
        parts += old[done:start], piece
        done = end
    grown = [(e[0], len(piece) - e[1] + e[0]) for e, piece in zip(edits, pieces) if len(piece) > e[1] - e[0]]
    return replace(
        code,
        co_code=b"".join(parts) + old[done:],
        co_consts=(*constants, *switches.values()),
        co_stacksize=code.co_stacksize + 2,
        **_tables(code, grown, moved),
    )


def _jumps(code: bytes) -> Iterator[tuple[int, int, int, int]]:
    marks = code[::2].translate(JUMPS)
    index = marks.find(1)
    while index >= 0:
        start, end = index * 2, index * 2 + 2
        op = code[start]
        while start and code[start - 2] == opcode.EXTENDED_ARG:
            start -= 2
        distance = int.from_bytes(code[start + 1 : end : 2], "big") * UNIT
        yield (
            start,
            end,
            distance if op in ABSOLUTE else end + (-distance if op in BACKWARD else distance),
            op,
        )
        index = marks.find(1, index + 1)


def _lay_out(
    edits: list[tuple[int, int, int, int | None]], depths: dict[int, int]
) -> tuple[list[bytes], Callable[[int], int]]:
    """Widening one jump may widen others, so this repeats until the sizes hold."""
    starts, sizes = [edit[0] for edit in edits], [end - start for start, end, _, _ in edits]

    def moved(offset: int) -> int:
        return offset + shifts[bisect_left(starts, offset)]

    while True:
        shifts = [0, *accumulate(size - edit[1] + edit[0] for edit, size in zip(edits, sizes))]
        pieces = []
        for (start, _, value, op), size, shift in zip(edits, sizes, shifts):
            end = start + shift + size
            if op is None:
                load = _instruction(OP["LOAD_CONST"], value)
                if start in depths:
                    fire = _instruction(OP["COPY"], depths[start]) + load + bytes((OP["CONTAINS_OP"], 0))
                else:
                    fire = load + bytes((OP["UNARY_POSITIVE"], 0))
                fire += bytes((OP["POP_TOP"], 0))
                distance = end if SKIP in ABSOLUTE else len(fire)
                pieces.append(load + _instruction(SKIP, distance // UNIT) + fire)
            else:
                distance = moved(value) if op in ABSOLUTE else abs(moved(value) - end)
                pieces.append(_instruction(op, distance // UNIT, size))
        if list(map(len, pieces)) == sizes:
            return pieces, moved
        sizes = list(map(len, pieces))


def _instruction(op: int, argument: int, size: int = 2) -> bytes:
    found = bytes((op, argument & 255))
    while argument > 255 or len(found) < size:
        argument >>= 8
        found = bytes((opcode.EXTENDED_ARG, argument & 255)) + found
    return found


def _tables(code: Any, grown: list[tuple[int, int]], moved: Callable[[int], int]) -> dict[str, bytes]:
    if VERSION >= (3, 11):
        return {
            "co_linetable": _stretch_locations(code.co_linetable, grown),
            "co_exceptiontable": _move_handlers(code.co_exceptiontable, moved),
        }
    name = "co_linetable" if VERSION == (3, 10) else "co_lnotab"
    return {name: _stretch_lines(getattr(code, name), moved)}


def _stretch_lines(table: bytes, moved: Callable[[int], int]) -> bytes:
    """Pairs of a length and a change of line. The change applies first in 3.10, and last before it."""
    found, offset, reached = bytearray(), 0, 0
    for length, change in zip(table[::2], table[1::2]):
        offset += length
        length = moved(offset) - reached
        reached += length
        while length > 254:
            if VERSION == (3, 10):
                found += bytes((254, change))
                change = 128 if change == 128 else 0  # 128 stands for "no line".
            else:
                found += bytes((254, 0))
            length -= 254
        found += bytes((length, change))
    return bytes(found)


def _stretch_locations(table: bytes, grown: list[tuple[int, int]]) -> bytes:
    """An entry starts at a byte with the top bit set, which holds its kind and up to eight code units."""
    found, position, offset = bytearray(), 0, 0
    for start, added in grown:
        copied = position
        while offset <= start:
            head = table[position]
            offset += (head & 7) * 2 + 2
            position += 1
            while position < len(table) and table[position] < 128:
                position += 1
        found += table[copied:position]
        for left in range(added // 2, 0, -8):
            units = min(left, 8) - 1
            found += bytes((0xF8 | units,) if head >= 0xF8 else (0xE8 | units, 0))  # No line, or the same.
    return bytes(found) + table[position:]


def _move_handlers(table: bytes, moved: Callable[[int], int]) -> bytes:
    """Entries of start, length, target and depth, in groups of six bits."""
    numbers, value = [], 0
    for byte in table:
        value = value << 6 | byte & 63
        if not byte & 64:
            numbers.append(value)
            value = 0
    found = bytearray()
    for start, length, target, depth in zip(*[iter(numbers)] * 4):
        first, begin = len(found), moved(start * 2) // 2
        for number in (begin, moved((start + length) * 2) // 2 - begin, moved(target * 2) // 2, depth):
            found += bytes(64 | number >> shift & 63 for shift in (24, 18, 12, 6) if number >> shift)
            found.append(number & 63)
        found[first] |= 128
    return bytes(found)
