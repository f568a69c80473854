from dataclasses import dataclass

from runs.ecosystems.installing import Setup
from runs.ecosystems.javascript import versions
from sandbox.values import Mount


@dataclass(frozen=True)
class Release:
    """The copy of a package manager that a project gets."""

    version: str
    mount: Mount | None = None  # None where it comes with Node or with the repository.
    node: str = ""  # The range of Node versions that it runs on.
    script: str = ""  # A Yarn release that is checked in.

    def since(self, version: str) -> bool:
        return versions.order(self.version)[:3] >= versions.order(version)[:3]


@dataclass(frozen=True)
class NodeSetup(Setup):
    release: Release = Release("")
    lenient_peers: bool = False
    scripts: bool = True
    tried: frozenset[str] = frozenset()  # Such as "node 20" and "npm 10".
