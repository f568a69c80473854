"""Each real manager, in the real sandbox."""

from datetime import UTC, datetime, timedelta

import pytest

from runs.ecosystems.installing import InstallError, Pins
from runs.ecosystems.javascript.install import installer
from runs.ecosystems.reading import read_repository
from runs.home import home
from tests.support.repos import git, lay, make_repo

CURRENT = ["", "pnpm@10.34.11", "yarn@1.22.22", "yarn@4.13.0"]
OLD = ["npm@6.14.18", "pnpm@8.15.9"]
CUTOFF = datetime.now(UTC) - timedelta(days=3)


def managed_by(manager, **manifest):
    return {"packageManager": manager, **manifest} if manager else manifest


def on_disk(environment):
    found = {}
    for package in environment.packages:
        found.setdefault(package.name, []).append(package.version)
    return found


@pytest.mark.parametrize("manager", CURRENT + OLD)
def test_a_bump_locks_exactly_its_targets_and_their_companions(checkout, manager):
    old = dict.fromkeys(
        ["plain", "plugin", "@types/plain", "bystander", "open-parent", "@acme/core"], "^1.0.0"
    )
    repo = checkout(managed_by(manager, dependencies=old)).lock(**dict.fromkeys([*old, "leaf"], "1.0.0"))
    setup, before = repo.setup(), repo.text("package.json")

    targets = {"plain": "2.0.0", "leaf": "1.0.1", "@acme/core": "1.1.0"}
    pins = installer.bump(repo.space, setup, Pins(), targets, CUTOFF)
    locked = repo.text(setup.project.lockfiles[0])
    environment = installer.install(repo.space, setup, pins)

    moved = {"plain": "2.0.0", "plugin": "2.0.0", "@types/plain": "2.0.3", "@acme/core": "1.1.0"}
    expected = {name: ["1.0.0"] for name in old} | {
        name: [version] for name, version in (targets | moved).items()
    }
    assert on_disk(environment) == expected == {name: list(copies) for name, copies in pins.versions.items()}
    for name, version in moved.items():
        before = before.replace(f'"{name}": "^1.0.0"', f'"{name}": "^{version}"')
    assert repo.text("package.json") == before
    assert repo.text(setup.project.lockfiles[0]) == locked
    assert "greenbump" not in locked
    assert "token" not in locked
    assert pins.notes == (
        "@types/plain moves to 2.0.3 too, because it describes plain.",
        "plugin moves to 2.0.0 too, because plugin 1.0.0 needs plain ^1.0.0.",
    )


@pytest.mark.parametrize("manager", CURRENT)
def test_a_held_transitive_package_moves_by_its_parent_or_else_by_an_override(checkout, manager):
    parents = {"strict-parent": "^1.0.0", "dead-parent": "^1.0.0"}
    repo = checkout(managed_by(manager, dependencies=parents)).lock(strict_parent="1.0.0")
    setup = repo.setup()

    pins = installer.bump(repo.space, setup, Pins(), {"held": "1.0.1", "stuck": "1.0.1"}, None)

    installed = on_disk(installer.install(repo.space, setup, pins))
    assert installed == {
        "strict-parent": ["1.0.2"],
        "held": ["1.0.1"],
        "dead-parent": ["1.0.0"],
        "stuck": ["1.0.1"],
    }
    assert "held" not in repo.text("package.json")
    assert pins.notes[0].startswith("strict-parent moves to 1.0.2 too")
    assert pins.notes[1].startswith("An override in package.json forces stuck 1.0.1 on dead-parent 1.0.0")


