"""Progress on stderr and results on stdout. Outside text is printed as text, never as markup or escapes."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import msgspec
from rich.console import Console
from rich.text import Text

if TYPE_CHECKING:
    from runs.models import Group
    from runs.pipeline.log import Listener

CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
COLOURS = {
    "verified": "green",
    "accepted": "green",
    "passed": "green",
    "failed": "red",
    "skipped": "dim",
    "deferred": "dim",
}
MARKS = {"passed": "✓", "failed": "✗", "unproven": "?", "skipped": "-"}


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each command and its output")


def say(*parts: str | tuple[str, str], stderr: bool = False) -> None:
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    line = Text.assemble(*((CONTROL.sub("", text), style) for text, style in styled))
    Console(stderr=stderr, soft_wrap=True).print(line)


def coloured(word: str) -> tuple[str, str]:
    return word, f"bold {COLOURS.get(word, 'yellow')}"


def print_json(value: Any) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())


@contextmanager
def progress(verbose: bool) -> Iterator["Listener"]:
    console = Console(stderr=True, soft_wrap=True)
    with console.status("Starting") as status:

        def listen(kind: str, raw: str) -> None:
            text = CONTROL.sub("", raw).rstrip("\n")
            if kind in ("step", "command"):
                status.update(Text(text[: console.width - 4], "dim"))
            if kind == "step":
                console.print(Text(text, "bold"))
            elif kind == "note" or (verbose and kind != "turn"):
                console.print(Text(f"  {'$ ' * (kind == 'command')}{text}", "dim"))

        yield listen


def summary(group: "Group", branch: str | None) -> dict[str, Any]:
    pull = getattr(group, "pull", None)
    return {
        "title": group.title,
        "class": group.category,
        "decision": group.decision,
        "verdict": group.verdict or None,
        "branch": branch,
        "reasons": [*group.reasons, *filter(None, [group.problem])],
        "wake": group.wake or None,
        "pull_request": pull.url if pull else None,
        "updates": [
            {
                "ecosystem": one.ecosystem,
                "name": one.name,
                "current": one.current or None,
                "target": one.target,
                "kind": one.kind,
            }
            for one in group.updates.all()
        ],
    }
