"""Official builds of Python and Node, for versions that the host does not have."""

import hashlib
import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path

import httpx
from filelock import FileLock
from uv import find_uv_bin

from sandbox.values import Language, SandboxError

NODE_BUILDS = "https://nodejs.org/dist"
NODE_MACHINES = {"x86_64": "x64", "aarch64": "arm64"}
SECONDS = 600


def fetch(folder: Path, language: Language, version: str) -> None:
    """Puts the newest build whose version starts with `version` into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".fetching"):
            (_python if language == "python" else _node)(folder, version)
    except (httpx.HTTPError, subprocess.TimeoutExpired, ValueError) as error:
        mirror = "UV_PYTHON_INSTALL_MIRROR" if language == "python" else "GREENBUMP_NODE_MIRROR"
        raise SandboxError(
            f"{language.title()} {version} could not be downloaded ({str(error).rstrip('.')}). "
            f"Install it on this machine, or set {mirror}."
        ) from error


def is_within(version: str, wanted: str) -> bool:
    return f"{version}.".startswith(f"{wanted}.")


def _python(folder: Path, version: str) -> None:
    options = ["--no-config", "--no-cache", "--no-bin", "--quiet", "--install-dir", str(folder)]
    _run([find_uv_bin(), "python", "install", *options, f"cpython-{version}"])


def _node(folder: Path, wanted: str) -> None:
    base = (os.environ.get("GREENBUMP_NODE_MIRROR") or NODE_BUILDS).rstrip("/")
    with httpx.Client(follow_redirects=True, timeout=60) as client:
        listed = re.findall(r"^v(\d+\.\d+\.\d+)\t", _get(client, f"{base}/index.tab").text, re.MULTILINE)
        matching = [version for version in listed if is_within(version, wanted)]
        if not matching:
            raise ValueError("there is no such release")
        version = max(matching, key=lambda version: [int(part) for part in version.split(".")])
        name = f"node-v{version}-linux-{NODE_MACHINES.get(platform.machine(), platform.machine())}"
        if (folder / name).exists():
            return
        sums = _get(client, f"{base}/v{version}/SHASUMS256.txt").text
        archive = _get(client, f"{base}/v{version}/{name}.tar.gz").content
    if f"{hashlib.sha256(archive).hexdigest()}  {name}.tar.gz" not in sums.splitlines():
        raise ValueError("its checksum is wrong")
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as draft:
        _run(["tar", "-xzf", "-", "--no-same-owner", "-C", draft, name], archive)
        Path(draft, name).rename(folder / name)


def _get(client: httpx.Client, url: str) -> httpx.Response:
    reply = client.get(url)
    if not reply.is_success:  # httpx's own message would quote the address, with any password in it.
        raise ValueError(f"the server answered {reply.status_code}")
    return reply


def _run(argv: list[str], given: bytes = b"") -> None:
    done = subprocess.run(argv, input=given, capture_output=True, timeout=SECONDS, umask=0o022)
    if done.returncode:
        raise ValueError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2].strip())
