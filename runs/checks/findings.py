"""Reads what linters and type checkers print, and TAP from runners that the probe does not know."""

import re
from collections.abc import Iterator

from runs.checks.values import TestResult
from runs.workspace import TREE

FILE = r"(?P<file>[^\s:(][^:(\n]*\.\w+)"
FINDINGS = [
    re.compile(pattern)
    for pattern in (
        # ruff, flake8 and pylint
        rf"{FILE}:\d+(?::\d+)?: \[?"
        r"(?P<rule>[A-Z]+\d+|unformatted|[a-z]+(?:-[a-z]+)+)[\]:]* (?:\[\*\] )?(?P<text>.*)",
        rf"{FILE}(?::\d+)*: error: (?P<text>.*?)(?:  \[(?P<rule>[\w-]+)\])?",  # mypy
        rf"\s+{FILE}:\d+:\d+ - error: (?P<text>.*?)(?: \((?P<rule>report\w+)\))?",  # pyright
        rf"{FILE}(?:\(\d+,\d+\):|:\d+:\d+ -) error (?P<rule>TS\d+): (?P<text>.*)",  # tsc
        rf"(?P<rule>[Ww]ould reformat):? {FILE}(?P<text>)",  # black, ruff format
        rf"\[(?P<rule>warn)\] {FILE}(?P<text>)",  # prettier
        rf"ERROR: {FILE} (?P<rule>Imports) (?P<text>are incorrectly sorted).*",  # isort
    )
]
ESLINT = re.compile(r"\s+\d+:\d+\s+error\s+(?P<text>\S.*?)(?:\s{2,}(?P<rule>\S+))?")
# The tool gave up part of the way, so what it listed is not all there is.
CUT_SHORT = re.compile(
    r"^Traceback \(most|errors prevented further checking|INTERNAL ERROR|^Oops! Something went wrong"
    r"|^error: (cannot format|Failed to parse)|^\[error\]|^error TS\d+|: F000\d",
    re.MULTILINE,
)
COLOUR = re.compile(r"\x1b\[[\d;]*m")
TAP = re.compile(r"(?P<negation>not )?ok \d+(?: -)? ?(?P<title>.*?)(?: # (?P<note>.*))?")
MAX_LINE = 2000


def findings(output: str, folder: str, ok: bool) -> tuple[str, ...] | None:
    """None where the tool failed and its output does not account for that."""
    output = COLOUR.sub("", output)
    found = tuple(sorted(_findings(output, folder)))
    return found if ok or (found and not CUT_SHORT.search(output)) else None


def _findings(output: str, folder: str) -> Iterator[str]:
    heading = ""
    for line in [line[:MAX_LINE].rstrip() for line in output.splitlines()]:
        heading = line if line.startswith(f"{TREE}/") else heading
        found = next(filter(None, (each.fullmatch(line) for each in (*FINDINGS, ESLINT))), None)
        if found:
            file = found.groupdict().get("file", heading)
            text = re.sub(r"\b(line|row) \d+", r"\1 N", found["text"])
            yield f"{_from_top(file, folder)}: {found['rule'] or 'error'} {text}".rstrip()


def _from_top(file: str, folder: str) -> str:
    if file.startswith("/"):
        return file.removeprefix(f"{TREE}/")
    return f"{folder}/{file.removeprefix('./')}".removeprefix("./")


def tap_results(output: str) -> list[tuple[str, TestResult]]:
    """The top-level points, each named after the comment above it."""
    _, version, body = output.partition("TAP version ")
    found, heading = [], ""
    for line in body.splitlines() if version else ():
        heading = line[2:] if line.startswith("# ") and not line.startswith("# Subtest") else heading
        if point := TAP.fullmatch(line[:MAX_LINE]):
            result = TestResult("failed", line) if point["negation"] else TestResult("passed")
            skipped = re.match("skip|todo", point["note"] or "", re.I)
            found.append(
                (f"{heading} {point['title']}".strip(), TestResult("skipped") if skipped else result)
            )
    return found
