import os
from pathlib import Path

from sandbox.bubblewrap import Bubblewrap
from sandbox.values import Sandbox, SandboxError


def open_sandbox(home: Path, name: str | None = None) -> Sandbox:
    """The named back end, else Docker if it answers, else bubblewrap. There is no unsandboxed mode."""
    sandbox = _choose(home, (name or os.environ.get("GREENBUMP_SANDBOX", "")).strip().lower())
    sandbox.remove_orphans()
    return sandbox


def _choose(home: Path, name: str) -> Sandbox:
    if name not in ("", "docker", "bubblewrap"):
        raise SandboxError(f"{name!r} is not a sandbox. Set GREENBUMP_SANDBOX to docker or bubblewrap.")
    if name != "bubblewrap":
        from sandbox.docker.engine import Docker  # The SDK is slow to import.

        try:
            return Docker(home)
        except SandboxError:
            if name:
                raise
    bubblewrap = Bubblewrap(home)
    bubblewrap.check()
    return bubblewrap
