"""An installed package's files, with a record of everything that was read from them."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from runs.files import UnsafeFile, inside, read_bytes

MAX_FILE_BYTES = 8 * 1024 * 1024


class Contents:
    """Whatever is worked out from these calls alone holds for any copy of which `matches(seen)` is true."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.seen: dict[str, str] = {}
        self._texts: dict[str, str | None] = {}

    def read(self, name: str) -> str | None:
        """None if the file is missing, too large or outside. A name ending in a slash gives a listing."""
        if name not in self._texts:
            try:
                data = (
                    self._listing(name) if name.endswith("/") else read_bytes(self.root, name, MAX_FILE_BYTES)
                )
                self._texts[name] = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
                self.seen[name] = hashlib.sha256(data).hexdigest()
            except (OSError, UnsafeFile):
                self._texts[name], self.seen[name] = None, ""
        return self._texts[name]

    def text(self, name: str) -> str:
        return self.read(name) or ""

    def names(self, folder: str) -> list[str]:
        """Those of folders end in a slash."""
        return self.text(f"{folder or '.'}/").splitlines()

    def exists(self, name: str) -> bool:
        folder, _, base = name.rpartition("/")
        return base in self.names(folder)

    def walk(self, folder: str, suffixes: tuple[str, ...]) -> Iterator[str]:
        pending = [f"{folder}/" if folder else ""]
        while pending:
            prefix = pending.pop()
            for name in self.names(prefix.rstrip("/")):
                if name.endswith("/") and name not in ("tests/", "node_modules/"):
                    pending.append(prefix + name)
                elif name.endswith(suffixes):
                    yield prefix + name

    def matches(self, seen: dict[str, str]) -> bool:
        for name in seen:
            self.text(name)
        return seen.items() <= self.seen.items()

    def _listing(self, folder: str) -> bytes:
        with os.scandir(inside(self.root, folder)) as entries:
            names = [entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in entries]
        listed = sorted(name for name in names if name != "__pycache__/" and name.isprintable())
        return "\n".join(listed).encode()
