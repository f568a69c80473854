"""Decides whether an import names one of the repository's files or a package."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import json5

from runs.ecosystems.installing import Installed
from runs.files import read_text
from runs.impact.names import Ref, Scope

SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")


class Modules:
    def __init__(self, root: Path, files: Iterable[str], folder: str, packages: Sequence[Installed]) -> None:
        self.scopes = {file: Scope() for file in files}
        self.owned = {
            module: package.name for package in packages for module in package.modules or [package.name]
        }
        self.aliases = list(_aliases(root, folder))

    def owners(self, route: tuple[str, ...]) -> tuple[str, ...]:
        name = "/".join(route[0].split("/")[: 2 if route[0].startswith("@") else 1])
        return (self.owned[name],) if name in self.owned else ()

    def find(self, file: str, specifier: str) -> Ref | None:
        if specifier.startswith("."):
            return self._local(posixpath.join(posixpath.dirname(file), specifier))
        for prefix, target in self.aliases:
            if specifier.startswith(prefix) and (ref := self._local(target + specifier[len(prefix) :])):
                return ref
        return Ref(specifier) if self.owners((specifier,)) else None

    def _local(self, path: str) -> Ref | None:
        path = posixpath.normpath(path)
        stems = (path, posixpath.normpath(f"{path}/index"), posixpath.splitext(path)[0])
        names = (stem + suffix for stem in stems for suffix in ("", *SUFFIXES))
        return next((Ref(self.scopes[name]) for name in names if name in self.scopes), None)


def _aliases(root: Path, folder: str) -> Iterator[tuple[str, str]]:
    """The `paths` of the compiler's settings, as pairs of prefixes."""
    for name in ("tsconfig.json", "jsconfig.json"):
        try:
            options = json5.loads(read_text(root, posixpath.join(folder, name), 100_000))["compilerOptions"]
            base = posixpath.join(folder, options.get("baseUrl", "."))
            for pattern, targets in options.get("paths", {}).items():
                yield from ((pattern.rstrip("*"), posixpath.join(base, each.rstrip("*"))) for each in targets)
            if "baseUrl" in options:
                yield "", f"{base}/"
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            continue  # The compiler will say what is wrong with it.
