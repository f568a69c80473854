"""Runs git so that nothing in a repository can make it run code."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from runs.errors import UserError
from runs.forges.values import Unavailable

SECONDS = 600
SAFE = {"core.hooksPath": os.devnull, "core.fsmonitor": "false", "core.quotePath": "false", "gc.auto": "0"}
# What git needs of the operator's environment to reach a remote. The rest would redirect it.
KEPT = ("GIT_SSL_", "GIT_SSH", "GIT_CONFIG_GLOBAL")
IMPATIENT = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "60"}  # A minute without a byte is a stall.
OUTAGE = re.compile(
    r"(returned error:|HTTP) (5\d\d|408|429)|Failed to connect|Connection (refused|reset|timed out)"
    r"|Could not resolve host|Empty reply|Operation too slow|early EOF"
)


class GitError(UserError):
    pass


class GitOutage(GitError, Unavailable):
    """The remote did not answer, which says nothing about what it holds."""


@dataclass(frozen=True)
class Remote:
    """A clone URL or a local path."""

    location: str
    authorization: str = field(default="", repr=False)

    @property
    def config(self) -> dict[str, str]:
        if not self.authorization:
            return {}
        header = f"Authorization: {self.authorization}"
        return {f"http.{self.location}.extraHeader": header, "http.followRedirects": "false"}


def git(
    folder: Path,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    remote: Remote | None = None,
) -> bytes:
    """The operator's own git configuration, with its keys and proxies, applies only with a `remote`."""
    environment = _environment(SAFE | (IMPATIENT | remote.config if remote else {})) | dict(env or {})
    if not remote:
        environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *args],
            input=stdin,
            env=environment,
            capture_output=True,
            timeout=SECONDS,
            umask=0o022,  # The sandbox's user reads the objects.
        )
    except subprocess.TimeoutExpired:
        said = f"git {args[0]} took over {SECONDS} seconds. Check the remote and try again."
        raise (GitOutage if remote else GitError)(said) from None
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).decode(errors="replace").split())
        raise (GitOutage if remote and OUTAGE.search(said) else GitError)(said[-500:])
    return done.stdout


def text(output: bytes) -> str:
    return os.fsdecode(output).strip()


def names(output: bytes) -> list[str]:
    """Splits what git prints under -z."""
    return os.fsdecode(output).split("\0")[:-1]


def _environment(config: Mapping[str, str]) -> dict[str, str]:
    """Configuration goes by environment because any user of the machine can read a command line."""
    env = {name: value for name, value in os.environ.items() if name.startswith(KEPT) or name[:4] != "GIT_"}
    env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:http:https:ssh", "LC_ALL": "C"}
    env |= {"GIT_LITERAL_PATHSPECS": "1", "GIT_CONFIG_COUNT": str(len(config))}
    for number, (key, value) in enumerate(config.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env
