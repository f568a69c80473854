import json
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runs.ecosystems.javascript import manifests, versions
from runs.ecosystems.values import Release
from tests.support.repos import lay


def read(root, files):
    lay(root, {name: json.dumps(it, indent=2) if isinstance(it, dict) else it for name, it in files.items()})
    return manifests.read(root, sorted(files))


def edit(root, files, targets):
    [project] = read(root, files).projects
    wanted = {each: Release(targets[each.name]) for each in project.dependencies if each.name in targets}
    return manifests.edit(root, project, wanted)


@pytest.mark.parametrize(
    ("value", "name", "spec", "current", "unmanaged"),
    [
        ("1.2.3", "dep", "1.2.3", "1.2.3", ""),
        ("=v1.2.3", "dep", "=v1.2.3", "1.2.3", ""),
        ("^1.2.3", "dep", "^1.2.3", None, ""),
        ("next", "dep", "next", None, ""),
        ("npm:@acme/cli@3.0.1", "@acme/cli", "3.0.1", "3.0.1", ""),
        ("npm:other", "other", "", None, ""),
        ("npm:^1.2.3", "dep", "^1.2.3", None, ""),
        ("npm:1.2.3", "dep", "1.2.3", "1.2.3", ""),
        *((value, "dep", value, None, "git") for value in ["a/b#v1", "github:a/b", "git+ssh://git@h/a.git"]),
        *((value, "dep", value, None, "path") for value in ["file:../a", "link:a", "./a/b", "vendor/a.tgz"]),
        ("https://example.com/a.tgz", "dep", "https://example.com/a.tgz", None, "url"),
        ("workspace:*", "dep", "workspace:*", None, "workspace"),
    ],
)
def test_what_a_value_stands_for(tmp_path, value, name, spec, current, unmanaged):
    [project] = read(tmp_path, {"package.json": {"dependencies": {"//": "A comment", "dep": value}}}).projects
    [found] = project.dependencies
    assert (found.name, found.spec, found.current, found.unmanaged) == (name, spec, current, unmanaged)
    assert found.line == 4


def test_overrides_are_found_behind_every_kind_of_selector(tmp_path):
    manifest = {
        "overrides": {"a": {".": "1.0.0", "@s/b@1": "1.0.0"}, "c": "$c"},
        "resolutions": {"**/d": "1.0.0", "x/**/@s/e": "1.0.0", "x@npm:1.0.0/f@npm:^1": "1.0.0"},
        "pnpm": {"overrides": {"x@1>g": "1.0.0", "h@>=1 <2": "1.0.0", "x@>1>@s/i@>2": "1.0.0", "j": "-"}},
    }
    [project] = read(tmp_path, {"package.json": manifest}).projects
    assert [each.name for each in project.dependencies] == ["a", "@s/b", "d", "@s/e", "f", "g", "h", "@s/i"]


def test_workspace_members_join_their_top_and_other_folders_stand_alone(tmp_path):
    needs = {"dependencies": {"@acme/b": "^1.0.0", "c": "^2.0.0"}, "engines": {"node": ">=20"}}
    reading = read(
        tmp_path,
        {
            "package.json": {
                "workspaces": {"packages": ["./{apps,libs}/**", "!**/test/**"]},
                "engines": {"node": "18"},
            },
            "apps/a/package.json": needs,
            "libs/deep/b/package.json": {"name": "@acme/b", "version": "1.1.0", "dependencies": {"d": "1"}},
            "libs/c/package.json": {"name": "c", "version": "3.0.0"},
            "libs/c/test/x/package.json": {"dependencies": {"c": "file:../.."}},
            "libs/c/node_modules/y/package.json": needs,
            "tools/esm/package.json": {"type": "module"},
        },
    )
    top, fixture = reading.projects
    found = [(each.name, each.unmanaged, each.runtime) for each in top.dependencies]
    assert found == [("@acme/b", "workspace", "20.0.0"), ("c", "", "20.0.0"), ("d", "", "18.0.0")]
    assert (fixture.folder, fixture.uses) == ("libs/c/test/x", (".",))


def test_packages_that_lerna_links_are_not_looked_up(tmp_path):
    files = {
        "lerna.json": {"version": "1.0.0"},
        "packages/a/package.json": {"dependencies": {"b": "^1.0.0"}},
        "packages/b/package.json": {"name": "b", "version": "1.0.0", "scripts": {}},
    }
    first, _ = read(tmp_path, files).projects
    assert (first.dependencies[0].unmanaged, first.uses) == ("workspace", ("packages/b",))


