"""Reads each of a repository's Python files once, and gathers what is wrong with them."""

import os
import posixpath
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from runs import files
from runs.ecosystems.python import locks
from runs.ecosystems.python.declarations import Manifest
from runs.ecosystems.python.text import Broken, Source
from runs.ecosystems.values import Problem

T = TypeVar("T")

MAX_MANIFEST_BYTES = 8 * 1024 * 1024
PARSERS = {
    "pyproject.toml": ("pyproject", "parse"),
    "uv.toml": ("pyproject", "parse_uv_settings"),
    "Pipfile": ("pipfile", "parse"),
    "setup.cfg": ("setup_files", "parse_cfg"),
    "setup.py": ("setup_files", "parse_py"),
}


def parse(root: Path, file: str) -> Manifest:
    """Any file with no name of its own is a requirements file. Raises Broken, UnsafeFile or OSError."""
    module, function = PARSERS.get(posixpath.basename(file), ("requirements", "parse"))
    parser: Callable[[Source], Manifest] = getattr(import_module(f"{__package__}.{module}"), function)
    return parser(Source(file, files.read_bytes(root, file, MAX_MANIFEST_BYTES)))


class Shelf:
    def __init__(self, root: Path):
        self.root = Path(os.path.realpath(root))
        self.problems: list[Problem] = []
        self._manifests: dict[str, Manifest | None] = {}

    def manifest(self, file: str) -> Manifest | None:
        """A linked file goes by its real name, since that is the one that can be edited."""
        if file not in self._manifests:
            path = self._guarded(file, lambda: files.inside(self.root, file))
            real = path.relative_to(self.root).as_posix() if path else file
            if path and real not in self._manifests:
                manifest = self._manifests[real] = self._guarded(real, lambda: parse(self.root, real))
                self.problems += manifest.problems if manifest else []
            self._manifests[file] = self._manifests.get(real)
        return self._manifests[file]

    def head(self, file: str) -> str:
        """The start of a file that may be no manifest at all, and so has no problems."""
        try:
            return Source(file, files.read_bytes(self.root, file, MAX_MANIFEST_BYTES)[:4096]).text
        except (Broken, files.UnsafeFile, OSError):
            return ""

    def lock(self, file: str) -> list[locks.Locked]:
        return self._guarded(file, lambda: locks.read_lock(self.root, file)) or []

    def named(self, manifest: Manifest, references: dict[str, int]) -> list[Manifest]:
        """The files that a manifest refers to. One that is missing is that manifest's problem."""
        found = []
        for file, line in references.items():
            if file.startswith(("/", "../")) or not os.path.lexists(self.root / file):
                message = f"{file} is not in the repository. Add it, or remove the reference."
                self.problems.append(Problem(manifest.file, line, message))
            elif other := self.manifest(file):
                found.append(other)
        return found

    def closure(self, manifests: Iterable[Manifest], *, constraints: bool = False) -> list[Manifest]:
        """The manifests and all that they include, or also all that constrains them."""
        reached = {manifest.file: manifest for manifest in manifests}
        waiting = list(reached.values())
        for manifest in waiting:
            references = manifest.includes | (manifest.constraint_files if constraints else {})
            for other in self.named(manifest, references):
                if other.file not in reached:
                    reached[other.file] = other
                    waiting.append(other)
        return waiting

    def _guarded(self, file: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except (Broken, files.UnsafeFile) as error:
            self.problems.append(Problem(file, getattr(error, "line", 0), str(error)))
        except OSError as error:
            self.problems.append(
                Problem(file, 0, f"{error.strerror}. Make the file readable, or exclude it.")
            )
        return None
