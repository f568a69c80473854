"""The real ESLint 8 and 9, with all that they need, as releases for the loopback registry."""

import json
import subprocess
import tarfile

from tests.support.downloads import once
from tests.support.node import WithManagers

OLD, NEW = "8.57.1", "9.17.0"


def catalogue():
    found = WithManagers({}, managers=())
    for path in sorted(once(f"eslint-{OLD}-{NEW}", download).glob("*.tgz")):
        package = json.loads(path.with_suffix(".json").read_text())
        row = {"version": package["version"], "package": package, "path": path}
        found.packages["npm"].setdefault(package["name"], []).append(row)
    return found


def download(folder):
    for version in (OLD, NEW):
        install = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", f"eslint@{version}"]
        subprocess.run([*install, "--prefix", folder / version], check=True)
        lock = json.loads((folder / version / "package-lock.json").read_text())
        for place in filter(None, lock["packages"]):
            pack(folder / version / place, folder)


def pack(source, folder):
    package = json.loads((source / "package.json").read_text())
    name = f"{package['name'].replace('/', '+')}@{package['version']}"
    (folder / f"{name}.json").write_text(json.dumps(package))
    with tarfile.open(folder / f"{name}.tgz", "w:gz", compresslevel=1) as archive:
        for entry in source.iterdir():
            if entry.name != "node_modules":
                archive.add(entry, f"package/{entry.name}")