@pytest.mark.parametrize(
    ("declared", "files", "manager", "lockfiles"),
    [
        ("", {}, "npm", ()),
        ("yarn@4.1.0+sha512.0a", {}, "yarn-berry", ()),
        ("", {"package-lock.json": "{}", "npm-shrinkwrap.json": "{}"}, "npm", ("npm-shrinkwrap.json",)),
        ("npm@10.0.0", {"package-lock.json": "{}", "yarn.lock": ""}, "npm", ("package-lock.json",)),
        ("", {"yarn.lock": "# yarn lockfile v1\n"}, "yarn", ("yarn.lock",)),
        ("", {"bun.lockb": b"\xff"}, "bun", ("bun.lockb",)),
    ],
)
def test_the_manager_is_told_from_the_manifest_and_the_lockfiles(
    tmp_path, declared, files, manager, lockfiles
):
    reading = read(tmp_path, {"package.json": {"packageManager": declared, "scripts": {}}, **files})
    assert [(each.manager, each.lockfiles) for each in reading.projects] == [(manager, lockfiles)]
    assert not reading.problems


@pytest.mark.parametrize(
    "settings",
    [
        {
            ".npmrc": "\ufeffregistry = https://me:pw@a.example/\r\n;registry=no\r\n"
            "@acme:registry=https://${HOME}/\r\n"
        },
        {".yarnrc": 'registry "https://a.example/"\n"@acme:registry" "https://${HOME}/"\n'},
        {
            ".yarnrc.yml": 'npmRegistryServer: "${HOME:-https://a.example/}"\n'
            'npmScopes:\n  acme:\n    npmRegistryServer: "https://${HOME}/"\n'
        },
    ],
)
def test_registries_come_without_credentials_or_the_hosts_variables(tmp_path, settings):
    [project] = read(
        tmp_path, {"package.json": {"dependencies": {"a": "1", "@acme/b": "1"}}, **settings}
    ).projects
    assert [each.registries for each in project.dependencies] == [
        ("https://a.example/",),
        ("https://${HOME}/",),
    ]


