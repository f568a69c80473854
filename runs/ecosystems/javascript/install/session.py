"""One project in one workspace, with its manager ready to run."""

import posixpath
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property, lru_cache

from runs import files
from runs.ecosystems import managers
from runs.ecosystems.installing import InstallError, Outage, Pins
from runs.ecosystems.javascript import documents, layout, locks, sources, versions
from runs.ecosystems.javascript.documents import Broken
from runs.ecosystems.javascript.install import commands, failures, lockfiles, releases
from runs.ecosystems.javascript.install.values import NodeSetup
from runs.ecosystems.javascript.locks.graph import Lock
from runs.ecosystems.javascript.reading import ECOSYSTEM, Reader
from runs.ecosystems.values import Project
from runs.workspace import CACHE, ENV, TREE, Tools, Workspace

LOCKFILES = {
    "npm": "package-lock.json",
    "pnpm": "pnpm-lock.yaml",
    "yarn": "yarn.lock",
    "yarn-berry": "yarn.lock",
}
SETTINGS = (".npmrc", ".yarnrc", layout.YARN_SETTINGS, layout.PNPM_SETTINGS)


@lru_cache(maxsize=4)  # A bump looks at the same text many times.
def _parsed(lockfile: str, text: str) -> Lock:
    return locks.parse(lockfile, text.removeprefix("\ufeff")) if text.strip() else Lock()


def survey(space: Workspace, project: Project, lockfile: str, text: str) -> Reader:
    """The project as its manifests now are, with this text for its lockfile."""
    try:
        loaded = [documents.load(space.tree, file) for file in project.manifests]
        lock = _parsed(lockfile, text)
    except Broken as error:
        raise InstallError(str(error)) from error
    manifests = tuple(document for document in loaded if document.file.endswith(".json"))
    settings = tuple(document for document in loaded if not document.file.endswith(".json"))
    skipped = tuple(layout.skipped_members(space.tree, manifests, settings))
    found = layout.Layout(project.folder, project.manager, manifests, settings, lockfile, skipped)
    return Reader(space.tree, found, lock)


def stored(space: Workspace, project: Project) -> Reader:
    lockfile = next(iter(project.lockfiles), "")
    readable = lockfile and project.manager in releases.PACKAGES
    return survey(space, project, lockfile, documents.read_text(space.tree, lockfile) if readable else "")


