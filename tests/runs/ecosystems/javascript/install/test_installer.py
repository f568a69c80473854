"""What is the same for every manager, shown with the npm that comes with Node."""

import itertools
import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from runs.checks.values import Plan
from runs.ecosystems import configuration
from runs.ecosystems.installing import InstallError, Outage, Pins
from runs.ecosystems.javascript.install import installed, installer
from runs.ecosystems.registries import Registries, Registry
from runs.errors import UserError
from runs.files import write_bytes
from tests.support.repos import lay

COMMITTED = datetime(2025, 1, 1, tzinfo=UTC)


def test_a_project_without_a_lockfile_is_resolved_once_outside_its_tree(checkout):
    repo = checkout(
        {"dependencies": {"plain": "^1.0.0", "dated": "^1.0.0"}}, {".npmrc": "package-lock=false"}
    )
    setup = installer.alternative(repo.space, repo.setup(), "1 test failed", COMMITTED)

    pins = installer.resolve(repo.space, setup, {"plain": "1.0.0", "dated": ""})
    bumped = installer.bump(repo.space, setup, pins, {"plain": "2.1.0"}, None)
    environment = installer.install(repo.space, setup, bumped)

    assert pins.versions == {"plain": ("1.0.0",), "dated": ("1.0.0",)}
    assert {each.name: each.version for each in environment.packages} == {"plain": "2.1.0", "dated": "1.0.0"}
    assert not (repo.space.tree / "package-lock.json").exists()


def test_peer_ranges_that_cannot_be_looked_up_are_an_outage(checkout, registry, monkeypatch):
    repo = checkout({"dependencies": {"plain": "1.0.0", "plugin": "1.0.0"}}).lock()
    down = itertools.repeat(lambda handler: handler.reply(503, {}))
    monkeypatch.setitem(registry.faults, "/npm/plain", down)
    with pytest.raises(Outage, match=r"require could not be looked up.*503"):
        installer.bump(repo.space, repo.setup(), Pins(), {"plain": "2.0.0"}, None)


@pytest.mark.parametrize(("manager", "file"), [("", "package-lock.json"), ("yarn@1.22.22", "yarn.lock")])
def test_a_lockfile_keeps_its_addresses_and_spelling_behind_a_mirror(checkout, registry, manager, file):
    repo = checkout({"packageManager": manager, "dependencies": {"grower": "1.0.0", "plain": "1.0.0"}}).lock()
    public = configuration.public("javascript")
    saved = "\ufeff" + repo.text(file).replace(f"{registry.url}/npm/", public).replace("\n", "\r\n")
    saved = saved if manager else saved.replace("  ", "\t").replace('"app"', '"other"', 1)
    write_bytes(repo.space.tree, file, saved.encode())

    installer.install(repo.space, repo.setup(), Pins())
    assert repo.text(file) == saved

    installer.bump(repo.space, repo.setup(), Pins(), {"grower": "1.1.0"}, None)
    lost = set(saved.split("\n")) - set(repo.text(file).split("\n"))
    assert all("1.0.0" in line or "integrity" in line for line in lost)
    assert f"{public}plain/-/plain-1.0.0.tgz" in repo.text(file)
    assert f"{public}sprout/-/sprout-1.1.0.tgz" in repo.text(file)
    assert registry.url not in repo.text(file)


def test_a_peer_range_that_nothing_can_meet_names_its_package(checkout):
    repo = checkout({"dependencies": {"plain": "^1.0.0", "abandoned": "1.0.0"}}).lock()
    before = repo.text("package.json")

    with pytest.raises(InstallError, match=r"abandoned 1.0.0 needs plain \^1.0.0") as refusal:
        installer.bump(repo.space, repo.setup(), Pins(), {"plain": "2.0.0"}, None)

    assert refusal.value.conflicts == ("abandoned",)
    assert repo.text("package.json") == before


def test_a_target_brings_the_peer_that_it_needs(checkout):
    repo = checkout({"dependencies": {"plain": "1.0.0", "plugin": "1.0.0"}}).lock()
    pins = installer.bump(repo.space, repo.setup(), Pins(), {"plugin": "2.1.0"}, None)
    assert pins.versions == {"plain": ("2.0.0",), "plugin": ("2.1.0",)}


def test_a_requirement_is_added_or_moved(checkout):
    repo = checkout({"dependencies": {"plain": "~1.0.0"}}).lock()
    for requirement in ("bystander", "plain@<2.1"):
        pins = installer.add(repo.space, repo.setup(), Pins(), requirement)

    assert pins.versions == {"bystander": ("1.1.0",), "plain": ("2.0.0",)}
    assert list(repo.json()["dependencies"].items()) == [("bystander", "^1.1.0"), ("plain", "~2.0.0")]
    for requirement in ("a@git+https://example.com/a", "--global", "../a"):
        with pytest.raises(InstallError, match="not a plain requirement"):
            installer.add(repo.space, repo.setup(), pins, requirement)


