"""Joins a project's declarations with its lockfiles, constraints and indexes."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from runs import files
from runs.ecosystems.python import locks, markers, versions
from runs.ecosystems.python.declarations import Declaration, Manifest, Origin
from runs.ecosystems.python.layout import Layout, is_development_folder, join
from runs.ecosystems.python.locks import Locked
from runs.ecosystems.python.shelf import Shelf
from runs.ecosystems.registries import address
from runs.ecosystems.values import Dependency, Project, Scope


@dataclass
class Lock:
    file: str
    floor: str | None
    entries: dict[str, list[Locked]]
    declared: list[Dependency] = field(default_factory=list)


@dataclass
class Setting:
    """What applies to one file because of the files that it is installed with."""

    peers: dict[str, Manifest] = field(default_factory=dict)  # Whose index options count.
    # By name, each range with its marker.
    limits: dict[str, dict[tuple[str, str], None]] = field(default_factory=lambda: defaultdict(dict))
    locks: list[Lock] = field(default_factory=list)
    pins: dict[str, str] = field(default_factory=dict)  # From a constraining file that moves along.


class Assembly:
    def __init__(self, shelf: Shelf, layout: Layout):
        self.shelf, self.layout = shelf, layout
        self.manifests = list(layout.manifests.values())
        self.own = [one for one in self.manifests if join(one.file, "..") == layout.folder]
        self.names = {manifest.name for manifest in self.manifests if manifest.name}
        folder = PurePosixPath(layout.folder)
        self.python = next((one.python for one in self.own if one.python), "") or self._version_file(folder)
        python = self.python or next(filter(None, map(self._version_file, folder.parents)), "")
        self.floor = versions.lowest_runtime(python) if python else None
        self.settings: dict[str, Setting] = defaultdict(Setting)
        self.locks: list[Lock] = []
        self.uses: set[str] = set()

    def project(self) -> Project:
        self._relate()
        direct = [dependency for manifest in self.manifests for dependency in self._direct(manifest)]
        indirect = [dependency for lock in self.locks for dependency in self._indirect(lock)]
        return Project(
            "python",
            self.layout.folder,
            self._manager(),
            tuple(self.layout.manifests),
            tuple(lock.file for lock in self.locks),
            tuple(dict.fromkeys([*direct, *indirect])),
            any(manifest.library for manifest in self.own),
            str(self.python),
            tuple(sorted(self.uses - {self.layout.folder})),
        )

    def _version_file(self, folder: PurePosixPath) -> str:
        for name in (".python-version", "runtime.txt"):
            text = files.read_text(self.shelf.root, str(folder / name))
            if found := re.findall(r"(?m)^\s*(?:c?python[-@]?)?(\d\.\d{1,3}(?:\.\d{1,3})?)", text):
                return f"=={min(found, key=lambda version: [int(part) for part in version.split('.')])}"
        return ""

    def _manager(self) -> str:
        if self.layout.lockfile:
            return locks.MANAGERS[posixpath.basename(self.layout.lockfile)]
        compilers = [output.manager or "pip-tools" for output, _ in self.layout.compiled.values()]
        named = [one.manager for one in self.own if one.manager in locks.MANAGERS.values()]
        return next(iter(compilers + named), "pip")

    def _relate(self) -> None:
        top = [one for one in self.own if one.file.endswith("pyproject.toml")]
        uv_settings = join(self.layout.folder, "uv.toml")
        if top and (self.shelf.root / uv_settings).is_file() and (found := self.shelf.manifest(uv_settings)):
            top.insert(0, found)
        if file := self.layout.lockfile:
            self.locks.append(Lock(file, self.floor, _by_name(self.shelf.lock(file))))
            self.settings[file].peers |= {one.file: one for one in top}
            locked = (
                "Pipfile" if file.endswith("Pipfile.lock") else ("pyproject.toml", "setup.py", "setup.cfg")
            )
            self._share([one for one in self.manifests if one.file.endswith(locked)], [], self.locks[0])
        for output, inputs in self.layout.compiled.values():
            floor = versions.lowest_runtime(output.python) if output.python else self.floor
            self.locks.append(Lock(output.file, floor, _by_name(locks.compiled(output))))
            self._share(inputs, [output], self.locks[-1])
        for manifest in self.manifests:
            self._share([manifest], top if manifest.file.endswith("pyproject.toml") else [], None)

    def _share(self, roots: list[Manifest], others: list[Manifest], lock: Lock | None) -> None:
        """Files that are installed together share their constraints, indexes and lock."""
        members = self.shelf.closure(roots)
        peers = {one.file: one for one in [*members, *others]}
        constraints, pins = self._constraints(list(peers.values()), members)
        for file in [*(one.file for one in members), *([lock.file] if lock else [])]:
            setting = self.settings[file]
            setting.peers |= peers
            setting.pins |= pins
            setting.locks += [lock] if lock else []
            for constraint in constraints:
                setting.limits[constraint.name][constraint.spec, constraint.marker] = None

    def _constraints(
        self, peers: list[Manifest], members: list[Manifest]
    ) -> tuple[list[Declaration], dict[str, str]]:
        """What limits these files' targets, and the pins of constraining files that move along."""
        compiled = self.layout.compiled
        named = [found for one in peers for found in self.shelf.named(one, one.constraint_files)]
        # A compiled file that this one builds on will only go as far as its own inputs allow.
        inputs = [
            found for one in (*members, *named) if one.file in compiled for found in compiled[one.file][1]
        ]
        constraints = [declaration for one in (*peers, *inputs) for declaration in one.constraints]
        pins: dict[str, str] = {}
        installed = list(members)
        for manifest in self.shelf.closure([*named, *inputs], constraints=True):
            if manifest.file in self.layout.manifests or manifest.file in compiled:
                pins |= {one.name: pin for one in manifest.declarations if (pin := versions.pinned(one.spec))}
                installed.append(manifest)
            else:
                constraints += manifest.declarations
        excluding = (one for manifest in installed for one in manifest.declarations if "!=" in one.spec)
        return constraints + [replace(one, spec=versions.exclusions(one.spec)) for one in excluding], pins

    def _direct(self, manifest: Manifest) -> Iterator[Dependency]:
        setting = self.settings[manifest.file]
        top = self.layout.folder if self.names else "."  # A package is a product wherever it lies.
        folders = posixpath.relpath(join(manifest.file, ".."), top).split("/")
        annex = not manifest.name and any(map(is_development_folder, folders))
        for declaration in manifest.declarations:
            origin = self._origin(declaration, setting)
            if origin.path:
                self.uses.add(origin.path)
                declaration = replace(declaration, name=self._local_name(origin.path) or declaration.name)
            if not declaration.name or declaration.name == manifest.name or origin.path == self.layout.folder:
                continue
            dependency = Dependency(
                "python",
                declaration.name,
                manifest.file,
                self.layout.folder,
                declaration.spec,
                scope="development" if annex else declaration.scope,
                where=declaration.where,
                line=declaration.line,
                unmanaged=origin.unmanaged,
                registries=_registries(setting, origin),
            )
            yield from self._versioned(dependency, declaration, manifest)

    def _origin(self, declaration: Declaration, setting: Setting) -> Origin:
        if declaration.origin != Origin():
            return declaration.origin
        for peer in setting.peers.values():
            for pattern, origin in peer.origins.items():
                if fnmatchcase(declaration.name, pattern):
                    return origin
        return Origin("workspace" if declaration.name in self.names else "")

    def _local_name(self, folder: str) -> str:
        file = join(folder, "pyproject.toml")
        inside = not file.startswith(("/", "../")) and (self.shelf.root / file).is_file()
        return manifest.name if inside and (manifest := self.shelf.manifest(file)) else ""

    def _versioned(self, bare: Dependency, declaration: Declaration, manifest: Manifest) -> list[Dependency]:
        """One dependency for each version that the declaration is locked at."""
        setting, marker = self.settings[manifest.file], declaration.marker
        floor = versions.lowest_runtime(manifest.python) if manifest.python else self.floor
        limit = _limit(setting, bare.name, marker)
        pin = None if bare.unmanaged else versions.pinned(bare.spec)
        current = pin or setting.pins.get(bare.name) or versions.pinned(limit)
        bare = replace(bare, current=current, runtime=markers.runtime(marker, floor), limit=limit)
        matches = [
            (lock, entry)
            for lock in setting.locks
            for entry in lock.entries.get(bare.name, [])
            if markers.overlap(marker, entry.marker)
        ]
        admitted = [(lock, entry) for lock, entry in matches if versions.admits(bare.spec, entry.version)]
        found: dict[str | None, Dependency] = {}
        for lock, entry in admitted or matches[:1]:
            unmanaged = bare.unmanaged or entry.unmanaged
            own_floor = floor if lock.file == self.layout.lockfile else lock.floor
            locked = replace(
                bare,
                current=None if unmanaged else pin or entry.version or None,
                unmanaged=unmanaged,
                registries=_locked_registries(entry) or bare.registries,
                runtime=markers.runtime(markers.both(marker, entry.marker), own_floor),
            )
            lock.declared.append(replace(locked, current=entry.version))
            earlier = found.get(locked.current, locked)
            pins = () if lock.file == self.layout.lockfile else ((lock.file, entry.version),)
            found[locked.current] = replace(min(earlier, locked, key=runtime_order), pins=earlier.pins + pins)
        if len(found) > 1:
            return [replace(one, where=f"{one.where} ({one.current})".lstrip()) for one in found.values()]
        return list(found.values()) or [bare]

    def _indirect(self, lock: Lock) -> Iterator[Dependency]:
        setting, paths = self.settings[lock.file], _paths(lock)
        taken = {(dependency.name, dependency.current) for dependency in lock.declared}
        for name, entries in lock.entries.items():
            for entry in sorted(entries, key=lambda entry: entry.scope != "runtime"):
                if (name, entry.version) in taken or name in self.names or entry.unmanaged == "workspace":
                    continue
                taken.add((name, entry.version))
                scope, via = paths.get(name, (entry.scope, ()))
                yield Dependency(
                    "python",
                    name,
                    lock.file,
                    self.layout.folder,
                    current=None if entry.unmanaged else entry.version or None,
                    direct=False,
                    scope=scope,
                    where=entry.marker if len(entries) > 1 else "",
                    line=entry.line,
                    via=via,
                    unmanaged=entry.unmanaged,
                    registries=_locked_registries(entry) or _registries(setting, Origin()),
                    runtime=markers.runtime(entry.marker, lock.floor),
                    limit=_limit(setting, name, entry.marker),
                )


