"""Lays out the probe for one check, with what it should look for."""

import csv
import json
import marshal
import re
import shlex
import shutil
from collections import defaultdict
from pathlib import Path

from packaging.utils import canonicalize_name

from runs import files
from runs.checks.records import as_runner_knows
from runs.checks.values import Check, Watch
from runs.ecosystems.installing import Environment, Installed
from runs.workspace import ENV, TREE, Tools, Workspace
from sandbox.values import Mount

PROBE = "/greenbump/probe"
NODE_PROBE = "node_modules/greenbump-probe"  # Vite 6 loads nothing else from outside the project.
SOURCES = Path(__file__).parent / "probes"
# Unlike PYTHONPATH, a .pth file survives scripts that set the path and tests that clear the environment.
STARTER = (
    f"import os, sys; 'greenbump_probe' in sys.modules or not os.path.isdir('{PROBE}/greenbump_probe') or ("
    f"sys.path.insert(0, '{PROBE}'), __import__('greenbump_probe'), sys.path.remove('{PROBE}'), "
    "__import__('greenbump_probe.boot').boot.start())\n"
).encode()
# Some wheels ship these by accident. The repository's own folder of that name shadows nothing.
STRAYS = {"test", "tests", "testing", "doc", "docs", "example", "examples", "scripts", "benchmarks", "src"}
PART_OF_PYTEST = re.compile(r"pytest.*|pluggy|iniconfig|execnet|coverage")


def lay_probe(
    folder: Path,
    space: Workspace,
    environment: Environment,
    check: Check,
    watch: Watch,
    only: tuple[str, ...],
) -> Tools:
    lines = defaultdict(list)
    for file, line in sorted(watch.lines):
        lines[file].append(line)
    request = {"tree": TREE, "lines": dict(lines), "only": as_runner_knows(only)}
    watched = [p for p in environment.packages if watch.covers(p.name, p.version)]
    if environment.ecosystem == "python":
        tools = [p.name for p in watched if p.name in check.needs or PART_OF_PYTEST.fullmatch(p.name)]
        request |= {"modules": _modules(watched, environment), "tools": tools}
        found = _lay_python(folder, space, environment, request)
    else:
        request |= {"packages": {package.location: package.name for package in watched}}
        found = _lay_node(folder, environment, request)
    for path in (folder, *folder.rglob("*")):  # The sandbox's user reads these, whatever the umask.
        path.chmod(0o755)
    return Tools({"GREENBUMP_REPORTER": "any"}, mounts=(Mount(folder, PROBE),)) | found


def _lay_python(folder: Path, space: Workspace, environment: Environment, request: object) -> Tools:
    shutil.copytree(
        SOURCES / "python", folder / "greenbump_probe", ignore=shutil.ignore_patterns("__pycache__")
    )
    (folder / "request.marshal").write_bytes(marshal.dumps(request, 2))  # type: ignore[arg-type]
    prefixes = [
        Path(path).parent.relative_to(ENV) for path in environment.tools.path if path.startswith(f"{ENV}/")
    ]
    for site in [site for prefix in prefixes for site in (space.env / prefix).glob("lib/*/site-packages")]:
        name = str(site.relative_to(space.env) / "00-greenbump.pth")
        if files.read_text(space.env, name).encode() != STARTER:
            files.write_bytes(space.env, name, STARTER)
    return Tools({"PYTHONDONTWRITEBYTECODE": "1"})


def _lay_node(folder: Path, environment: Environment, request: object) -> Tools:
    shutil.copytree(SOURCES / "node", folder / NODE_PROBE)
    (folder / "request.json").write_text(json.dumps(request))
    preload = f"--require {PROBE}/{NODE_PROBE}/boot.cjs"
    # Scripts often set NODE_OPTIONS for themselves, so `node` on the PATH puts the probe back.
    (folder / "bin").mkdir()
    (folder / "bin/node").write_text(
        f'#!/bin/sh\ncase "$NODE_OPTIONS" in *{PROBE}*) ;;\n'
        f'*) export NODE_OPTIONS="{preload} $NODE_OPTIONS";; esac\n'
        f'exec {shlex.quote(environment.runtime.executable)} "$@"\n'
    )
    return Tools(path=(f"{PROBE}/bin",))


def _modules(watched: list[Installed], environment: Environment) -> dict[str, tuple[str, str]]:
    """Import name to package and location. Packages that share a namespace are told apart file by file."""
    sharing = defaultdict(set)
    for package in environment.packages:
        for module in package.modules:
            sharing[module.partition(".")[0]].add(package.name)
    found = {}
    for package in watched:
        for module in set(package.modules) - STRAYS or package.modules:
            shared = len(sharing[module.partition(".")[0]]) > 1 or _is_namespace(package, module)
            for name in _recorded(package, module) if shared else [module]:
                found[name] = package.name, package.location
    return found


def _is_namespace(package: Installed, module: str) -> bool:
    folder = package.root / module.replace(".", "/")
    return folder.is_dir() and not (folder / "__init__.py").exists()


def _recorded(package: Installed, module: str) -> list[str]:
    """The modules under `module` that the package's RECORD lists, each marked as that module alone."""
    folders = package.root.glob("*.dist-info")
    own = [each.name for each in folders if canonicalize_name(each.name.partition("-")[0]) == package.name]
    rows = [
        row
        for name in own
        for row in csv.reader(files.read_text(package.root, f"{name}/RECORD").splitlines())
    ]
    paths = [row[0] for row in rows if row and row[0].endswith((".py", ".so"))]
    names = [path.partition(".")[0].removesuffix("/__init__").replace("/", ".") for path in paths]
    return [f"={name}" for name in names if f"{name}.".startswith(f"{module}.")]
