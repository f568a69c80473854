"""The host's only way to touch files in a tree that untrusted code may have written."""

import os
import stat
from pathlib import Path

from runs.errors import UserError

MAX_FILE_BYTES = 64 * 1024 * 1024


class UnsafeFile(UserError):
    pass


def inside(root: Path, name: str) -> Path:
    """The real path of `name`, which may be missing but may not lead out of `root`."""
    if "\0" in name:
        raise UnsafeFile(f"{name!r} is not a file name.")
    path = Path(os.path.realpath(root / name))
    if not path.is_relative_to(os.path.realpath(root)):
        raise UnsafeFile(f"{name} leads out of the project. Use a path inside it.")
    return path


def read_bytes(root: Path, name: str, limit: int = MAX_FILE_BYTES) -> bytes:
    path = inside(root, name)
    found = path.stat()
    if not stat.S_ISREG(found.st_mode):  # Opening a planted pipe would block for ever.
        raise UnsafeFile(f"{name} is not a regular file.")
    if found.st_size > limit:
        raise UnsafeFile(f"{name} is over the limit of {limit:,} bytes. Split it or exclude it.")
    return path.read_bytes()


def read_text(root: Path, name: str, limit: int = MAX_FILE_BYTES) -> str:
    """For files that are only looked at. One that is missing or unsafe reads as empty."""
    try:
        return read_bytes(root, name, limit).decode("utf-8-sig", "replace")
    except (OSError, UnsafeFile):
        return ""


def write_bytes(root: Path, name: str, data: bytes) -> None:
    path = inside(root, name)
    if path != Path(os.path.realpath(root), os.path.normpath(name)):
        raise UnsafeFile(f"{name} is a link, or lies behind one. Write to the real file.")
    if path.exists() and not path.is_file():
        raise UnsafeFile(f"{name} is not a regular file.")
    created = [part for part in (path, *path.parents) if not part.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    if os.geteuid() == 0:  # The sandbox's user owns the tree, and must be able to rewrite this too.
        owner = root.stat()
        for part in created:
            os.chown(part, owner.st_uid, owner.st_gid)