def _by_name(entries: list[Locked]) -> dict[str, list[Locked]]:
    named: dict[str, list[Locked]] = {}
    for entry in {replace(entry, line=0): entry for entry in entries}.values():  # Repeats count once.
        named.setdefault(entry.name, []).append(entry)
    return named


def runtime_order(dependency: Dependency) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", dependency.runtime or "")]


def _limit(setting: Setting, name: str, marker: str) -> str:
    caps = (spec for spec, other in setting.limits.get(name, ()) if spec and markers.overlap(marker, other))
    return ",".join(dict.fromkeys(caps))


def _registries(setting: Setting, origin: Origin) -> tuple[str, ...]:
    peers = setting.peers.values()
    urls = [
        peer.named_indexes[origin.index]
        for peer in peers
        if origin.index and origin.index in peer.named_indexes
    ][:1]
    if not urls:
        urls += [url for peer in peers for url in peer.extra_indexes]
        urls.append(next((peer.main_index for peer in peers if peer.main_index), ""))
        urls += [url for peer in peers for url in peer.fallback_indexes]
    return tuple(dict.fromkeys(address(str(url)) for url in urls)) if any(urls) else ()


def _locked_registries(entry: Locked) -> tuple[str, ...]:
    return () if entry.registry is None else (address(entry.registry),)


def _paths(lock: Lock) -> dict[str, tuple[Scope, tuple[str, ...]]]:
    """The shortest way to each package, from a runtime dependency if there is one."""
    paths: dict[str, tuple[Scope, tuple[str, ...]]] = {}
    scopes: tuple[Scope, ...] = ("runtime", "development")
    for scope in scopes:
        waiting = [one.name for one in lock.declared if one.scope == scope and one.name not in paths]
        paths |= dict.fromkeys(waiting, (scope, ()))
        for name in waiting:
            for child in (child for entry in lock.entries.get(name, []) for child in entry.requires):
                if child not in paths:
                    paths[child] = (scope, (*paths[name][1], name))
                    waiting.append(child)
    return paths