@pytest.mark.parametrize(
    ("file", "text", "line", "words"),
    [
        ("web/package.json", '{\n"a": 1,\n}', 3, "not valid JSON"),
        ("web/package.json", "[]", 1, "JSON object"),
        ("web/package.json", '{"a":\n' + "[" * 300 + "]" * 300 + "}", 2, "nested"),
        ("package-lock.json", "[" * 100_000, 1, "nested"),
        ("package-lock.json", '{"dependencies": {"a": ' * 150 + "{}" + "}}" * 150, 1, "nested"),
        ("pnpm-lock.yaml", "a: 1\nb: [\n" + "[" * 100_000, 3, "nest"),
        ("pnpm-workspace.yaml", "catalog:\n  a: 1\n b: 2\n", 3, "not valid YAML"),
        ("yarn.lock", 'a@1:\n  version "1.0.0"\n<<<<<<< HEAD\n', 3, "Yarn lockfile"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_reported_while_the_others_are_read(tmp_path, file, text, line, words):
    reading = read(tmp_path, {"package.json": {"dependencies": {"a": "1.0.0"}}, file: text})
    [problem] = reading.problems
    assert (problem.file, problem.line) == (file, line)
    assert words in problem.message
    assert reading.projects[0].dependencies[0].current == "1.0.0"


def test_an_override_moves_with_its_dependency_and_a_peer_range_only_widens(tmp_path):
    manifest = {
        "main": "index.js",
        "dependencies": {"a": "^1.0.0", "b": "^1.0.0"},
        "devDependencies": {"c": "^1.0.0", "d": "^1.0.0"},
        "peerDependencies": {"c": "^1.0.0", "d": "^1.0.0"},
        "overrides": {"a": "^1.0.0", "b": "^1.0.0", "c": "$c"},
    }
    edited = edit(
        tmp_path, {"package.json": manifest}, {"a": "1.5.0", "b": "2.0.0", "c": "1.5.0", "d": "2.1.0"}
    )
    assert json.loads(edited["package.json"]) == {
        "main": "index.js",
        "dependencies": {"a": "^1.0.0", "b": "^2.0.0"},
        "devDependencies": {"c": "^1.5.0", "d": "^2.1.0"},
        "peerDependencies": {"c": "^1.0.0", "d": "^1.0.0 || ^2.0.0"},
        "overrides": {"a": "^1.0.0", "b": "^2.0.0", "c": "$c"},
    }


@pytest.mark.parametrize(
    ("targets", "written"),
    [
        ({"a": "2.0.0", "b": "2.0.0"}, "a: &v ^2.0.0\n  b: *v"),
        ({"a": "2.0.0", "b": "3.0.0"}, 'a: &v ^2.0.0\n  b: "^3.0.0"'),
        ({"a": "2.0.0"}, 'a: &v ^2.0.0\n  b: "^1.0.0"'),
        ({"b": "2.0.0"}, 'a: &v ^1.0.0\n  b: "^2.0.0"'),
    ],
)
def test_entries_share_an_anchor_only_while_their_ranges_agree(tmp_path, targets, written):
    files = {"package.json": {}, "pnpm-workspace.yaml": "catalog:\n  a: &v ^1.0.0\n  b: *v\n"}
    assert edit(tmp_path, files, targets) == {"pnpm-workspace.yaml": f"catalog:\n  {written}\n".encode()}


def test_a_dependency_that_is_overridden_with_a_fork_is_unmanaged(tmp_path):
    manifest = {
        "dependencies": {"a": "^1.0.0", "b": "^1.0.0"},
        "pnpm": {"overrides": {"a": "github:me/a", "b": "catalog:"}},
    }
    [project] = read(tmp_path, {"package.json": manifest}).projects
    assert [each.unmanaged for each in project.dependencies] == ["git", "", "git"]


def test_a_manifest_in_utf_16_stays_so(tmp_path):
    text = '{"dependencies": {"a": "%s"}}\r\n'
    edited = edit(tmp_path, {"package.json": (text % "1.0.0").encode("utf-16")}, {"a": "2.0.0"})
    assert edited == {"package.json": (text % "2.0.0").encode("utf-16")}


@pytest.mark.parametrize(
    ("engines", "version_file", "works"),
    [
        ({}, "v18\r\n", True),
        ({}, "lts/gallium", False),
        ({}, "18.2.0", False),
        ({"node": ">=16"}, "20", False),
    ],
)
def test_the_lowest_node_comes_from_engines_or_else_a_version_file(tmp_path, engines, version_file, works):
    files = {"web/package.json": {"engines": engines, "dependencies": {"a": "*"}}, ".nvmrc": version_file}
    [found] = read(tmp_path, files).projects[0].dependencies
    assert versions.supports(">=18.18", found.runtime) == works


def test_only_the_catalog_that_was_meant_changes(tmp_path):
    settings = (
        "\ufeff# é 🙂\r\ncatalog:\r\n  a: 2.0.0\r\ncatalogs:\r\n  old:\r\n    a: &old '^1.10' # kept\r\n"
    )
    manifest = {"dependencies": {"a": "catalog:old"}}
    [project] = read(tmp_path, {"package.json": manifest, "pnpm-workspace.yaml": settings}).projects
    _, old = project.dependencies
    edited = manifests.edit(tmp_path, project, {old: Release("1.20.3")})
    assert edited == {"pnpm-workspace.yaml": settings.replace("1.10", "1.20").encode()}


@given(
    prefix=st.sampled_from(["", "=", "^", "~", ">=", "npm:@acme/real@", "npm:real@^"]),
    target=st.tuples(st.integers(2, 30), st.integers(0, 30), st.integers(0, 30)).map(
        lambda n: "{}.{}.{}".format(*n)
    ),
    section=st.sampled_from(["dependencies", "devDependencies", "optionalDependencies", "overrides"]),
    noise=st.text(st.characters(codec="utf-8")),
    indent=st.sampled_from([None, 2, "\t"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_an_edit_reads_back_as_its_target_and_changes_no_other_byte(
    prefix, target, section, noise, indent, newline, encoding
):
    def saved(version):
        decoy = {section: {"dep": "1.2.3"}, "list": [noise, {"dep": "1.2.3"}]}
        manifest = {
            "description": noise,
            "config": decoy,
            section: {"other": "1.2.3", "dep": prefix + version},
        }
        return json.dumps(manifest, indent=indent, ensure_ascii=False).replace("\n", newline).encode(encoding)

    name = re.sub(r"npm:(.*)@.*|.*", r"\1", prefix, count=1) or "dep"
    with tempfile.TemporaryDirectory() as folder:
        edited = edit(Path(folder), {"package.json": saved("1.2.3")}, {name: target})
        assert edited == {"package.json": saved(target)}
        assert versions.lowest(read(Path(folder), edited).projects[0].dependencies[1].spec) == target
