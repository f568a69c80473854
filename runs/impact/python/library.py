"""Loads the modules of an installed package one at a time.

griffe is handed text and never a search path, so it imports nothing and opens no file.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import griffe

from runs.impact.contents import Contents
from runs.impact.python.syntax import readable

# It complains of each import that it cannot follow, and here it is allowed to follow none.
logging.getLogger("griffe").setLevel(logging.CRITICAL)


class KeepNodes(griffe.Extension):
    def on_instance(self, *, node: Any, obj: griffe.Object, **kwargs: Any) -> None:
        obj.extra["impact"]["node"] = node


def node_of(thing: griffe.Object) -> Any:
    return thing.extra["impact"].get("node")


class Library:
    def __init__(self, contents: Contents, modules: Sequence[str]) -> None:
        self.contents, self.modules = contents, modules
        self._loaded: dict[tuple[str, str], griffe.Module | None] = {}

    def owns(self, path: str) -> bool:
        return any(f"{path}.".startswith(f"{top}.") or top.startswith(f"{path}.") for top in self.modules)

    def exists(self, path: str) -> bool:
        folder, _, name = path.replace(".", "/").rpartition("/")
        found = (each for each in self.contents.names(folder) if each.startswith(name))
        return any(re.fullmatch(r"/?|\.pyi?|(\.[\w-]+)?\.(so|pyd|pyc)", each[len(name) :]) for each in found)

    def is_namespace(self, path: str) -> bool:
        folder = path.replace(".", "/")
        names = self.contents.names(folder)
        return bool(names) and not any(name.startswith("__init__.") for name in names)

    def text(self, module: griffe.Module) -> str:
        return self.contents.text(str(module.filepath))

    def load(self, path: str, suffix: str = ".py") -> griffe.Module | None:
        if (path, suffix) not in self._loaded:
            stem = path.replace(".", "/")
            files = (
                name for name in (f"{stem}/__init__{suffix}", stem + suffix) if self.contents.exists(name)
            )
            self._loaded[path, suffix] = self._visit(path, next(files, ""))
        return self._loaded[path, suffix]

    @cached_property
    def files(self) -> list[str]:
        stems = [module.replace(".", "/") for module in self.modules]
        return [file for stem in stems for file in (f"{stem}.py", *self.contents.walk(stem, (".py",)))]

    def containing(self, word: str) -> Iterator[tuple[str, str]]:
        """The path and text of each module in which the word occurs."""
        for file in self.files:
            if word in (text := self.contents.text(file)):
                yield file.removesuffix(".py").removesuffix("/__init__").replace("/", "."), text

    def _visit(self, path: str, file: str) -> griffe.Module | None:
        code = self.contents.read(file) if file else None
        if code is None:
            return None
        *packages, name = path.split(".")
        parent = None
        for package in packages:  # Relative imports are resolved against these.
            parent = griffe.Module(package, filepath=Path(package, "__init__.py"), parent=parent)
        for attempt in readable(code):
            try:
                extensions = griffe.Extensions(KeepNodes())
                return griffe.visit(name, Path(file), attempt, extensions=extensions, parent=parent)
            except Exception:  # Whatever griffe trips over, the module counts as unreadable.
                continue
        return None
