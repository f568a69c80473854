"""What the gates judge: the commit's changes, and what was seen when its projects were run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property

from runs.checks.values import CheckResult, Trace
from runs.ecosystems.installing import Installed
from runs.ecosystems.values import Project
from runs.impact.values import Impact, Use
from runs.triage.values import Update
from runs.verify.values import Moved


def lines(content: bytes | None) -> list[str]:
    return [line.decode(errors="replace") for line in (content or b"").splitlines()]


@dataclass(frozen=True)
class FileChange:
    """One file at the base, after the bump, and after the repair. None where it does not exist."""

    path: str
    base: bytes | None
    bumped: bytes | None
    final: bytes | None
    mode: str = "100644"

    @property
    def repaired(self) -> bool:
        return self.bumped != self.final

    @cached_property
    def added(self) -> list[str]:
        """Lines that the base does not have."""
        return list((Counter(lines(self.final)) - Counter(lines(self.base))).elements())

    @cached_property
    def touched(self) -> set[int]:
        """The numbers of the lines that the repair wrote, or next to which it deleted."""
        edits = SequenceMatcher(None, lines(self.bumped), lines(self.final)).get_opcodes()
        spans = (range(start, max(end, start + 1)) for tag, _, _, start, end in edits if tag != "equal")
        return {number + 1 for span in spans for number in span}

    def hunk(self, line: int) -> tuple[range, range]:
        """The lines of the base that changed along with this one, and those that stand in their place."""
        for tag, start, end, first, last in self._since_base:
            if start < line <= end and tag == "equal":
                return range(line, line + 1), range(line + first - start, line + first - start + 1)
            if start < line <= end:
                return range(start + 1, end + 1), range(first + 1, last + 1)
        return range(line, line + 1), range(0)

    @cached_property
    def _since_base(self) -> Sequence[tuple[str, int, int, int, int]]:
        return SequenceMatcher(None, lines(self.base), lines(self.final)).get_opcodes()


@dataclass(frozen=True)
class Pair:
    """One check on both sides. The tuples hold tests that passed before and did not after."""

    before: CheckResult
    after: CheckResult
    broken: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()  # Only since the upgrade.
    excused: tuple[str, ...] = ()  # They flake at the baseline too.
    trace: Trace = field(default_factory=Trace)  # What ran, leaving out the tests that fail.

    @property
    def name(self) -> str:
        return self.after.check.name

    @property
    def is_test(self) -> bool:
        return self.after.check.kind == "test"


@dataclass(frozen=True)
class Observation:
    """One project, freshly installed and checked at the commit."""

    project: Project
    updates: tuple[Update, ...]
    old: tuple[Installed, ...]
    new: tuple[Installed, ...]
    pairs: tuple[Pair, ...] = ()
    uses: tuple[Use, ...] = ()
    impacts: tuple[Impact, ...] = ()
    install: str = ""
    rewritten: tuple[str, ...] = ()  # Tracked files that installing changed.
    supported: tuple[str, ...] = ()  # Runtime versions that the project says it works on.
    earlier_uses: tuple[Use, ...] = ()  # Those at the base, where there is a repair.
    unreached: tuple[str, ...] = ()  # What the repair altered and no passing test reaches.

    @property
    def folder(self) -> str:
        return self.project.folder

    @cached_property
    def moved(self) -> tuple[Moved, ...]:
        old, new = versions(self.old), versions(self.new)
        names = [name for name in sorted(old | new) if old.get(name) != new.get(name)]
        return tuple(
            Moved(name, ", ".join(old.get(name, [])), ", ".join(new.get(name, []))) for name in names
        )


def is_site(use: Use) -> bool:
    """Annotations and the like are never executed, so no test can be asked to reach them."""
    return use.runs and use.kind in ("call", "reference", "subclass", "assignment")


def versions(packages: tuple[Installed, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, version in sorted({(package.name, package.version) for package in packages}):
        found.setdefault(name, []).append(version)
    return found


def passing(result: CheckResult) -> set[str]:
    return {name for name, test in (result.tests or {}).items() if test.outcome == "passed"}


def failing(result: CheckResult) -> set[str]:
    return {name for name, test in (result.tests or {}).items() if test.outcome in ("failed", "error")}


def tail(output: str, size: int = 20_000) -> str:
    return output if len(output) <= size else "…\n" + output[-size:].partition("\n")[2]
