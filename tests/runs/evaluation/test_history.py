import json

import pytest

from runs.ecosystems.lookup import Lookup
from runs.ecosystems.registries import Registries
from runs.evaluation.history import History, ending_at
from runs.forges.mirror import Mirror
from tests.support.repos import commit, git, make_repo


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", {"requirements.txt": "acme==1.0.0\n", "app.py": "one"})


def cases(repo, folder="."):
    mirror = Mirror(repo / ".git")
    history = History(mirror, repo.parent / "scratch", Lookup(Registries.from_env()), folder)
    return list(history.cases(mirror.resolve("HEAD")))


def test_only_a_commit_that_moves_a_dependency_up_and_changes_code_is_a_case(repo):
    commit(repo, {"requirements.txt": "acme==1.0.1\n"})
    parent = commit(repo, {"app.py": "two"})
    real = commit(repo, {"requirements.txt": "acme==1.1.0\n", "app.py": "three"}, "Move | to é")
    commit(repo, {"requirements.txt": "acme==1.1.0\nother==1\n", "app.py": "four"})
    commit(repo, {"requirements.txt": "acme==1.0.0\nother==1\n", "app.py": "five"})
    commit(repo, {})
    commit(repo, {"requirements.txt": "acme==2.0.0\nother==1\n", "README.md": "Words"})
    [case] = cases(repo)
    assert (case.commit, case.parent, case.subject) == (real, parent, "Move | to é")
    assert (case.title, case.kind) == ("acme 1.0.1 → 1.1.0", "minor")


def test_a_merge_stands_for_a_branch_that_bumps_and_then_repairs(repo):
    git(repo, "switch", "-c", "bump")
    commit(repo, {"requirements.txt": "acme==2.0.0\n"})
    commit(repo, {"app.py": "two"})
    git(repo, "switch", "main")
    git(repo, "merge", "--no-ff", "-m", "Merge", "bump")
    assert [(case.subject, case.kind) for case in cases(repo)] == [("Merge", "major")]


def test_a_single_commit_is_preferred_to_the_merge_that_brought_it(repo):
    git(repo, "switch", "-c", "work")
    commit(repo, {"requirements.txt": "acme==2.0.0\n", "app.py": "two"}, "Upgrade")
    commit(repo, {"feature.py": "new"})
    git(repo, "switch", "main")
    git(repo, "merge", "--no-ff", "-m", "Merge", "work")
    assert [case.subject for case in cases(repo)] == ["Upgrade"]


@pytest.mark.parametrize(
    ("old", "new"), [("<2", ""), (">=1,<2", ">=2,<3"), (">=1", ">=2"), ("==1.5.0", ">=2")]
)
def test_a_range_stands_for_the_newest_release_that_it_admitted_on_the_day(repo, serve_index, old, new):
    days = {"1.0.0": "2020", "1.5.0": "2021", "2.0.0": "2022", "2.1.0": "2099"}
    serve_index(
        {"pypi": {"acme": [{"version": v, "published": f"{day}-01-01T00:00:00Z"} for v, day in days.items()]}}
    )
    commit(repo, {"requirements.txt": f"acme{old}\n"})
    commit(repo, {"requirements.txt": f"acme{new}\n", "app.py": "two"})
    assert [case.title for case in cases(repo)] == ["acme 1.5.0 → 2.0.0"]


def test_a_javascript_case_is_found_in_its_folder_with_the_tools_that_it_added(repo):
    commit(repo, {"web/package.json": json.dumps({"dependencies": {"left": "1.0.0"}})})
    after = {"dependencies": {"left": "2.0.0"}, "devDependencies": {"spy": "3.0.0"}}
    commit(repo, {"web/package.json": json.dumps(after), "web/index.js": "two"})
    [case] = cases(repo, "web")
    assert (case.updates[0].projects, case.tools) == (("web",), ("spy@3.0.0",))
    assert cases(repo, "api") == []


def test_a_cut_mirror_holds_no_later_object_or_tag(repo, tmp_path):
    git(repo, "tag", "-a", "-m", "Old", "v1")
    parent = commit(repo, {"app.py": "two"})
    commit(repo, {"app.py": "the answer"})
    git(repo, "tag", "v2")
    git(repo, "gc", "--quiet")
    cut = ending_at(Mirror(repo / ".git"), [parent], tmp_path / "cut")
    assert git(cut.path, "tag") == "v1"
    held = git(cut.path, "cat-file", "--batch-all-objects", "--batch-check")
    assert git(repo, "rev-parse", "HEAD~:app.py") in held
    assert git(repo, "rev-parse", "HEAD:app.py") not in held
