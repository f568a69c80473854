"""Real package managers and a few made-up packages on a loopback registry."""

import json
import subprocess
import tarfile
from datetime import UTC, datetime

from tests.support.catalogue import Catalogue
from tests.support.downloads import once

MANAGERS = ["npm@6.14.18", "pnpm@8.15.9", "pnpm@10.34.11", "yarn@1.22.22", "@yarnpkg/cli-dist@4.13.0"]


def archive(release):
    pack = ["npm", "pack", "--silent", release]
    folder = once(release.replace("/", "-"), lambda folder: subprocess.run(pack, cwd=folder, check=True))
    return next(folder.glob("*.tgz"))


class WithManagers(Catalogue):
    def __init__(self, packages, managers=MANAGERS):
        super().__init__({"npm": dict(packages)})
        for release in managers:
            with tarfile.open(path := archive(release)) as opened:
                package = json.load(opened.extractfile("package/package.json"))
            row = {"version": package["version"], "package": package, "path": path}
            self.packages["npm"].setdefault(package["name"], []).append(row)

    def tarball(self, name, version):
        path = self.release("npm", name, version).get("path")
        return path.read_bytes() if path else super().tarball(name, version)


def releases(*versions, **fields):
    return [{"version": version, **fields} for version in versions]


def peers(**ranges):
    return {"peerDependencies": ranges}


YOUNG = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
PACKAGES = {
    "plain": releases("1.0.0", "1.1.0", "1.2.0", "2.0.0", "2.1.0"),
    "bystander": releases("1.0.0", "1.1.0"),
    "@types/plain": releases("1.0.0", "2.0.0", "2.0.3", "2.1.0", "3.0.0"),
    "plugin": [
        *releases("1.0.0", "1.1.0", package=peers(plain="^1.0.0")),
        *releases("2.0.0", "2.1.0", package=peers(plain="^2.0.0")),
    ],
    "abandoned": releases("1.0.0", package=peers(plain="^1.0.0")),
    "open-parent": releases("1.0.0", requires={"leaf": "^1.0.0"}),
    "leaf": releases("1.0.0", "1.0.1", "1.0.2"),
    "strict-parent": [
        *releases("1.0.0", "1.0.1", requires={"held": "1.0.0"}),
        *releases("1.0.2", "1.0.3", requires={"held": "^1.0.1"}),
        *releases("1.0.4", requires={"held": "^1.0.2"}),
    ],
    "held": releases("1.0.0", "1.0.1", "1.0.2"),
    "dead-parent": releases("1.0.0", requires={"stuck": "1.0.0"}),
    "stuck": releases("1.0.0", "1.0.1", "1.0.2"),
    "middle": [
        *releases("1.0.0", requires={"twin": "^1.0.0"}),
        *releases("2.0.0", requires={"twin": "^2.0.0"}),
    ],
    "modern": releases("1.0.0", requires={"middle": "^2.0.0"}),
    "twin": releases("1.0.0", "1.0.1", "1.0.2", "2.0.0", "2.0.1"),
    "gardener": releases("1.0.0", requires={"grower": "^1.0.0"}),
    "grower": [
        *releases("1.0.0"),
        *releases("1.1.0", requires={"sprout": "^1.0.0"}),
        *releases("1.2.0", requires={"sprout": "^1.1.0"}),
    ],
    "sprout": [*releases("1.0.0"), *releases("1.1.0", published=YOUNG)],
    "dated": [*releases("1.0.0"), *releases("1.1.0", published="2025-06-01T00:00:00Z")],
    "tool": releases(
        "1.0.0",
        package={"bin": {"tool": "index.js"}, "scripts": {"postinstall": "echo built > built.txt"}},
        files={"index.js": "#!/usr/bin/env node\nconsole.log('tool ran')\n"},
    ),
    "unbuildable": releases("1.0.0", package={"scripts": {"postinstall": "exit 1"}}),
}
