"""Real tools that tests need, downloaded once into the ignored .tools folder."""

import subprocess
import sys
from pathlib import Path

from filelock import FileLock

TOOLS = Path(__file__).parents[2] / ".tools"


def once(name, build):
    """The folder of this name, filled by `build` unless an earlier call finished doing so."""
    folder, done = TOOLS / name, TOOLS / f"{name}.done"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(TOOLS / f"{name}.lock"):
        if not done.exists():
            build(folder)
            done.touch()
    return folder


def wheelhouse(*requirements):
    """Real wheels for the loopback index to serve: pytest, the build tools and `requirements`."""
    wanted = ["pytest", "setuptools", "wheel", "pip", *requirements]
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary", ":all:", *wanted, "-d"]
    name = "-".join(["wheels", *requirements])
    return str(once(name, lambda folder: subprocess.run([*download, folder], check=True)))
