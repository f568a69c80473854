"""Turns check results into a few causes, each with one example and the lines of the project involved."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runs.agent.text import clip, narrow, take, tokens
from runs.checks.values import CheckResult
from runs.workspace import TREE

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
ERROR = re.compile(r"^(?:E +)?([\w.]{0,200}(?:Error|Exception|Warning)\b.*|assert .*)", re.MULTILINE)
VARYING = re.compile(r"0x[0-9a-f]+|\d+")
# Python's `"file", line 3`, TypeScript's `file(3,1)`, and everyone else's `file:3`.
PLACE = re.compile(r'(?<![\w./@-])([\w./@-]++)(?:", line |:|\()(\d{1,7})\b')
LIBRARY_FRAME = re.compile(
    r'^(?:  File ")?\S{0,200}(?:site-packages|/lib/python)\S{0,200}(?:: in |", line ).*\n(?:    .*\n)*'
    r"|^ +(?:at|\u276f) .*(?:node_modules/|node:internal).*\n",
    re.MULTILINE,
)
DECORATION = re.compile(r"^(?: +[~^]+|(?:_ )+_?| *)\n", re.MULTILINE)  # Carets, pytest's rules, blanks.
INSTALLED = re.compile(r"site-packages/|node_modules/|^\.\./|^/")


@dataclass(frozen=True)
class Cause:
    title: str
    example: str
    tests: tuple[str, ...] = ()

    def describe(self, budget: int) -> str:
        named = take((narrow(test, 160) for test in self.tests[:5]), 200)
        more = [f"and {len(self.tests) - len(named)} more"] if len(self.tests) > len(named) else []
        example = DECORATION.sub("", f"{self.example}\n")
        if tokens(example) > budget:  # The project's own frames are the ones that can be edited.
            example = LIBRARY_FRAME.sub("", example)
        example = clip(example, budget, head=0.35)
        return "\n".join(filter(None, [f"## {narrow(self.title, 240)}", "\n".join(named + more), example]))

    def places(self, folder: str) -> Iterator[tuple[str, int]]:
        """Paths relative to the project, as its checks print them. Some may prove not to be files."""
        top = posixpath.normpath(f"{TREE}/{folder}")
        for path, line in PLACE.findall(self.example):
            name = posixpath.relpath(path, top) if path.startswith("/") else posixpath.normpath(path)
            if not INSTALLED.search(name):
                yield name, int(line)


def causes(results: Sequence[CheckResult]) -> list[Cause]:
    """Those that fail the most tests come first."""
    found = [cause for result in results for cause in _of_tests(result) or _of_check(result)]
    return sorted(found, key=lambda cause: -len(cause.tests))


def _of_tests(result: CheckResult) -> list[Cause]:
    groups: defaultdict[str, list[tuple[str, str, str]]] = defaultdict(list)
    for name, test in (result.tests or {}).items():
        if test.outcome != "passed":
            message = COLOUR.sub("", test.message).strip("\n")
            error = _headline(message) or test.outcome
            groups[VARYING.sub("", error)].append((name, error, message))
    return [
        Cause(f"{result.check.name}: {tests[0][1]}", tests[0][2], tuple(name for name, _, _ in tests))
        for tests in groups.values()
    ] + (_of_check(result) if groups and not any(_explained(tests) for tests in groups.values()) else [])


def _headline(message: str) -> str:
    """The last error that says something. Some runners give a bare "Error:" under a heading and a diff."""
    if errors := [error for error in ERROR.findall(message) if error.strip() not in ("Error", "Error:")]:
        return str(errors[-1])
    first, *rest = filter(str.strip, message.split("\n")) if message.strip() else [""]
    return " ".join([first, *rest[:1]]) if first.endswith(":") else first


def _explained(tests: list[tuple[str, str, str]]) -> bool:
    """A test that was never collected has no traceback: the reason is in the runner's output."""
    _, _, message = tests[0]
    return "\n" in message or bool(ERROR.search(message))


def _of_check(result: CheckResult) -> list[Cause]:
    how = f"exit code {result.exit_code}" if result.ending == "exited" else f"stopped ({result.ending})"
    name, command = result.check.name, result.check.command
    title = f"{name} (`{command}`): {how}" if command else f"{name}: failed"  # A gate has no command.
    new = ["New findings:", *result.findings[:40], "Output:"] if result.findings else []
    return [Cause(title, "\n".join([*new, COLOUR.sub("", result.output)]))]
