import json

import pytest

from runs.ecosystems.reading import read_repository
from runs.errors import UserError
from tests.support.repos import lay


def folders(root, *names, exclude=(), files=()):
    lay(root, {**{f"{name}/requirements.txt": "a==1\n" for name in names}, **dict(files)})
    return [project.folder for project in read_repository(root, exclude).projects]


def test_other_peoples_code_is_skipped(tmp_path):
    files = {
        "env/pyvenv.cfg": "",
        ".gitmodules": '[submodule "x"]\r\n\tpath = lib/x\r\n',
        ".gitignore": "/dist/\n",
    }
    skipped = ["env/x", ".tox/x", "node_modules/x", "lib/x", "tests/fixtures/x", "examples", "dist"]
    assert folders(tmp_path, "app", "out", *skipped, files=files) == ["app", "out"]


def test_globs_exclude_and_bring_back(tmp_path):
    files = {"greenbump.toml": '\ufeffexclude = ["./old", "demo-*/", "!examples"]'}
    names = ["app", "old", "app/old", "x/demo-1", "examples/one", "asked/deep"]
    assert folders(tmp_path, *names, exclude=["asked/**"], files=files) == ["app", "app/old", "examples/one"]


@pytest.mark.parametrize("text", ["exclude = [", 'exclude = "old"'])
def test_a_broken_configuration_is_a_problem(tmp_path, text):
    [problem] = read_repository(lay(tmp_path, {"greenbump.toml": text})).problems
    assert problem.file == "greenbump.toml"


def test_links_are_not_followed_out_of_the_folder(tmp_path):
    lay(tmp_path, {"outside/requirements.txt": "secret==1\n", "repo/deps.txt": "a==1\n"})
    (tmp_path / "repo/linked").symlink_to(tmp_path / "outside")
    (tmp_path / "repo/requirements-dev.txt").symlink_to(tmp_path / "outside/requirements.txt")
    (tmp_path / "repo/requirements.txt").symlink_to("deps.txt")
    reading = read_repository(tmp_path / "repo")
    assert [(one.name, one.file) for project in reading.projects for one in project.dependencies] == [
        ("a", "deps.txt")
    ]
    assert [problem.file for problem in reading.problems] == ["requirements-dev.txt"]


def test_a_skipped_member_of_a_workspace_is_not_read_but_is_no_package_of_the_registry(tmp_path):
    needs = dict.fromkeys(["fixtures", "demo", "old", "refused", "linked"], "*")
    top = {"workspaces": ["packages/*", "examples/**", "!examples/refused"], "devDependencies": needs}
    members = ["packages/fixtures", "examples/demo", "packages/old", "examples/refused", "../linked"]
    files = {
        f"{folder}/package.json": json.dumps({"name": folder.split("/")[1], "dependencies": {"a": "1"}})
        for folder in members
    }
    root = lay(tmp_path / "repo", files | {"package.json": json.dumps(top)})
    (root / "packages/linked").symlink_to(tmp_path / "linked")
    [project] = read_repository(root, ["packages/old"]).projects
    assert {one.name: one.unmanaged for one in project.dependencies} == {
        **dict.fromkeys(["fixtures", "demo", "old"], "workspace"),
        **dict.fromkeys(["refused", "linked"], ""),
    }


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(UserError, match="not a folder"):
        read_repository(tmp_path / "gone")
