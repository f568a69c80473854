"""Notices when a command has written more than it may, without walking its folders all the time."""

import shutil
import subprocess
import threading
import time
from pathlib import Path

RESERVE_BYTES = 256 * 1024 * 1024  # Left for the database, whatever the limit says.
TRIFLE_BYTES = 16 * 1024 * 1024


class DiskWatch:
    def __init__(self, folders: list[Path], limit_bytes: int) -> None:
        self._folders = [folder.absolute() for folder in folders]
        self._limit = limit_bytes
        self._since = time.time() - 0.01  # File times come from a coarser clock.
        self._free = self._free_now()
        self._written = 0
        self._routine_walk = time.monotonic() + 2
        self._walker: threading.Thread | None = None
        self._exceeded = False

    def exceeded(self) -> bool:
        """Answers at once. Walks happen in the background, so the other limits stay watched."""
        busy = self._walker is not None and self._walker.is_alive()
        if not busy and not self._exceeded and (self._suspicious() or time.monotonic() > self._routine_walk):
            self._walker = threading.Thread(target=self._walk, daemon=True)
            self._walker.start()
        return self._exceeded

    def exceeded_in_the_end(self) -> bool:
        if self._walker:
            self._walker.join()
        if self._suspicious():
            self._walk()
        return self._exceeded

    def _free_now(self) -> list[int]:
        return [shutil.disk_usage(folder).free for folder in self._folders]

    def _suspicious(self) -> bool:
        """Whether a file system lost so much room since the last walk that this command may be over."""
        for before, now in zip(self._free, self._free_now(), strict=True):
            lost = before - now
            if lost > (self._limit - self._written) / 4 or (now < RESERVE_BYTES and lost > TRIFLE_BYTES):
                return True
        return False

    def _walk(self) -> None:
        started = time.monotonic()
        self._free = self._free_now()
        changed = ["-newerct", f"@{self._since}", "-printf", "%D:%i %b\n"]
        found = subprocess.run(["find", *self._folders, *changed], capture_output=True).stdout
        self._written = 512 * sum(int(line.split()[1]) for line in set(found.splitlines()))
        allowed = self._limit if min(self._free) > RESERVE_BYTES else min(self._limit, TRIFLE_BYTES)
        self._exceeded |= self._written >= allowed
        self._routine_walk = time.monotonic() + max(2, 50 * (time.monotonic() - started))
