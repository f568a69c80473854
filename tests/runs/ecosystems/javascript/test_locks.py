"""One project as each format of lockfile records it."""

import json

import pytest

from runs.ecosystems.javascript import manifests
from tests.support.repos import lay

MANIFEST = {
    "dependencies": {"web": "^1.0.0", "old": "npm:@acme/util@^1.0.0"},
    "devDependencies": {"lint": "^3.0.0", "fork": "github:acme/fork"},
}
GIT = "git+ssh://git@example.com/acme/fork.git#0a1b"
NPM_1 = {
    "lockfileVersion": 1,
    "dependencies": {
        "web": {"version": "1.1.0", "requires": {"@acme/util": "^2.0.0"}},
        "@acme/util": {"version": "2.0.0", "requires": {"leaf": "^1.0.0"}},
        "leaf": {"version": "1.0.0", "resolved": "https://npm.example/leaf/-/leaf-1.0.0.tgz"},
        "old": {"version": "npm:@acme/util@1.5.0"},
        "lint": {
            "version": "3.0.0",
            "requires": {"leaf": "^2.0.0"},
            "dependencies": {"leaf": {"version": "2.0.0"}},
        },
        "fork": {"version": GIT},
    },
}
NPM_3 = {
    "lockfileVersion": 3,
    "packages": {
        "": MANIFEST,
        "node_modules/web": {"version": "1.1.0", "dependencies": {"@acme/util": "^2.0.0"}},
        "node_modules/@acme/util": {"version": "2.0.0", "optionalDependencies": {"leaf": "^1.0.0"}},
        "node_modules/leaf": {"version": "1.0.0", "resolved": "https://npm.example/download/leaf/1.0.0/0a1b"},
        "node_modules/old": {"name": "@acme/util", "version": "1.5.0"},
        "node_modules/lint": {"version": "3.0.0", "dependencies": {"leaf": "^2.0.0"}},
        "node_modules/lint/node_modules/leaf": {"version": "2.0.0"},
        "node_modules/fork": {"version": "9.0.0", "resolved": GIT},
    },
}
PNPM_5 = """lockfileVersion: 5.4
dependencies: {web: 1.1.0_leaf@1.0.0, old: /@acme/util/1.5.0}
devDependencies: {lint: 3.0.0, fork: example.com/acme/fork/0a1b}
packages:
  /web/1.1.0_leaf@1.0.0: {dependencies: {'@acme/util': 2.0.0}}
  /@acme/util/2.0.0: {dependencies: {leaf: 1.0.0}}
  /@acme/util/1.5.0: {}
  /leaf/1.0.0: {}
  /leaf/2.0.0: {}
  /lint/3.0.0: {dependencies: {leaf: 2.0.0}}
  example.com/acme/fork/0a1b: {name: fork, version: 9.0.0, resolution: {commit: 0a1b}}
"""
PNPM_6 = """lockfileVersion: '6.0'
dependencies: {web: {version: 1.1.0(leaf@1.0.0)}, old: {version: /@acme/util@1.5.0}}
devDependencies: {lint: {version: 3.0.0}, fork: {version: example.com/acme/fork/0a1b}}
packages:
  /web@1.1.0(leaf@1.0.0): {dependencies: {'@acme/util': 2.0.0}}
  /@acme/util@2.0.0: {dependencies: {leaf: 1.0.0}}
  /@acme/util@1.5.0: {}
  /leaf@1.0.0: {}
  /leaf@2.0.0: {}
  /lint@3.0.0: {dependencies: {leaf: 2.0.0}}
  example.com/acme/fork/0a1b: {name: fork, version: 9.0.0, resolution: {commit: 0a1b}}
"""
PNPM_9 = f"""---
packages: {{pnpm@12.0.0: {{}}}}
---
lockfileVersion: '9.0'
importers:
  .:
    dependencies: {{web: {{version: 1.1.0(leaf@1.0.0)}}, old: {{version: '@acme/util@1.5.0'}}}}
    devDependencies: {{lint: {{version: 3.0.0}}, fork: {{version: '{GIT}'}}}}
packages:
  'fork@{GIT}': {{version: 9.0.0, resolution: {{commit: 0a1b}}}}
snapshots:
  web@1.1.0(leaf@1.0.0): {{dependencies: {{'@acme/util': 2.0.0}}}}
  '@acme/util@2.0.0': {{dependencies: {{leaf: 1.0.0}}}}
  '@acme/util@1.5.0': {{}}
  leaf@1.0.0: {{}}
  leaf@2.0.0: {{}}
  lint@3.0.0: {{dependencies: {{leaf: 2.0.0}}}}
  'fork@{GIT}': {{}}
"""
CLASSIC = f"""# yarn lockfile v1

"@acme/util@^2.0.0", "@acme/util@>= 2":
  version "2.0.0"
  dependencies:
    leaf "^1.0.0"

"fork@github:acme/fork":
  version "9.0.0"
  resolved "{GIT}"

leaf@^1.0.0:
  version "1.0.0"

leaf@^2.0.0:
  version "2.0.0"

lint@^3.0.0:
  version "3.0.0"
  dependencies:
    leaf "^2.0.0"

"old@npm:@acme/util@^1.0.0":
  version "1.5.0"

web@^1.0.0:
  version "1.1.0"
  dependencies:
    "@acme/util" "^2.0.0"
"""
BERRY = """__metadata: {version: 8}
"app@workspace:.": {version: 0.0.0-use.local, resolution: "app@workspace:."}
"web@npm:^1.0.0": {version: 1.1.0, resolution: "web@npm:1.1.0", dependencies: {"@acme/util": "npm:^2.0.0"}}
"@acme/util@npm:2, @acme/util@npm:^2.0.0":
  {version: 2.0.0, resolution: "@acme/util@npm:2.0.0", dependencies: {leaf: ^1.0.0}}
"old@npm:@acme/util@^1.0.0": {version: 1.5.0, resolution: "@acme/util@npm:1.5.0"}
"leaf@npm:^1.0.0": {version: 1.0.0, resolution: "leaf@npm:1.0.0"}
"leaf@npm:^2.0.0": {version: 2.0.0, resolution: "leaf@npm:2.0.0"}
"leaf@patch:leaf@npm%3A^2.0.0#builtin": {version: 2.0.0, resolution: "leaf@patch:leaf@npm%3A2.0.0#builtin"}
"lint@npm:^3.0.0": {version: 3.0.0, resolution: "lint@npm:3.0.0", dependencies: {leaf: "npm:^2.0.0"}}
"fork@github:acme/fork": {version: 9.0.0, resolution: "fork@https://example.com/acme/fork.git#commit=0a1b"}
"""
LOCKS = {
    "npm 1": ("package-lock.json", json.dumps(NPM_1)),
    "npm 2": ("npm-shrinkwrap.json", json.dumps(NPM_1 | NPM_3)),
    "npm 3": ("package-lock.json", json.dumps(NPM_3)),
    "pnpm 5": ("pnpm-lock.yaml", PNPM_5),
    "pnpm 6": ("pnpm-lock.yaml", PNPM_6),
    "pnpm 9": ("pnpm-lock.yaml", PNPM_9),
    "classic": ("yarn.lock", CLASSIC),
    "berry": ("yarn.lock", BERRY),
}


