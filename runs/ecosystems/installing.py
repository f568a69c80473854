"""How an ecosystem locks and installs, always inside a sandbox."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Protocol

from runs.checks.values import Plan
from runs.ecosystems.values import Project
from runs.errors import UserError
from runs.workspace import Tools, Workspace
from sandbox.values import Runtime


class InstallError(UserError):
    """A package manager said no. `conflicts` names the packages whose ranges stood in the way."""

    def __init__(self, message: str, command: str = "", output: str = "", conflicts: tuple[str, ...] = ()):
        super().__init__(message)
        self.command, self.output, self.conflicts = command, output, conflicts


class Outage(InstallError):
    """The registry or the network failed, which says nothing about the upgrade."""


@dataclass(frozen=True)
class Setup:
    """One way to build a project's environment. An ecosystem may extend it with fields of its own."""

    project: Project
    plan: Plan
    runtime: Runtime
    reasons: tuple[str, ...] = ()  # What was inferred and from where, a sentence each.
    before: datetime | None = None  # Resolve as on this date.


@dataclass(frozen=True)
class Pins:
    """A whole resolution. `files` holds what the repository does not lock itself, and is never committed."""

    versions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # For the reviewer: companions moved, a new lock format, young releases.


@dataclass(frozen=True)
class Installed:
    """One copy of a package in an environment, read from the files there."""

    name: str
    version: str
    root: Path  # On the host: site-packages for Python, the package's own folder for JavaScript.
    location: str  # The same folder in the sandbox.
    modules: tuple[str, ...] = ()  # The names that import it.
    programs: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    license: str = ""
    runtime: str = ""
    install_script: bool = False


@dataclass(frozen=True)
class Environment:
    ecosystem: str
    runtime: Runtime
    tools: Tools
    packages: tuple[Installed, ...]
    command: str = ""  # The frozen install, as evidence.


class Installer(Protocol):
    def setup(self, space: Workspace, project: Project, plan: Plan, needs: Sequence[str] = ()) -> Setup:
        """The likeliest way to a green baseline. `needs` are the runtime ranges that the targets ask for."""

    def alternative(self, space: Workspace, setup: Setup, trouble: str, committed: datetime) -> Setup | None:
        """The next way to try, given what a failed install or a red suite printed."""

    def resolve(self, space: Workspace, setup: Setup, held: Mapping[str, str]) -> Pins:
        """Resolves the tree as it is, once.

        Each package in `held` gets installed. Where the tree leaves its version open, one given here binds.
        """

    def bump(
        self, space: Workspace, setup: Setup, pins: Pins, targets: Mapping[str, str], cutoff: datetime | None
    ) -> Pins:
        """Edits and relocks the tree for exactly these versions, moving only what they force to move."""

    def add(self, space: Workspace, setup: Setup, pins: Pins, requirement: str) -> Pins:
        """Declares one plain requirement, or moves it if it is there already, and relocks."""

    def install(self, space: Workspace, setup: Setup, pins: Pins) -> Environment:
        """A frozen install, which fails where manifest and lockfile disagree. May be repeated in a space."""