@pytest.mark.parametrize("manager", CURRENT)
def test_a_group_spans_members_and_scopes_and_may_hold_a_parent_with_its_child(checkout, manager):
    first = '{"name": "a", "version": "1.0.0", "dependencies": {"strict-parent": "^1.0.0"}}'
    second = '{"name": "b", "version": "1.0.0", "devDependencies": {"plain": "^1.0.0"}}'
    files = {"packages/a/package.json": first, "packages/b/package.json": second}
    if "pnpm" in manager:
        files["pnpm-workspace.yaml"] = "packages: [packages/*]\n"
    top = {"private": True, "workspaces": ["packages/*"], "devDependencies": {"leaf": "^1.0.0"}}
    repo = checkout(managed_by(manager, **top), files)
    setup = repo.lock(strict_parent="1.0.0", plain="1.0.0", leaf="1.0.0").setup()
    targets = {"strict-parent": "1.0.2", "held": "1.0.1", "plain": "1.1.0", "leaf": "1.0.1"}

    pins = installer.bump(repo.space, setup, Pins(), targets, None)

    installed = on_disk(installer.install(repo.space, setup, pins))
    assert (installed, pins.notes) == ({name: [version] for name, version in targets.items()}, ())
    assert repo.json() == managed_by(manager, name="app", **top | {"devDependencies": {"leaf": "^1.0.1"}})
    assert repo.text("packages/a/package.json") == first.replace("^1.0.0", "^1.0.2")
    assert repo.text("packages/b/package.json") == second.replace("^1.0.0", "^1.1.0")


@pytest.mark.parametrize("manager", CURRENT)
def test_a_group_forces_no_child_below_what_its_new_parent_needs(checkout, manager):
    repo = checkout(managed_by(manager, dependencies={"strict-parent": "^1.0.0"})).lock(strict_parent="1.0.0")
    with pytest.raises(InstallError, match=r"held stays at 1\.0\.2"):
        installer.bump(repo.space, repo.setup(), Pins(), {"strict-parent": "1.0.4", "held": "1.0.1"}, None)


@pytest.mark.parametrize("manager", CURRENT + OLD)
def test_a_transitive_bump_leaves_another_major_of_the_package_alone(checkout, manager):
    repo = checkout(managed_by(manager, dependencies={"middle": "^1.0.0", "modern": "1.0.0"}))
    setup, before = repo.setup(), repo.text("package.json")
    pins = installer.resolve(repo.space, setup, {"twin": "2.0.0"})

    pins = installer.bump(repo.space, setup, pins, {"twin": "2.0.1"}, None)

    assert pins.versions["twin"] == ("1.0.2", "2.0.1")
    assert repo.text("package.json") == before


@pytest.mark.parametrize("manager", CURRENT)
def test_a_workspace_is_bumped_installed_and_checked_as_one(checkout, manager):
    member = '{"name": "lib", "version": "1.0.0", "main": "x.js", "dependencies": {"plain": "^1.0.0"}}'
    files = {"packages/lib/package.json": member, ".npmrc": "//npm.example.com/:_authToken=${NPM_TOKEN}\n"}
    if "pnpm" in manager:
        files["pnpm-workspace.yaml"] = (
            "packages: [packages/*]\nonlyBuiltDependencies: [tool]\nallowBuilds: {tool: true}\n"
        )
    top = {"private": True, "workspaces": ["packages/*"], "scripts": {"test": "tool"}}
    needs = {"tool": "1.0.0", "next": "npm:plain@^2.0.0"}
    repo = checkout(managed_by(manager, devDependencies=needs, **top), files).lock()
    setup = repo.setup()

    pins = installer.bump(repo.space, setup, Pins(), {"plain": "1.1.0"}, None)
    environment = installer.install(repo.space, setup, pins)

    assert repo.text("packages/lib/package.json") == member
    packages = {(each.name, each.version): each for each in environment.packages}
    assert packages.keys() == {("plain", "1.1.0"), ("plain", "2.1.0"), ("tool", "1.0.0")}
    assert "next" in packages["plain", "2.1.0"].modules
    tool = packages["tool", "1.0.0"]
    assert (tool.programs, tool.install_script, (tool.root / "built.txt").exists()) == (("tool",), True, True)
    program = manager.partition("@")[0] or "npm"
    assert "tool ran" in repo.space.check([program, "run", "test"], ".", environment.tools).output

    lay(repo.space.tree, {"packages/lib/package.json": member.replace("^1.0.0", "^1.2.0")})
    with pytest.raises(InstallError):
        installer.install(repo.space, setup, pins)


