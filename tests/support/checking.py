"""Environments with real runners and a small `acme` package, for running checks without an installer."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from runs.checks.run import run_check
from runs.checks.values import Check, Plan, Watch
from runs.ecosystems.installing import Environment, Installed
from runs.workspace import ENV, TREE, Site, Tools, Workspace
from tests.support.downloads import once
from tests.support.repos import Notebook, lay

ACME = """
import atexit


def parse(text):
    try:
        return [int(part) for part in text.split(",")]
    finally:
        pass


def old():
    import warnings

    warnings.warn("old() is going", DeprecationWarning, stacklevel=2)


class Empty:
    pass


DEFAULT = parse("1")
atexit.register(parse, "2")
"""
ACME_JS = """
function parse(text) { return text.split(",").map(Number); }
Object.defineProperty(exports, "DEFAULT", { enumerable: true, get: function () { return first; } });
const first = parse("1");
exports.parse = parse;
"""
ACME_ESM = 'export function parse(text) { return text.split(",").map(Number); }\nparse("1");\n'
NODE_TOOLS = "jest@29 vitest@3 mocha@10 ava@6 tape@5 eslint@9 typescript@5 prettier@3"


@dataclass
class Bench:
    space: Workspace
    environment: Environment

    def run(self, command, files=None, lines=(), only=(), kind="test", plan=None, versions=None):
        lay(self.space.tree, files or {})
        names = tuple(package.name for package in self.environment.packages)
        watch = Watch(names, frozenset(lines), versions or {})
        return run_check(
            self.space, self.environment, plan or Plan(), Check(kind, kind, command), watch, only
        )


def outcomes(result):
    assert result.tests is not None, result.output
    return {name: test.outcome for name, test in result.tests.items()}


def _space(sandbox, folder):
    for name in ("tree", "env"):
        (folder / name).mkdir()
    site = Site(sandbox, None, Notebook(), folder / "cache", folder / "tools")
    return Workspace(site, folder / "tree", folder / "env")


def python_bench(sandbox, folder, version=None, wanted=("pytest",), watched=None):
    """None if this machine lacks the version. `watched` maps further packages to their modules."""
    version = version or "{}.{}".format(*sys.version_info)
    runtime = next((r for r in sandbox.runtimes("python") if r.version.startswith(f"{version}.")), None)
    if not runtime:
        return None
    space, home = _space(sandbox, folder), Path(runtime.executable).parent

    def download(target):
        options = ["--quiet", "--compile-bytecode", "--python", sys.executable, "--python-version", version]
        subprocess.run([find_uv_bin(), "pip", "install", *options, "--target", target, *wanted], check=True)

    site = f"venv/lib/python{version}/site-packages"
    shutil.copytree(once("-".join(["site", version, *wanted]), download), space.env / site)
    lay(
        space.env,
        {
            "venv/pyvenv.cfg": f"home = {home}\ninclude-system-site-packages = false\n",
            f"{site}/acme/__init__.py": ACME,
            f"{site}/idle.py": ACME,
        },
    )
    (space.env / "venv/bin").mkdir()
    (space.env / "venv/bin/python").symlink_to(runtime.executable)
    modules = {"acme": "acme", "idle": "idle", **(watched or {})}
    packages = [
        Installed(n, "1.0", space.env / site, f"{ENV}/{site}", (m,), (n,)) for n, m in modules.items()
    ]
    tools = Tools(path=(f"{ENV}/venv/bin", f"{ENV}/{site}/bin"), mounts=runtime.mounts)
    return Bench(space, Environment("python", runtime, tools, tuple(packages)))


def node_bench(sandbox, folder):
    """The runners lie in a node_modules folder above the tree, where Node finds them without a copy."""
    from sandbox.values import Mount

    def download(target):
        lay(target, {"package.json": "{}"})
        subprocess.run(
            ["npm", "install", "--silent", "--no-audit", *NODE_TOOLS.split()], cwd=target, check=True
        )

    space, runtime = _space(sandbox, folder), sandbox.runtimes("node")[0]
    sources = {"acme": ACME_JS, "idle": ACME_JS, "acme-esm": ACME_ESM, "idle-esm": ACME_ESM}
    for name, source in sources.items():
        kind = "module" if name.endswith("esm") else "commonjs"
        manifest = f'{{"name": "{name}", "version": "1.0.0", "type": "{kind}", "main": "index.js"}}'
        lay(space.tree / "node_modules" / name, {"index.js": source, "package.json": manifest})
    lay(space.tree, {"package.json": "{}"})
    packages = [
        Installed(n, "1.0.0", space.tree / "node_modules" / n, f"{TREE}/node_modules/{n}", (n,))
        for n in sources
    ]
    shared = Mount(once("node-runners", download) / "node_modules", "/greenbump/node_modules")
    path = (f"{shared.target}/.bin", str(Path(runtime.executable).parent))
    return Bench(
        space,
        Environment(
            "javascript", runtime, Tools(path=path, mounts=(*runtime.mounts, shared)), tuple(packages)
        ),
    )