@pytest.mark.parametrize("manager", ["", "pnpm@10.34.11", "yarn@1.22.22", "yarn@4.13.0"])
def test_a_registry_that_refuses_us_is_an_outage(checkout, registry, monkeypatch, manager):
    monkeypatch.setitem(
        registry.faults, "/npm/down", itertools.repeat(lambda handler: handler.reply(401, {}))
    )
    repo = checkout({"packageManager": manager, "dependencies": {"down": "1.0.0"}})
    with pytest.raises(Outage):
        repo.lock()


def test_a_failed_bump_leaves_the_files_as_they_were(checkout):
    repo = checkout({"dependencies": {"plain": "1.0.0"}}).lock()
    before = repo.text("package.json"), repo.text("package-lock.json")

    with pytest.raises(InstallError, match=r"No matching version found for plain@9\.0\.0") as refusal:
        installer.bump(repo.space, repo.setup(), Pins(), {"plain": "9.0.0"}, None)

    assert not isinstance(refusal.value, Outage)
    assert (repo.text("package.json"), repo.text("package-lock.json")) == before


def test_a_private_name_is_never_asked_of_the_default_registry(checkout, site, registry):
    private = Registry("http://127.0.0.1:9/", "javascript", private=("secret-*",))
    guarded = replace(site, registries=Registries([*site.registries.listed, private]))

    with pytest.raises(InstallError, match="secret-sauce is private"):
        checkout({"dependencies": {"secret-sauce": "1.0.0"}}, site=guarded).lock()

    assert not [path for path, _ in registry.requests if "secret" in path]


@pytest.mark.parametrize(
    ("needs", "reason"),
    [
        ({"unbuildable": "1.0.0"}, "scripts are skipped"),
        ({"abandoned": "1.0.0", "plain": "2.0.0"}, "not enforced"),
    ],
)
def test_a_failed_install_leads_to_a_setup_that_works(checkout, needs, reason):
    repo = checkout({"dependencies": needs})
    setup = repo.setup()
    for _ in range(4):
        try:
            environment = installer.install(repo.space, setup, installer.resolve(repo.space, setup, {}))
            break
        except InstallError as error:
            setup = installer.alternative(repo.space, setup, f"{error}\n{error.output}", COMMITTED)

    assert {each.name for each in environment.packages} == needs.keys()
    assert reason in setup.reasons[-1]


@pytest.mark.parametrize(
    ("manifest", "files", "words"),
    [
        ({}, {".nvmrc": "lts/Argon\r\n"}, ".nvmrc asks for 4, which could not be had"),
        ({}, {".tool-versions": "python 3.12\nnodejs 6.1.0"}, ".tool-versions asks for 6.1.0"),
        ({"volta": {"node": "5.0.0"}}, {".nvmrc": "4"}, "volta setting asks for 5.0.0"),
        ({"engines": {"node": ">=4"}}, {".nvmrc": "lts/*"}, 'suits the engines range ">=4"'),
        ({"engines": {"node": "^4 || ^6"}}, {}, "package.json asks for 6"),
    ],
)
def test_the_choice_of_node_is_explained(checkout, manifest, files, words):
    assert words in checkout({"scripts": {}, **manifest}, files).setup().reasons[0]


def test_a_runtime_that_a_person_set_is_never_replaced(checkout):
    with pytest.raises(UserError, match="ask for Node 4, which is not at hand"):
        checkout({"scripts": {}}, plan=Plan(runtime="node4")).setup()


@pytest.mark.parametrize(
    ("manifest", "files", "version"),
    [
        ({}, {"package-lock.json": '{"lockfileVersion": 1}'}, "6.14.18"),
        ({}, {"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "8.15.9"),
        ({"engines": {"pnpm": ">=7"}}, {"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "8.15.9"),
        (
            {},
            {"pnpm-lock.yaml": "lockfileVersion: '9.0'", "pnpm-workspace.yaml": "overrides: {}"},
            "10.34.11",
        ),
        ({"packageManager": "pnpm@10.0.0"}, {}, "10.34.11"),
        ({}, {"yarn.lock": "__metadata:\n  version: 8"}, "4.13.0"),
        ({}, {".yarnrc.yml": "yarnPath: .yarn/yarn-3.2.1.cjs", ".yarn/yarn-3.2.1.cjs": ""}, "3.2.1"),
    ],
)
def test_the_manager_is_the_one_that_the_project_needs(checkout, manifest, files, version):
    assert checkout({"scripts": {}, **manifest}, files).setup().release.version == version


def test_links_out_of_the_tree_are_not_followed(checkout, tmp_path):
    manifest = json.dumps({"name": "a", "version": "1.0.0"})
    repo = checkout({"scripts": {}}, {"node_modules/a/package.json": manifest})
    lay(tmp_path, {"package.json": manifest, "b/package.json": manifest})
    for name in ("c", "@d", ".pnpm", "a/node_modules"):
        (repo.space.tree / "node_modules" / name).symlink_to(tmp_path)

    assert [each.modules for each in installed.packages(repo.space.tree, repo.project)] == [("a",)]
