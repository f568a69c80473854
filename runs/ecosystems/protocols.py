"""What an ecosystem provides for reading and editing. `installing.py` has the part that needs a sandbox."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from runs.ecosystems.values import Dependency, Details, Kind, Listing, Project, Reading, Release, Request


class Versions(Protocol):
    def normalise(self, name: str) -> str: ...

    def key(self, version: str) -> Any:
        """Something to sort by, or None where the text is no version."""

    def stable(self, version: str) -> bool: ...

    def admits(self, spec: str, version: str) -> bool: ...

    def supports(self, needs: str, runtime: str) -> bool:
        """Whether a release that `needs` a range of runtimes works on the lowest one that we support."""

    def kind(self, old: str, new: str) -> Kind: ...


class Manifests(Protocol):
    def read(self, root: Path, files: Sequence[str]) -> Reading:
        """Finds the projects among `files`. Runs no code from them."""

    def edit(self, root: Path, project: Project, targets: Mapping[Dependency, Release]) -> dict[str, bytes]:
        """The new content of each file that has to change. Lockfiles are left to their managers."""

    def lock_command(self, project: Project) -> str | None:
        """What a person runs after an edit."""


class Index(Protocol):
    """Describes a registry's API. It does no I/O, and raises ValueError for a reply that is nonsense."""

    def request(self, registry: str, name: str, dates: bool) -> Request:
        """`registry` ends in a slash. Without `dates` a cheaper document will do."""

    def parse(self, body: bytes, url: str) -> Listing: ...

    def details_requests(self, registry: str, name: str, release: Release) -> Sequence[Request]:
        """Tried in order, until one is allowed and answers."""

    def parse_details(self, body: bytes, version: str) -> Details: ...
