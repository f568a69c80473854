"""Decides whether an import names one of the repository's modules or a package."""

import posixpath
from collections.abc import Iterable, Sequence

from packaging.utils import canonicalize_name

from runs.ecosystems.installing import Installed
from runs.impact.names import Ref, Scope


class Modules:
    def __init__(self, files: Iterable[str], folder: str, packages: Sequence[Installed]) -> None:
        self.files = set(files)
        self.scopes: dict[str, Scope] = {"": Scope()}
        self.owned: dict[tuple[str, ...], tuple[str, ...]] = {}
        for package in packages:
            for module in package.modules:
                route = tuple(module.split("."))
                self.owned[route] = (*self.owned.get(route, ()), package.name)
        self.tops = {route[0] for route in self.owned}
        self.roots = [folder, posixpath.join(folder, "src")]
        self.elsewhere: dict[str, Scope] = {}  # Top-level packages in any other folder.
        for file in sorted(self.files):
            scope, package_folder = self.scope(file), posixpath.dirname(file)
            if file.endswith("/__init__.py") and self._top(file) == posixpath.dirname(package_folder):
                self.elsewhere.setdefault(posixpath.basename(package_folder), scope)

    def scope(self, file: str) -> Scope:
        path = posixpath.splitext(file)[0]
        return self._at(posixpath.dirname(path) if posixpath.basename(path) == "__init__" else path)

    def owners(self, route: tuple[str, ...]) -> tuple[str, ...]:
        prefixes = (route[:length] for length in range(len(route), 0, -1))
        return next((self.owned[prefix] for prefix in prefixes if prefix in self.owned), ())

    def distribution(self, name: str | None) -> Ref | None:
        wanted = canonicalize_name(name or "")
        return next(
            (Ref(route[0], route[1:]) for route, names in self.owned.items() if wanted in names), None
        )

    def find(self, file: str, module: str, level: int = 0) -> Ref | None:
        parts = tuple(module.split(".")) if module else ()
        if level:
            return self._below(self._at("/".join(file.split("/")[:-level])), parts)
        if not parts:
            return None
        for root in (self._top(file), *self.roots):
            path = posixpath.join(root, parts[0])
            # An installed package wins over a plain folder of the same name, and a file never imports itself.
            regular = {f"{path}.py", f"{path}/__init__.py"} & self.files and f"{path}.py" != file
            if path in self.scopes and (regular or parts[0] not in self.tops):
                return self._below(self.scopes[path], parts[1:])
        if parts[0] in self.tops:
            return Ref(parts[0], parts[1:])
        return self._below(self.elsewhere[parts[0]], parts[1:]) if parts[0] in self.elsewhere else None

    def _below(self, scope: Scope, parts: tuple[str, ...]) -> Ref:
        while parts and parts[0] in scope.children:
            scope, parts = scope.children[parts[0]], parts[1:]
        return Ref(scope, parts)

    def _at(self, path: str) -> Scope:
        if path not in self.scopes:
            parent, name = posixpath.split(path)
            self.scopes[path] = self._at(parent).children[name] = Scope()
        return self.scopes[path]

    def _top(self, file: str) -> str:
        folder = posixpath.dirname(file)
        while folder and f"{folder}/__init__.py" in self.files:
            folder = posixpath.dirname(folder)
        return folder
