"""Joins a project's declarations with its lockfile."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from runs.ecosystems.javascript import node_files, sources, versions
from runs.ecosystems.javascript.declarations import Declaration, declared
from runs.ecosystems.javascript.documents import Document, string
from runs.ecosystems.javascript.layout import Layout, folder_of, within
from runs.ecosystems.javascript.locks.graph import Entry, Lock
from runs.ecosystems.values import Dependency, Project, Scope

ECOSYSTEM = "javascript"
PUBLISHED = ("main", "exports", "module", "types", "files", "bin", "peerDependencies")


def is_library(manifest: Document) -> bool:
    private = manifest.data.get("private") in (True, "true")
    return not private and not manifest.data.keys().isdisjoint(PUBLISHED)


class Reader:
    def __init__(self, root: Path, layout: Layout, lock: Lock):
        self.layout, self.lock = layout, lock
        self.registries = sources.named(root, layout.folder, layout.settings)
        self.siblings = {string(m.data, "name"): m for m in (*layout.linked, *layout.manifests[1:])}
        self.floors = {m.file: versions.lowest(string(m.data, "engines", "node")) for m in layout.manifests}
        top = layout.manifests[0]
        self.floor = self.floors[top.file] or next((node for node, _ in node_files.wanted(root, top)), None)
        self.declarations = self._declarations()
        overrides = (each for each in self.declarations if each.everywhere and not each.catalog)
        self.forks = {each.key: each.spec.unmanaged for each in overrides}
        self.located = self._locate()
        self.paths: dict[str, tuple[str, ...]] = {}
        self.scopes = self._walk()
        self.copies: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in lock.entries.values():
            self.copies[entry.name].append(entry)

    @cached_property
    def dependencies(self) -> tuple[Dependency, ...]:
        direct = [self._direct(each) for each in self.declarations if not each.value.startswith("catalog:")]
        return (*direct, *self._indirect(direct))

    def project(self) -> Project:
        layout, top = self.layout, self.layout.manifests[0]
        return Project(
            ECOSYSTEM,
            layout.folder,
            layout.manager,
            manifests=tuple(document.file for document in (*layout.manifests, *layout.settings)),
            lockfiles=(layout.lockfile,) if layout.lockfile else (),
            dependencies=self.dependencies,
            library=is_library(top),
            runtime=string(top.data, "engines", "node"),
            uses=self._uses(),
        )

    def entry(self, declaration: Declaration) -> Entry | None:
        """The locked package that a declaration stands for."""
        name, wanted = declaration.spec.name, declaration.spec.range
        if declaration.role == "override":
            fitting = (entry for entry in self.copies[name] if versions.admits(wanted, entry.version))
            return min(fitting, key=lambda entry: versions.order(entry.version), default=None)
        entry = self.lock.entries.get(self.located.get(declaration, ""))
        return entry if entry and entry.name == name else None

    def _declarations(self) -> list[Declaration]:
        top, *members = self.layout.manifests
        found = [each for document in (top, *self.layout.settings) for each in declared(document)]
        # Managers heed overrides only at the top of a workspace.
        return found + [each for member in members for each in declared(member) if each.role != "override"]

    def _locate(self) -> dict[Declaration, str]:
        catalogs = {(each.catalog, each.key): each for each in self.declarations if each.role == "catalog"}
        folders = {
            m.file: posixpath.relpath(folder_of(m.file), self.layout.folder) for m in self.layout.manifests
        }
        located = {}
        for each in self.declarations:
            if each.role not in ("catalog", "override"):
                stated = catalogs.get((each.catalog, each.key), each)
                if found := self.lock.find(folders[each.file], each.key, stated.value):
                    located[each] = located[stated] = found
        return located

    def _walk(self) -> dict[str, Scope]:
        """What the product needs goes first, so that a package needed both ways counts as runtime."""
        rounds: tuple[tuple[str, Scope], ...] = (
            ("runtime", "runtime"),
            ("development", "development"),
            ("peer", "runtime"),
        )
        scopes: dict[str, Scope] = {}
        for role, scope in rounds:
            roots = [found for each, found in self.located.items() if each.role == role]
            scopes |= dict.fromkeys(self.lock.walk(roots, self.paths), scope)
        return scopes | dict.fromkeys(self.lock.walk(self.lock.entries, self.paths), "runtime")

    def _direct(self, declaration: Declaration) -> Dependency:
        spec, entry = declaration.spec, self.entry(declaration)
        unmanaged = spec.unmanaged or self._local(declaration, entry)
        current = versions.exact(spec.range) or (
            entry.version if entry and versions.key(entry.version) else None
        )
        stated: Scope = "development" if declaration.role == "development" else "runtime"
        peer = declaration.role == "peer"  # It says what the package works with, and installs nothing.
        return Dependency(
            ECOSYSTEM,
            spec.name,
            declaration.file,
            self.layout.folder,
            spec.range,
            None if unmanaged or peer else current,
            scope=stated if peer else self.scopes.get(self.located.get(declaration, ""), stated),
            where=declaration.where,
            line=declaration.place.line,
            unmanaged=unmanaged,
            registries=(sources.of(spec.name, self.registries),),
            runtime=self.floors.get(declaration.file) or self.floor,
        )

    def _local(self, declaration: Declaration, entry: Entry | None) -> str:
        """A plain range can still stand for a member of the workspace, or be overridden with a fork."""
        sibling = self.siblings.get(declaration.spec.name)
        if entry and entry.unmanaged:
            return entry.unmanaged if sibling is None else "workspace"
        if entry or sibling is None:
            return "" if entry or declaration.role == "peer" else self.forks.get(declaration.key, "")
        wanted, version = declaration.spec.range, string(sibling.data, "version")
        return "workspace" if not version or wanted == "*" or versions.admits(wanted, version) else ""

    def _indirect(self, direct: list[Dependency]) -> Iterator[Dependency]:
        listed = {(each.name, each.current) for each in direct}
        for found, scope in self.scopes.items():
            entry = self.lock.entries[found]
            current = None if entry.unmanaged else entry.version
            local = entry.unmanaged == "workspace" or (entry.unmanaged and entry.name in self.siblings)
            if (
                (entry.name, current) not in listed
                and not local
                and (entry.unmanaged or versions.key(entry.version))
            ):
                listed.add((entry.name, current))
                yield Dependency(
                    ECOSYSTEM,
                    entry.name,
                    self.layout.lockfile or "",
                    self.layout.folder,
                    current=current,
                    direct=False,
                    scope=scope,
                    via=self.paths[found],
                    unmanaged=entry.unmanaged,
                    registries=(sources.of(entry.name, self.registries),),
                    runtime=self.floor,
                )

    def _uses(self) -> tuple[str, ...]:
        by_path = (each for each in self.declarations if each.spec.unmanaged == "path")
        folders = {within(folder_of(each.file), each.value.split(":", 1)[-1]) for each in by_path}
        by_name = (each.name for each in self.dependencies if each.unmanaged == "workspace")
        folders |= {folder_of(self.siblings[name].file) for name in by_name if name in self.siblings}
        return tuple(sorted(folders - {folder_of(manifest.file) for manifest in self.layout.manifests}))
