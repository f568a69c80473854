"""A worker in a container starts siblings, so the engine needs each path as its own host spells it."""

import hashlib
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from docker import DockerClient
from docker.errors import NotFound


class EnginePaths:
    def __init__(self, client: DockerClient) -> None:
        self._sources = {Path("/"): Path("/")}
        # The engine mounts /etc/hostname from a folder named after the container.
        own = re.search(
            r"/([0-9a-f]{64})/(?:userdata/)?hostname /etc/hostname ", Path("/proc/self/mountinfo").read_text()
        )
        if own:
            with suppress(NotFound):  # Then the engine runs in this container too, and sees the same paths.
                mounts = client.api.inspect_container(own[1])["Mounts"]
                self._sources = {Path(m["Destination"]): Path(m["Source"]) for m in mounts if m.get("Source")}

    def translate(self, path: Path) -> str | None:
        """None for a path that exists only in the worker's own container."""
        path = path.resolve()
        for folder in (path, *path.parents):
            if folder in self._sources:
                return str(self._sources[folder] / path.relative_to(folder))
        return None


def copy_of(file: Path, folder: Path) -> Path:
    """A copy in `folder`, made once for each version of the file."""
    found = file.stat()
    copy = folder / hashlib.sha256(f"{file} {found.st_size} {found.st_mtime_ns}".encode()).hexdigest()[:16]
    if not copy.exists():
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as draft:
            Path(shutil.copy(file, draft)).replace(copy)
    return copy
