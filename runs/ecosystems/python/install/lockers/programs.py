"""What the managers' modules share: getting their programs, and pinning for the length of a lock."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

import tomlkit
from packaging.version import Version

from runs.ecosystems import managers
from runs.ecosystems.installing import InstallError
from runs.ecosystems.python import versions
from runs.ecosystems.python.install import interpreters, releases
from runs.ecosystems.python.install.job import UV, Job, script, uv_tools
from runs.ecosystems.python.locks import Locked, read_lock
from runs.ecosystems.python.text import Broken
from runs.workspace import CACHE, Tools
from sandbox.values import Runtime

BIN = f"{managers.MANAGER}/bin"
SETTLING = timedelta(days=1)


@dataclass(frozen=True)
class Program:
    version: Version
    tools: Tools


@dataclass(frozen=True)
class Step:
    line: str
    shown: str
    tools: Tools


def program(job: Job, name: str, ranges: Sequence[str], runtime: Runtime | None = None) -> Program:
    """A manager, as `BIN/name`, at the newest release in the first of `ranges` that the registry serves."""
    runtime = runtime or interpreters.settled(
        interpreters.usable(job.space, job.setup.plan, ()) or [job.setup.runtime]
    )
    site = job.space.site
    release = releases.of_manager(job, name, ranges, runtime.version)
    requirement = f"{name}=={release.version}"
    fill = [UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", managers.MANAGER, requirement]
    # Its dependencies come as they were on its release, since later ones often break it.
    dated = [f"--exclude-newer={(release.published + SETTLING).isoformat()}"] if release.published else []
    create = [UV, "venv", "--quiet", "--python", runtime.executable, "."]
    line = script(create, f"{{ {script([*fill, *dated])} || {script(fill)}; }}")
    index = {"UV_DEFAULT_INDEX": site.registries.default("python"), "UV_NO_CACHE": "1"}
    tools = uv_tools(runtime, job.setup.plan.image) | Tools(index)
    mount = managers.provide(site, requirement, ["sh", "-c", line], tools)
    return Program(Version(release.version), Tools(mounts=(mount, *runtime.mounts)))


def pip_settings(job: Job) -> dict[str, str]:
    """For the managers that are built on pip."""
    indexes = job.indexes()
    urls = " ".join(indexes.values()).split()
    return {
        "PIP_INDEX_URL": indexes["UV_DEFAULT_INDEX"],
        "PIP_EXTRA_INDEX_URL": indexes.get("UV_INDEX", ""),
        "PIP_TRUSTED_HOST": " ".join(urlsplit(url).netloc for url in urls if url.startswith("http:")),
        "PIP_CACHE_DIR": f"{CACHE}/pip",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }


def entries(job: Job, lockfile: str) -> list[Locked]:
    try:
        return read_lock(job.space.tree, job.path(lockfile))
    except FileNotFoundError:
        return []
    except Broken as error:
        raise InstallError(f"{job.path(lockfile)}:{error.line}: {error}") from None


def exact_pins(job: Job, lockfile: str, wanted: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Name, version and lowest Python of each pin.

    Where the lockfile has several versions for several Pythons, a pin binds only those that it runs on.
    """
    locked = [(entry.name, entry.version) for entry in entries(job, lockfile)]
    declared = {d.name for d in job.project().dependencies if posixpath.basename(d.file) == "pyproject.toml"}
    for name, version in wanted.items():
        count = len({pair for pair in locked if pair[0] == name})
        needs = releases.release(job, name, version).runtime if count > 1 else ""
        if count or name in declared:
            yield name, version, (versions.lowest_runtime(needs) if needs else None) or ""


def requirement(name: str, version: str, python: str) -> str:
    return f"{name}=={version}" + (f"; python_full_version >= '{python}'" if python else "")


@contextmanager
def amended(job: Job, file: str, amend: Callable[[Any], None]) -> Iterator[None]:
    """A manifest with a change that is taken back. These managers know no other way to name a version."""
    name = job.path(file)
    with job.preserving([name]):
        document = job.toml(file)
        amend(document)
        job.write({name: tomlkit.dumps(document).encode()})
        yield


def format_note(lockfile: str, old: object, new: object) -> list[str]:
    note = f"{lockfile} moves from format {old} to {new}, as no manager for the old one could be had."
    return [note] if old != new else []
