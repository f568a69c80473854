"""What reading a repository and asking its registries yields. Paths are relative to the repository."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

Kind = Literal["patch", "minor", "major"]
Scope = Literal["runtime", "development"]
Status = Literal["current", "outdated", "unknown", "unmanaged"]


@dataclass(frozen=True)
class Dependency:
    """One declaration in one file, or one lockfile entry that nothing declares."""

    ecosystem: str  # "python" or "javascript"
    name: str  # Normalised, as the registry knows it.
    file: str
    project: str  # The project's folder, "." at the top.
    spec: str = ""  # The range as written.
    current: str | None = None
    direct: bool = True
    scope: Scope = "runtime"
    where: str = ""  # Section, group or marker: tells two declarations in one file apart.
    line: int = 0
    via: tuple[str, ...] = ()  # From a direct dependency down to the package that asks for this one.
    unmanaged: str = ""  # "git", "path", "url" or "workspace"
    registries: tuple[str, ...] = ()  # Where to look it up, in order; "" stands for the default one.
    runtime: str | None = None  # The lowest runtime version that this declaration must work on.
    limit: str = ""  # A range that a target must stay in: constraints files and "!=".
    pins: tuple[tuple[str, str], ...] = ()  # Each compiled requirements file that pins it, with the version.


@dataclass(frozen=True)
class Project:
    """A folder that is installed and checked as one. A workspace and its members are one project."""

    ecosystem: str
    folder: str
    manager: str  # pip, pip-tools, uv-pip, uv, poetry, pdm, pipenv, npm, pnpm, yarn or yarn-berry
    manifests: tuple[str, ...] = ()
    lockfiles: tuple[str, ...] = ()  # Compiled requirements files too.
    dependencies: tuple[Dependency, ...] = ()
    library: bool = False
    runtime: str = ""  # The range of runtime versions that it declares.
    uses: tuple[str, ...] = ()  # Folders of the projects that it depends on by path.


@dataclass(frozen=True)
class Problem:
    file: str
    line: int
    message: str


@dataclass(frozen=True)
class Reading:
    projects: tuple[Project, ...] = ()
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class Release:
    version: str
    published: datetime | None = None
    runtime: str = ""  # The range of runtime versions that it needs.
    withdrawn: str = ""  # Why it is yanked or deprecated.
    hashes: tuple[str, ...] = ()  # Such as "sha256:…", sorted.
    metadata_url: str = ""


@dataclass(frozen=True)
class Request:
    url: str
    accept: str = "application/json"


@dataclass(frozen=True)
class Listing:
    """All that a registry has of one package."""

    releases: tuple[Release, ...] = ()
    latest: str | None = None  # No target lies past it.
    notice: str = ""  # The whole package is deprecated, archived or quarantined.


@dataclass(frozen=True)
class Details:
    """The facts about one release that cost a further request."""

    license: str = ""
    source: str = ""  # URL of its source repository.
    changelog: str = ""
    requires: Mapping[str, str] = field(default_factory=dict)  # Name to range, peers included.
    install_script: bool = False
    peers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Advisory:
    id: str
    aliases: tuple[str, ...] = ()
    summary: str = ""
    severity: str = ""  # low, medium, high, critical, or "" when not rated
    fixed: str | None = None  # The first fixed version above the affected one.
    malicious: bool = False


@dataclass(frozen=True)
class Finding:
    """A dependency with what its registry and OSV say about it."""

    dependency: Dependency
    status: Status
    target: str | None = None
    kind: Kind | None = None
    base: str | None = None  # `current`, or else the highest release that the range admits.
    patch: str | None = None
    minor: str | None = None
    next_major: str | None = None
    offers: tuple[Release, ...] = ()  # Every newer release that could be a target, lowest first.
    held: str = ""  # Why a still newer release is not on offer, such as the runtime that it needs.
    beyond: str | None = None  # The release that `held` speaks of.
    libyears: float | None = None
    notice: str = ""  # The current release or the whole package is yanked, deprecated or archived.
    advisories: tuple[Advisory, ...] = ()
    error: str = ""  # Why the status is unknown.
    private: bool = False  # Its name was kept from OSV, so it has no advisories.


@dataclass(frozen=True)
class Scan:
    projects: tuple[Project, ...] = ()
    findings: tuple[Finding, ...] = ()
    problems: tuple[Problem, ...] = ()
    audit_error: str = ""  # Why advisories are missing; "off" when they are switched off.
