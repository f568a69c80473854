from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import pytest

from runs.checks.values import Check, Plan
from runs.ecosystems.python.install import installer
from runs.ecosystems.reading import read_repository
from runs.ecosystems.registries import Registries
from runs.workspace import Site, Workspace
from tests.support.downloads import wheelhouse
from tests.support.index import Index
from tests.support.repos import Notebook, lay

TODAY = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def releases(*versions, **fields):
    return [{"version": version, **fields} for version in versions]


PACKAGES = {
    "acme": [
        *releases("1.0.0", "1.1.0"),
        *releases("2.0.0", "2.1.0", published="2025-01-01T00:00:00Z"),
        *releases("3.0.0", requires=["fresh"], published="2025-02-01T00:00:00Z"),
    ],
    "plugin": [
        *releases("1.0.0", requires=["acme<2"]),
        *releases("1.1.0", "1.2.0", requires=["acme"], published="2025-01-01T00:00:00Z"),
    ],
    "paint": releases("1.0.0", "2.0.0", requires=["other; sys_platform == 'win32'"]),
    "stuck": releases("1.0.0", requires=["acme<2"]),
    "other": [*releases("1.0.0"), *releases("1.1.0", published="2025-01-01T00:00:00Z")],
    "fresh": [*releases("1.0.0"), *releases("1.1.0", published=TODAY)],
    "eager": [*releases("1.0.0"), *releases("2.0.0", requires=["fresh>=1.1"])],
}


@pytest.fixture(scope="session")
def index():
    """One for all tests, as a manager is installed once for each index."""
    with Index(
        {"pypi": PACKAGES, "wheelhouse": wheelhouse("pip-tools", "poetry", "pdm", "hishel<2", "pipenv")}
    ) as served:
        yield served


@pytest.fixture(scope="session")
def shared_tools(tmp_path_factory):
    return tmp_path_factory.mktemp("tools")


@dataclass
class Rig:
    """Calls the installer as a trial does, each step on a fresh copy of the files."""

    site: Site
    folder: Path
    files: dict = field(default_factory=dict)
    spaces: int = 0

    def space(self):
        self.spaces += 1
        tree, env = self.folder / f"tree{self.spaces}", self.folder / f"env{self.spaces}"
        env.mkdir()
        return Workspace(self.site, lay(tree, self.files), env)

    def prepare(self, files, needs=(), tools=(), **plan):
        self.files = dict(files)
        space = self.space()
        project = read_repository(space.tree).projects[0]
        checks = (Check("test", "test", "true", needs=tuple(tools)),)
        self.setup = installer.setup(space, project, Plan(project.folder, checks, **plan), needs)
        return self.setup

    def start(self, files, held=None, **options):
        self.prepare({".python-version": "3.11\n"} | files, **options)
        self.pins = installer.resolve(self.space(), self.setup, held or {})
        return self.pins

    def bump(self, targets, cutoff=None):
        return self._change(lambda space: installer.bump(space, self.setup, self.pins, targets, cutoff))

    def add(self, requirement):
        return self._change(lambda space: installer.add(space, self.setup, self.pins, requirement))

    def _change(self, step):
        space = self.space()
        self.pins = step(space)
        self.files = self.read(space)
        return self.pins

    def read(self, space):
        return {name: (space.tree / name).read_bytes().decode() for name in self.files}

    def install(self):
        self.last = self.space()
        self.environment = installer.install(self.last, self.setup, self.pins)
        assert self.read(self.last) == self.files
        return {package.name: package.version for package in self.environment.packages}

    def run(self, *argv):
        result = self.last.check(argv, self.setup.project.folder, self.environment.tools)
        assert result.ok, result.output
        return result.output.strip()


@pytest.fixture
def make_rig(sandbox, shared_tools, tmp_path_factory):
    def make(registries=None):
        folder = tmp_path_factory.mktemp("rig")
        site = Site(sandbox, registries or Registries.from_env(), Notebook(), folder / "cache", shared_tools)
        return Rig(site, folder)

    return make


@pytest.fixture
def rig(index, make_rig, monkeypatch):
    for name, value in index.env.items():
        monkeypatch.setenv(name, value)
    return make_rig()