class Session:
    """`text` is the lockfile so far. It lies in the tree only while the manager runs, until `finish`."""

    def __init__(self, space: Workspace, setup: NodeSetup, pins: Pins):
        self.space, self.setup, self.project = space, setup, setup.project
        self.registries = space.site.registries
        self.manifest = self.project.manifests[0]
        own = layout.within(self.project.folder, LOCKFILES[self.project.manager])
        self.lockfile = next(iter(self.project.lockfiles), own)
        stored = self._read(self.lockfile) if self.project.lockfiles else None
        self.original = (
            stored.decode("utf-8", "surrogateescape") if stored else pins.files.get(self.lockfile, "")
        )
        self.text = self._given = lockfiles.for_manager(self.original, self.registries)
        self.before: datetime | None = setup.before
        self.settings = "\n".join(
            files.read_text(space.tree, layout.within(self.project.folder, n)) for n in SETTINGS
        )
        self.start = self.state()
        self.notes: list[str] = []

    def state(self) -> Reader:
        return survey(self.space, self.project, self.lockfile, self.text)

    def write(self, contents: Mapping[str, bytes | None]) -> None:
        """None removes a file."""
        for file, data in contents.items():
            if data is None:
                folder = files.inside(self.space.tree, layout.folder_of(file))
                (folder / posixpath.basename(file)).unlink(missing_ok=True)
            elif data != self._read(file):
                files.write_bytes(self.space.tree, file, data)

    def snapshot(self) -> dict[str, bytes]:
        return {file: files.read_bytes(self.space.tree, file) for file in self.project.manifests}

    @contextmanager
    def meanwhile(self, contents: Mapping[str, bytes | None]) -> Iterator[None]:
        """Writes these files, and afterwards puts them and every manifest back as they were."""
        earlier = {file: self._read(file) for file in (*self.project.manifests, *contents)}
        try:
            self.write(contents)
            yield
        finally:
            self.write(earlier)

    @contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        contents, text, notes = self.snapshot(), self.text, list(self.notes)
        try:
            yield
        except InstallError:
            self.write(contents)
            self.text, self.notes = text, notes
            raise

    def lock(self, *options: str) -> None:
        """Lets the manager bring the lockfile in line with the manifests."""
        self._guard_private_names()
        argv = [*commands.lock(self.setup, self.start.lock.format), *options]
        try:
            self.text = self._run(argv, self.before)
        except InstallError as error:
            # The cooldown yields where nothing older fits. What then breaks it is named in the notes.
            waits = (
                self.before
                and not self.setup.before
                and commands.dated(self.setup, self.before, self.settings)
            )
            if isinstance(error, Outage) or error.conflicts or not waits:
                raise
            self.text = self._run(argv, None)

    def install(self) -> str:
        argv = commands.frozen(self.setup)
        self._run(argv, None)
        # Without a lockfile in the tree, this Yarn runs no script.
        if self.project.manager == "yarn-berry" and not self.project.lockfiles:
            self.write({self.lockfile: self.text.encode()})
        return shlex.join(argv)

    def finish(self) -> Pins:
        """Writes the lockfile where the project has one, and keeps it aside where it has not."""
        text = lockfiles.restored(self.text, self.original, self.registries)
        if self.project.lockfiles and self.text != self._given:
            if any(path in text and path not in self.original for path in (TREE, ENV, CACHE)):
                raise InstallError(
                    f"The new {self.lockfile} holds a path of the sandbox. Use relative paths."
                )
            self.write({self.lockfile: text.encode("utf-8", "surrogateescape")})
        kept = {} if self.project.lockfiles else {self.lockfile: text}
        return Pins(locked_versions(self.state().lock), kept, tuple(dict.fromkeys(self.notes)))

    @cached_property
    def tools(self) -> Tools:
        setup, mount = self.setup, self.setup.release.mount
        path = (
            *([f"{ENV}/{commands.BIN}"] if setup.release.script else []),
            *([f"{managers.MANAGER}/node_modules/.bin"] if mount else []),
            f"{TREE}/{layout.within(self.project.folder, 'node_modules/.bin')}",
        )
        own = Tools(commands.running(setup, self.settings), path, (mount,) if mount else ())
        return releases.node_tools(setup.runtime, setup.plan) | own

    @cached_property
    def _registry(self) -> str:
        return self.registries.candidates(ECOSYSTEM, "", [self.start.registries.get("", "")])[0]

    @cached_property
    def _scopes(self) -> dict[str, str]:
        named = {scope: url for scope, url in self.start.registries.items() if scope}
        return self.registries.scopes() | named

    def _run(self, argv: list[str], before: datetime | None) -> str:
        """Returns the lockfile as the command left it."""
        for name, content in commands.own_files(self.setup, self._scopes).items():
            files.write_bytes(self.space.env, name, content.encode())
            files.inside(self.space.env, name).chmod(0o755)
        env = {name: value for name, value in self.setup.plan.env.items() if name != "NODE_ENV"}
        env |= commands.installing(self.setup, self._registry, self._scopes)
        env |= commands.dated(self.setup, before, self.settings)
        env |= commands.from_cache(self.setup) if self.space.site.warm else {}
        if lockfiles.omits_addresses(self.original):
            env["npm_config_omit_lockfile_registry_resolved"] = "true"
        given = self.text.encode("utf-8", "surrogateescape")
        marks_the_top = self.project.manager == "yarn-berry"  # Even an empty one does.
        with self.meanwhile({self.lockfile: given if given or marks_the_top else None}):
            result = self.space.install(argv, self.project.folder, self.tools | Tools(env))
            if not result.ok:
                raise failures.explain(shlex.join(argv[:2]), result)
            return (self._read(self.lockfile) or b"").decode("utf-8", "surrogateescape")

    def _read(self, file: str) -> bytes | None:
        try:
            return files.read_bytes(self.space.tree, file)
        except FileNotFoundError:
            return None

    def _guard_private_names(self) -> None:
        """Managers route by scope alone, so they would ask the wrong registry for any other private name."""
        asked = {"": self._registry} | self._scopes
        for name in {each.name for each in self.state().dependencies if not each.unmanaged}:
            private = self.registries.route(ECOSYSTEM, name)
            if private and private.rstrip("/") != sources.of(name, asked).rstrip("/"):
                raise InstallError(
                    f"{name} is private, but the package manager would not ask {private} for it. "
                    "Make its whole scope private, or make that registry the project's default."
                )


def locked_versions(lock: Lock) -> dict[str, tuple[str, ...]]:
    found: dict[str, set[str]] = {}
    for entry in lock.entries.values():
        if not entry.unmanaged:
            found.setdefault(entry.name, set()).add(entry.version)
    return {name: tuple(sorted(copies, key=versions.order)) for name, copies in found.items()}
