"""Host folders that a sandbox touches: who owns them, which may be mounted, and how they are removed."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from sandbox.values import Mount, SandboxError

# Used when Greenbump runs as root. Distributions and systemd give this number to no account.
UNPRIVILEGED = 60900


def sandbox_user() -> tuple[int, int]:
    """The uid and gid that commands really run as."""
    return (os.geteuid(), os.getegid()) if os.geteuid() else (UNPRIVILEGED, UNPRIVILEGED)


def prepare_mounts(mounts: Iterable[Mount]) -> list[Mount]:
    """The mounts, outer ones first, checked and handed over. Of two with one target the later wins."""
    by_target = {PurePosixPath(mount.target): mount for mount in mounts}
    ordered = [by_target[target] for target in sorted(by_target)]
    for mount in ordered:
        _refuse_links(mount, ordered)
        if not mount.source.exists():
            raise SandboxError(
                f"{mount.source} cannot be mounted because it does not exist. Create it first."
            )
    for mount in ordered:
        if mount.writable:
            _hand_over(mount.source)
    return ordered


def _refuse_links(mount: Mount, others: list[Mount]) -> None:
    """Mounting follows links on the host, and an earlier command may have planted one at either end."""
    ends = [(mount.source.parent, Path(mount.source.name))]
    for outer in others:
        if mount.source.is_relative_to(outer.source):
            ends.append((outer.source, mount.source.relative_to(outer.source)))
        if Path(mount.target).is_relative_to(outer.target):
            ends.append((outer.source, Path(mount.target).relative_to(outer.target)))
    for root, rest in ends:
        if any((root / part).is_symlink() for part in (rest, *rest.parents) if part.name):
            raise SandboxError(f"{root / rest} is a link, or lies behind one. Replace it with a real folder.")


def _hand_over(folder: Path) -> None:
    uid, gid = sandbox_user()
    if os.geteuid() or folder.stat().st_uid == uid:
        return
    # The top folder comes last, so it marks a finished job. A hard link may be a file that lives elsewhere.
    own_files = ["-depth", "(", "-type", "d", "-o", "-links", "1", ")"]
    change = ["-exec", "chown", "-h", f"+{uid}:+{gid}", "{}", "+"]
    done = subprocess.run(["find", folder.absolute(), *own_files, *change], capture_output=True, text=True)
    if done.returncode:
        raise SandboxError(f"{folder} cannot be given to the sandbox's user: {done.stderr.splitlines()[0]}")


def remove_folder(folder: Path) -> None:
    """Removes what a sandbox wrote, even if it is unreadable or very deep, and follows no link."""
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        if not folder.is_symlink():
            subprocess.run(["chmod", "-R", "u+rwX", "--", folder], capture_output=True)
        subprocess.run(["rm", "-rf", "--", folder], capture_output=True)
