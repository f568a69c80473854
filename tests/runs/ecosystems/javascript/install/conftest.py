import json
import shutil
from dataclasses import dataclass

import pytest

from runs.checks.values import Plan
from runs.ecosystems.javascript import manifests
from runs.ecosystems.javascript.install import installer
from runs.ecosystems.registries import Registries, Registry
from runs.files import write_bytes
from runs.workspace import Site, Workspace
from sandbox.choose import open_sandbox
from tests.support.index import Index
from tests.support.node import PACKAGES, WithManagers, releases
from tests.support.repos import Notebook, lay

TOKEN = "planted-npm-token"


@pytest.fixture(scope="session")
def registry():
    with Index() as index:
        index.catalogue = WithManagers(PACKAGES)
        yield index


@pytest.fixture(scope="session")
def private_registry():
    core = releases("1.0.0", "1.1.0", "1.2.0", files={"index.js": "exports.double = (n) => 2 * n;\n"})
    with Index({"npm": {"@acme/core": core}}, authorization=f"Bearer {TOKEN}") as index:
        yield index


@pytest.fixture(scope="session")
def site(tmp_path_factory, registry, private_registry):
    """Shared, so that each manager is installed once."""
    home = tmp_path_factory.mktemp("node")
    listed = [
        Registry(f"{registry.url}/npm/", "javascript", default=True),
        Registry(f"{registry.url}/simple/", "python", default=True),
        Registry(f"{private_registry.url}/npm/", "javascript", token=TOKEN, private=("@acme/*",)),
    ]
    return Site(
        open_sandbox(home, "bubblewrap"), Registries(listed), Notebook(), home / "cache", home / "tools"
    )


@pytest.fixture(autouse=True)
def no_node_downloads(monkeypatch, registry):
    monkeypatch.setenv("GREENBUMP_NODE_MIRROR", f"{registry.url}/node")


@dataclass
class Checkout:
    space: Workspace
    plan: Plan

    @property
    def project(self):
        tree = self.space.tree
        names = sorted(str(path.relative_to(tree)) for path in tree.rglob("*") if path.is_file())
        return manifests.read(tree, names).projects[0]

    def setup(self):
        return installer.setup(self.space, self.project, self.plan)

    def text(self, name):
        return (self.space.tree / name).read_bytes().decode()

    def json(self, name="package.json"):
        return json.loads(self.text(name))

    def lock(self, **held):
        """Gives the project a lockfile with these old versions, written by its real manager."""
        pins = installer.resolve(self.space, self.setup(), {n.replace("_", "-"): v for n, v in held.items()})
        for folder in [*self.space.tree.glob("**/node_modules"), self.space.tree / ".yarn"]:
            shutil.rmtree(folder, ignore_errors=True)
        for name, text in pins.files.items():
            write_bytes(self.space.tree, name, text.encode())
        return self


@pytest.fixture
def checkout(site, tmp_path_factory):
    def make(manifest, files=(), plan=None, site=site):
        folder = tmp_path_factory.mktemp("checkout")
        lay(
            folder / "tree",
            {"package.json": json.dumps({"name": "app", **manifest}, indent=2) + "\n", **dict(files)},
        )
        (folder / "env").mkdir()
        return Checkout(Workspace(site, folder / "tree", folder / "env"), plan or Plan())

    return make
