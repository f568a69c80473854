"""A worker's own disk: work folders that dead processes left, and caches that have grown old."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from runs.forges.git import git, text
from runs.home import home
from runs.trial.source import scratch_folder
from sandbox.cell import is_abandoned
from sandbox.folders import remove_folder

DAY = 24 * 3600
LOW_BYTES = 2 * 2**30


@contextmanager
def work_folder(repository: Path) -> Iterator[Path]:
    """Nothing in it, or in the repository's folder, is tidied away while this process uses it."""
    with _in_use(repository).open("w") as mark, scratch_folder(home() / "work") as scratch:
        fcntl.flock(mark, fcntl.LOCK_SH)
        held = os.open(scratch, os.O_RDONLY)
        try:
            fcntl.flock(held, fcntl.LOCK_EX)  # The kernel lets go when the process dies.
            yield scratch
        finally:
            os.close(held)


def remove_abandoned_work() -> None:
    for folder in (home() / "work").glob("*"):
        if is_abandoned(folder):
            remove_folder(folder)


def prune(days: float) -> None:
    """All of this can be fetched or made again. A run's commits are kept in the database."""
    cutoff = time.time() - days * DAY
    for path in (home() / "cache").glob("*/*"):
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < cutoff:
                path.unlink()
    for folder in (home() / "repositories").glob("*/"):
        with _in_use(folder).open("a") as mark, suppress(BlockingIOError):
            fcntl.flock(mark, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _prune_repository(folder, cutoff)


def _in_use(repository: Path) -> Path:
    """The lock lies outside the folder, so that it outlives it. Its date is that of the last use."""
    repository.parent.mkdir(exist_ok=True)
    return repository.with_suffix(".used")


def _prune_repository(folder: Path, cutoff: float) -> None:
    # Publishing and polling use the mirror with no work folder, but each fetch leaves its date.
    if all(path.stat().st_mtime < cutoff for path in (_in_use(folder), *folder.glob("git/FETCH_HEAD"))):
        remove_folder(folder)
        return
    emptied = folder / "emptied"
    if not emptied.exists():
        emptied.touch()
    if emptied.stat().st_mtime < cutoff or shutil.disk_usage(folder).free < LOW_BYTES:
        remove_folder(folder / "cache")
        emptied.touch()
    if (folder / "git/objects").exists():
        _prune_mirror(folder / "git", cutoff)


def _prune_mirror(mirror: Path, cutoff: float) -> None:
    listed = text(git(mirror, "for-each-ref", "--format=%(committerdate:unix) %(refname)", "refs/made"))
    if old := [ref for made, ref in map(str.split, listed.splitlines()) if int(made) < cutoff]:
        git(mirror, "update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in old).encode())
    # Objects with no reference get two weeks, since a commit that is being published has none.
    git(mirror, "-c", "gc.auto=1000", "-c", "gc.autoDetach=false", "gc", "--quiet", *["--auto"] * (not old))
