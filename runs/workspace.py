"""One checkout with its environment, and the two ways to run a command in it."""

import posixpath
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from runs.errors import Cancelled
from runs.journal import Journal
from sandbox.values import Command, Limits, Mount, Result, Sandbox

if TYPE_CHECKING:
    from runs.ecosystems.registries import Registries

# Paths are the same in every sandbox, so an environment works wherever it is mounted.
ROOT = "/greenbump"
TREE, ENV, CACHE = f"{ROOT}/tree", f"{ROOT}/env", f"{ROOT}/cache"
# The history belongs to the host's user, and git distrusts a repository that another user owns.
TRUST_HISTORY = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*"}


@dataclass(frozen=True)
class Site:
    """What all workspaces of one repository share."""

    sandbox: Sandbox
    registries: "Registries"
    journal: Journal
    cache: Path  # This repository's downloads. Installs may write here; checks never see it.
    tools: Path  # Package managers, shared by all repositories, so never writable beside a tree.
    limits: Limits = field(default_factory=Limits)
    warm: bool = False  # The same versions were locked a moment ago, so the cache need not be revalidated.

    def run(self, command: Command, shown: str | None = None) -> Result:
        self.journal.command(shown or shlex.join(command.argv))
        limited = replace(command, limits=self.limits) if command.limits == Limits() else command
        result = self.sandbox.run(limited, self.journal.output, self.journal.cancelled)
        if result.ending == "cancelled":
            raise Cancelled
        return result


@dataclass(frozen=True)
class Tools:
    """What a command needs around it to find its programs."""

    env: Mapping[str, str] = field(default_factory=dict)
    path: tuple[str, ...] = ()
    mounts: tuple[Mount, ...] = ()
    image: str | None = None

    def __or__(self, other: "Tools") -> "Tools":
        env, image = {**self.env, **other.env}, other.image or self.image
        return Tools(env, other.path + self.path, self.mounts + other.mounts, image)


@dataclass(frozen=True)
class Workspace:
    site: Site
    tree: Path
    env: Path
    history: Path | None = None  # A copy of the git directory, for builds that read their version from it.
    objects: Path | None = None  # The object store that belongs in `history`.

    def install(self, argv: Sequence[str], folder: str, tools: Tools, shown: str | None = None) -> Result:
        """Runs with the gateway, the cache and a writable environment."""
        self.site.cache.mkdir(parents=True, exist_ok=True)
        own = (Mount(self.env, ENV, writable=True), Mount(self.site.cache, CACHE, writable=True))
        command = self._command(argv, folder, Tools(mounts=own) | tools)
        return self.site.run(replace(command, access=self.site.registries.access()), shown)

    def check(
        self,
        argv: Sequence[str],
        folder: str,
        tools: Tools,
        shown: str | None = None,
        services: tuple[str, ...] = (),
    ) -> Result:
        """Runs with no gateway, no cache and a read-only environment."""
        command = self._command(argv, folder, Tools(mounts=(Mount(self.env, ENV),)) | tools)
        return self.site.run(replace(command, services=services), shown)

    def _command(self, argv: Sequence[str], folder: str, tools: Tools) -> Command:
        places = {f"{TREE}/.git": self.history, f"{TREE}/.git/objects": self.objects}
        history = [Mount(source, target) for target, source in places.items() if source]
        return Command(
            argv=tuple(argv),
            cwd=posixpath.normpath(f"{TREE}/{folder}"),
            env={**TRUST_HISTORY, **tools.env},
            path=tools.path,
            mounts=(Mount(self.tree, TREE, writable=True), *history, *tools.mounts),
            image=tools.image,
        )
