"""A project in a workspace: its files as they are now, and the commands that run on them."""

import posixpath
import shlex
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import uv

from runs import files
from runs.ecosystems.installing import InstallError
from runs.ecosystems.python import manifests
from runs.ecosystems.python.install.distributions import site_packages
from runs.ecosystems.python.install.failures import failure
from runs.ecosystems.python.install.values import PythonSetup
from runs.ecosystems.python.text import table
from runs.ecosystems.values import Project
from runs.workspace import CACHE, ENV, Tools, Workspace
from sandbox.values import Mount, Runtime

UV = "/greenbump/uv/uv"
# Build back ends drop git's variables from the environment before they read a version from the history.
TRUST_HISTORY = r"printf '[safe]\ndirectory = *\n' > ~/.gitconfig"
VENV, WORK = f"{ENV}/venv", f"{ENV}/work"


def read_toml(root: Path, name: str) -> dict[str, Any]:
    """Reading reports a broken manifest, so here one counts as empty."""
    try:
        return tomllib.loads(files.read_text(root, name))
    except (tomllib.TOMLDecodeError, RecursionError):
        return {}


def uv_tools(runtime: Runtime, image: str | None) -> Tools:
    """Our own uv, and an interpreter for it."""
    env = {"UV_PYTHON_DOWNLOADS": "never", "UV_LINK_MODE": "copy", "UV_NO_PROGRESS": "1", "NO_COLOR": "1"}
    mounts = (Mount(Path(uv.find_uv_bin()), UV), *runtime.mounts)
    return Tools(env, (posixpath.dirname(runtime.executable),), mounts, image)


def script(*commands: Sequence[str] | str) -> str:
    """One shell line for several commands, as starting a sandbox costs more than most of them."""
    return " && ".join(part if isinstance(part, str) else shlex.join(part) for part in commands)


def cache_first(argv: Sequence[str]) -> str:
    """With every version pinned, uv needs the registry only for what it has not seen."""
    return f"{{ {shlex.join([*argv, '--offline'])} 2>/dev/null || {shlex.join(argv)}; }}"


@dataclass(frozen=True)
class Job:
    space: Workspace
    setup: PythonSetup

    @property
    def folder(self) -> str:
        return self.setup.project.folder

    @property
    def python(self) -> str:
        return self.setup.runtime.executable

    def path(self, name: str) -> str:
        """From the project's folder to the repository's top."""
        return posixpath.normpath(posixpath.join(self.folder, name))

    def text(self, name: str) -> str:
        return files.read_text(self.space.tree, self.path(name))

    def toml(self, name: str = "pyproject.toml") -> dict[str, Any]:
        return read_toml(self.space.tree, self.path(name))

    def uv_settings(self) -> dict[str, Any]:
        return self.toml("uv.toml") or table(self.toml(), "tool", "uv")

    def project(self) -> Project:
        """The project as the tree has it now, which edits may have changed since the setup."""
        known = self.setup.project
        reading = manifests.read(self.space.tree, sorted({*known.manifests, *known.lockfiles}))
        for project in reading.projects:
            if project.folder == known.folder:
                return project
        causes = [f"{problem.file}:{problem.line}: {problem.message}" for problem in reading.problems]
        raise InstallError(causes[0] if causes else f"{known.folder} has lost its manifests. Restore them.")

    def write(self, contents: Mapping[str, bytes]) -> None:
        for name, content in contents.items():
            real = files.inside(self.space.tree, name).relative_to(self.space.tree.resolve())
            files.write_bytes(self.space.tree, str(real), content)

    def snapshot(self, names: Sequence[str] | None = None) -> dict[str, bytes]:
        """The content of these files, or else of the manifests and lockfiles."""
        project, tree = self.setup.project, self.space.tree
        wanted = (*project.manifests, *project.lockfiles) if names is None else names
        return {name: files.read_bytes(tree, name) for name in wanted if files.inside(tree, name).exists()}

    def restore(self, saved: Mapping[str, bytes]) -> None:
        """Writes only what differs, as uv rebuilds a project whose files were touched."""
        now = self.snapshot(list(saved))
        self.write({name: content for name, content in saved.items() if now.get(name) != content})

    @contextmanager
    def preserving(self, names: Sequence[str] | None = None) -> Iterator[None]:
        saved = self.snapshot(names)
        try:
            yield
        finally:
            self.restore(saved)

    def scratch(self, name: str, lines: Sequence[str]) -> str:
        """Writes a file outside the tree, and gives its path in the sandbox."""
        files.write_bytes(self.space.env, f"work/{name}", "".join(f"{line}\n" for line in lines).encode())
        return f"{WORK}/{name}"

    def venv(self) -> str:
        """The command that makes the virtual environment, unless this Python's is there already."""
        made = script(["test", "-d", f"{ENV}/{site_packages(self.setup.runtime)}"])
        options = ["--quiet", "--clear", "--no-project", "--no-config"]
        create = [UV, "venv", *options, "--python", self.python, VENV]
        return f"{{ {made} || {script(create)}; }}"

    def indexes(self, for_checks: bool = False) -> dict[str, str]:
        """uv takes a name from the first index that has it, so the private ones come first.

        A lockfile may name only private indexes, which need not have the checks' own programs.
        """
        registries = self.space.site.registries
        named = dict.fromkeys(url for d in self.setup.project.dependencies for url in d.registries or [""])
        own = registries.candidates("python", "", [*named, *[""] * for_checks])
        if self.setup.project.manager == "pipenv":  # It sends the public index's old names to the default.
            own = tuple(filter(registries.allows, own)) or (registries.default("python"),)
        urls = dict.fromkeys([*registries.routes("python").values(), *own])
        *first, last = sorted(urls, key=lambda url: url == registries.default("python"))
        return {"UV_DEFAULT_INDEX": last} | ({"UV_INDEX": " ".join(first)} if first else {})

    def pip_tools(self, for_checks: bool = False) -> Tools:
        """For `uv pip`, which must not be turned away by a project that asks for another uv."""
        foreign = {"UV_NO_CONFIG": "1"} if "required-version" in self.uv_settings() else {}
        return Tools(self.indexes(for_checks) | foreign)

    def run(self, line: str, doing: str, shown: str, tools: Tools, folder: str | None = None) -> None:
        base = uv_tools(self.setup.runtime, self.setup.plan.image) | Tools({"UV_CACHE_DIR": f"{CACHE}/uv"})
        around = base | tools
        once = Tools(around.env, around.path, tuple(dict.fromkeys(around.mounts)), around.image)
        result = self.space.install(
            ["sh", "-c", f"{TRUST_HISTORY}; {line}"], folder or self.folder, once, shown
        )
        if not result.ok:
            raise failure(doing, shown, result)