@pytest.mark.parametrize("manager", CURRENT)
def test_the_cooldown_reaches_new_transitive_packages_or_is_reported(checkout, manager):
    repo = checkout(managed_by(manager, dependencies={"grower": "1.0.0"})).lock()
    young = ("Still within the cooldown: sprout 1.1.0.",)

    pins = installer.bump(repo.space, repo.setup(), Pins(), {"grower": "1.1.0"}, CUTOFF)
    expected = (("1.1.0",), young) if manager.startswith("yarn@1") else (("1.0.0",), ())
    assert (pins.versions["sprout"], pins.notes) == expected

    pins = installer.bump(repo.space, repo.setup(), Pins(), {"grower": "1.2.0"}, CUTOFF)
    assert pins.versions["sprout"] == ("1.1.0",)
    assert young in (pins.notes, expected[1])


@pytest.mark.parametrize("manager", ["", "npm@6.14.18"])
def test_a_transitive_target_gets_what_it_newly_needs_and_loses_what_it_no_longer_does(checkout, manager):
    repo = checkout(managed_by(manager, dependencies={"gardener": "1.0.0", "sprout": "1.0.0"}))
    setup = repo.setup()
    old = installer.resolve(repo.space, setup, {"grower": "1.0.0"})
    new = installer.bump(repo.space, setup, old, {"grower": "1.2.0"}, None)

    assert old.versions["sprout"] == ("1.0.0",)
    assert sorted(on_disk(installer.install(repo.space, setup, new))["sprout"]) == ["1.0.0", "1.1.0"]


def test_yarn_1_installs_a_project_that_needs_a_skipped_member(checkout):
    top = managed_by("yarn@1.22.22", private=True, workspaces=["examples/*"], dependencies={"demo": "*"})
    repo = checkout(top, {"examples/demo/package.json": '{"name": "demo", "version": "1.0.0"}'}).lock()
    [project] = read_repository(repo.space.tree).projects
    installer.install(repo.space, installer.setup(repo.space, project, repo.plan), Pins())
    assert (repo.space.tree / "node_modules/demo").is_symlink()


def test_a_catalog_entry_moves_alone(checkout):
    settings = "packages: [old]\ncatalog:\n  plain: ^2.0.0\ncatalogs:\n  old:\n    plain: ^1.0.0 # Kept\n"
    files = {
        "pnpm-workspace.yaml": settings,
        "old/package.json": '{"dependencies": {"plain": "catalog:old"}}',
    }
    repo = checkout(managed_by("pnpm@10.34.11", dependencies={"plain": "catalog:"}), files).lock()
    setup = repo.setup()

    pins = installer.bump(repo.space, setup, Pins(), {"plain": "1.1.0"}, None)

    assert repo.text("pnpm-workspace.yaml") == settings.replace("^1.0.0", "^1.1.0")
    assert sorted(on_disk(installer.install(repo.space, setup, pins))["plain"]) == ["1.1.0", "2.1.0"]


@pytest.mark.parametrize("manager", CURRENT)
def test_the_command_upgrades_a_scoped_private_package_and_shows_no_token(
    checkout, site, registry, private_registry, world, monkeypatch, manager
):
    manifest = managed_by(manager, dependencies={"@acme/core": "^1.0.0"}, scripts={"test": "node --test"})
    repo = checkout(manifest).lock(**{"@acme/core": "1.0.0"})
    changing = {"package.json", *repo.project.lockfiles}
    test = 'require("node:test")("double", () => require("node:assert")(require("@acme/core").double(1)));\n'
    files = {name: repo.text(name) for name in changing} | {"test/core.test.js": test}
    world.repo = make_repo(world.folder / "repo", files)
    token = site.registries.listed[-1].token
    listed = f'[[registry]]\nurl = "{private_registry.url}/npm/"\ntoken = "{token}"\nprivate = ["@acme/*"]\n'
    lay(home(), {"registries.toml": listed})
    (home() / "tools").symlink_to(site.tools)
    monkeypatch.setenv("npm_config_registry", f"{registry.url}/npm/")
    result = world.upgrade("--to", "1.1.0", package="@acme/core")

    assert result.verdict == "verified", result.reasons
    assert set(git(world.repo, "diff", "--name-only", "main", result.branch).split()) == changing
    assert token not in result.out + result.err + git(world.repo, "log", "--patch", f"main..{result.branch}")