def dependencies(root, files):
    reading = manifests.read(lay(root, files), sorted(files))
    assert not reading.problems
    return reading.projects[0].dependencies


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("kind", LOCKS)
def test_every_format_gives_the_same_packages_paths_and_scopes(tmp_path, kind, windows):
    file, text = LOCKS[kind]
    saved = "\ufeff" + text.replace("\n", "\r\n") if windows else text

    found = dependencies(tmp_path, {"package.json": json.dumps(MANIFEST), file: saved})

    assert [
        (each.name, each.current, each.direct, each.scope, each.via, each.unmanaged) for each in found
    ] == [
        ("web", "1.1.0", True, "runtime", (), ""),
        ("@acme/util", "1.5.0", True, "runtime", (), ""),
        ("lint", "3.0.0", True, "development", (), ""),
        ("fork", None, True, "development", (), "git"),
        ("@acme/util", "2.0.0", False, "runtime", ("web",), ""),
        ("leaf", "1.0.0", False, "runtime", ("web", "@acme/util"), ""),
        ("leaf", "2.0.0", False, "development", ("lint",), ""),
    ]


def test_a_member_gets_its_own_copy_and_its_link_is_no_release(tmp_path):
    rows = {
        "node_modules/lib": {"link": True, "resolved": "lib"},
        "node_modules/a": {"version": "1.0.0"},
        "lib": {"version": "5.0.0", "dependencies": {"a": "^2.0.0"}},
        "lib/node_modules/a": {"version": "2.0.0"},
    }
    files = {
        "package.json": '{"workspaces": ["lib"], "devDependencies": {"a": "^1.0.0", "lib": "*"}}',
        "lib/package.json": '{"name": "lib", "version": "5.0.0", "dependencies": {"a": "^2.0.0"}}',
        "package-lock.json": json.dumps({"lockfileVersion": 3, "packages": rows}),
    }
    found = [(each.name, each.current, each.unmanaged) for each in dependencies(tmp_path, files)]
    assert found == [("a", "1.0.0", ""), ("lib", None, "workspace"), ("a", "2.0.0", "")]


def test_a_long_cycle_keeps_both_ends_of_each_path(tmp_path):
    rows = {
        f"node_modules/p{n}": {"version": "1.0.0", "dependencies": {f"p{(n + 1) % 3000}": "1"}}
        for n in range(3000)
    }
    files = {
        "package.json": '{"dependencies": {"p0": "1"}}',
        "package-lock.json": json.dumps({"packages": rows}),
    }
    last = dependencies(tmp_path, files)[-1]
    assert (last.name, last.via[0], last.via[-1], len(last.via)) == ("p2999", "p0", "p2998", 32)
