"""A project's checks, and what running one shows. Paths are relative to the repository."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from sandbox.values import Ending

CheckKind = Literal["test", "lint", "types", "build"]
Outcome = Literal["passed", "failed", "error", "skipped"]


@dataclass(frozen=True)
class Overrides:
    """What people set in the UI or in greenbump.toml. None leaves the matter to inference."""

    runtime: str | None = None
    image: str | None = None
    setup: tuple[str, ...] = ()
    checks: Mapping[str, str] | None = None  # Name to shell command.
    env: Mapping[str, str] = field(default_factory=dict)
    services: tuple[str, ...] | None = None
    after_bump: str | None = None


@dataclass(frozen=True)
class Check:
    name: str  # Unique within a project.
    kind: CheckKind
    command: str  # A shell line, run in the project's folder.
    reason: str = ""  # Where it was found.
    needs: tuple[str, ...] = ()  # Packages that provide its programs.


@dataclass(frozen=True)
class Plan:
    """What a repository's own files say about how a project is checked."""

    folder: str = "."
    checks: tuple[Check, ...] = ()
    runtime: str | None = None  # Set by a person, and so binding.
    runtimes: tuple[str, ...] = ()  # The versions that CI and tox test on.
    installs: tuple[str, ...] = ()  # Install lines from CI, tox and the Makefile: to be parsed, never run.
    setup: tuple[str, ...] = ()  # Shell lines that the harness runs after installing.
    env: Mapping[str, str] = field(default_factory=dict)
    services: tuple[str, ...] = ()
    image: str | None = None
    after_bump: str | None = None
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True)
class Watch:
    """What a check should record: these packages, and these lines of the repository."""

    packages: tuple[str, ...] = ()
    lines: frozenset[tuple[str, int]] = frozenset()
    versions: Mapping[str, str] = field(default_factory=dict)  # Where given, other copies don't count.

    def covers(self, name: str, version: str) -> bool:
        return name in self.packages and self.versions.get(name, version) == version


@dataclass(frozen=True)
class TestResult:
    __test__ = False

    outcome: Outcome
    message: str = ""  # The error with its traceback.
    packages: frozenset[str] = frozenset()  # The watched packages that ran during this test.
    unobserved: bool = False  # The trace had no time to spare for this test, so `packages` may lack some.
    lines: frozenset[tuple[str, int]] = frozenset()  # The watched lines that it was the first to reach.


@dataclass(frozen=True)
class Trace:
    """What really ran."""

    imported: frozenset[str] = frozenset()  # Loaded from the installed copy.
    ran: frozenset[str] = frozenset()  # A function of the installed copy ran, beyond its own import.
    shadowed: Mapping[str, str] = field(default_factory=dict)  # Package to the file loaded in its place.
    lines: frozenset[tuple[str, int]] = frozenset()
    warnings: tuple[str, ...] = ()  # Deprecations, as "file:line: message".


@dataclass(frozen=True)
class CheckResult:
    check: Check
    exit_code: int
    output: str
    seconds: float
    ending: Ending = "exited"
    tests: Mapping[str, TestResult] | None = None  # By stable id. None where the runner gives only a code.
    findings: tuple[str, ...] | None = None  # "file: rule message", without line numbers. None if unreadable.
    rules: tuple[str, ...] | None = None  # The linter's effective rules, where it can list them.
    trace: Trace = Trace()
    interference: tuple[str, ...] = ()  # How repository code changes or replaces the runner.

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and self.ending == "exited"
