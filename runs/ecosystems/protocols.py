"""What an ecosystem provides for reading and editing. `installing.py` has the part that needs a sandbox."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from runs.ecosystems.values import Dependency, Kind, Project, Reading, Release


class Versions(Protocol):
    def normalise(self, name: str) -> str: ...

    def key(self, version: str) -> Any:
        """Something to sort by, or None where the text is no version."""

    def stable(self, version: str) -> bool: ...

    def admits(self, spec: str, version: str) -> bool: ...

    def kind(self, old: str, new: str) -> Kind: ...


class Manifests(Protocol):
    def read(self, root: Path, files: Sequence[str]) -> Reading:
        """Finds the projects among `files`. Runs no code from them."""

    def edit(self, root: Path, project: Project, targets: Mapping[Dependency, Release]) -> dict[str, bytes]:
        """The new content of each file that has to change. Lockfiles are left to their managers."""

    def lock_command(self, project: Project) -> str | None:
        """What a person runs after an edit."""
