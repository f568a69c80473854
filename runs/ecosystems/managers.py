"""Package managers, installed once from the registries and shared, read-only, by all repositories."""

import hashlib
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager

from filelock import FileLock, Timeout

from runs.ecosystems.installing import Outage
from runs.errors import Cancelled
from runs.workspace import Site, Tools
from sandbox.values import Command, Mount

MANAGER = "/greenbump/manager"


def provide(site: Site, name: str, argv: Sequence[str], tools: Tools, target: str = MANAGER) -> Mount:
    """The folder that `argv` fills at `target`, running it unless an earlier call finished doing so.

    The command sees no repository and no repository's cache, so none can change what the others run.
    For the same reason `argv` may take no more from a repository than a validated version.
    """
    recipe = repr((list(argv), sorted(tools.env.items()), tools.image, target))
    folder = site.tools / hashlib.sha256(recipe.encode()).hexdigest()[:24]
    done = folder.with_suffix(".done")
    if not done.exists():
        site.tools.mkdir(parents=True, exist_ok=True)
        with _acquire(site, FileLock(folder.with_suffix(".lock"))):
            if not done.exists():
                _fill(site, name, argv, tools, Mount(folder, target, writable=True))
                done.write_text(name)
    return Mount(folder, target)


def _acquire(site: Site, lock: FileLock) -> AbstractContextManager[object]:
    while not site.journal.cancelled():
        try:
            return lock.acquire(timeout=1)
        except Timeout:
            continue
    raise Cancelled


def _fill(site: Site, name: str, argv: Sequence[str], tools: Tools, mount: Mount) -> None:
    if mount.source.exists():  # Left by an install that did not finish.
        shutil.rmtree(mount.source)
    mount.source.mkdir()
    command = Command(
        argv=tuple(argv),
        cwd=mount.target,
        env=tools.env,
        path=tools.path,
        mounts=(mount, *tools.mounts),
        access=site.registries.access(),
        image=tools.image,
    )
    result = site.run(command, f"install {name}")
    if not result.ok:
        message = f"{name} could not be installed. Check that the default registry answers and serves it."
        raise Outage(message, f"install {name}", result.output)
