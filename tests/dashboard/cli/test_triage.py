import json
import subprocess
from datetime import UTC, datetime

import pytest

from runs.models import Run
from runs.pipeline import repositories
from tests.support import acme, parts
from tests.support.downloads import wheelhouse
from tests.support.parts import fates, release, releases
from tests.support.repos import commit, git

ACCEPTED = ("safe_patch", "accepted", "verified")
CULPRIT = ("safe_patch", "escalated", "failed")
MINOR = [acme.RELEASES[0], acme.RELEASES[1] | {"version": "1.1.0"}]


def test_each_class_gets_its_decision_and_no_model_is_called(world):
    pypi = {
        "aa": releases("aa", "1.0.1"),
        "bb": releases("bb", "1.0.1", "2.0.0", broken=["2.0.0"]),
        "cc": releases("cc", "1.1.0"),
        "dd": [release("dd", "1.0.0"), release("dd", "1.0.1", published=datetime.now(UTC).isoformat())],
        "ee": releases("ee", "1.0.1", "1.0.2", "1.5.0"),
    }
    groups = parts.start(world, pypi, osv=[acme.advisory("TEST-1", "ee", "1.0.2")]).model().triage()
    assert fates(groups) == {
        "ee==1.0.2": ("security", "escalated", "verified"),
        "aa==1.0.1 bb==1.0.1": ACCEPTED,
        "cc==1.1.0": ("minor_feature", "accepted", "verified"),
        "bb==2.0.0": ("major_migration", "escalated", "failed"),
        "dd==1.0.1": ("blocked", "deferred", None),
    }
    assert next(iter(groups)) == "ee==1.0.2" and "cooldown" in groups["dd==1.0.1"]["wake"]
    subjects = git(world.repo, "log", "--format=%s", f"main..{groups['aa==1.0.1 bb==1.0.1']['branch']}")
    assert (subjects.splitlines(), world.requests) == (["Upgrade bb to 1.0.1", "Upgrade aa to 1.0.1"], [])


def test_a_fix_for_a_development_tool_is_decided_as_its_kind(world):
    files = {"requirements.txt": "", "requirements-dev.txt": "pytest\naa==1.0.0\n"}
    parts.start(world, {"aa": releases("aa", "1.0.1")}, files, osv=[acme.advisory("TEST-1", "aa", "1.0.1")])
    assert fates(world.triage()) == {"aa==1.0.1": ("security", "accepted", "verified")}


def test_culprits_are_split_out_and_the_rest_is_verified(world):
    pypi = {
        name: releases(name, "1.0.1", broken=["1.0.1"] * (name in "bb dd"))
        for name in ("aa", "bb", "cc", "dd")
    }
    groups = parts.start(world, pypi).triage()
    assert fates(groups) == {"aa==1.0.1 cc==1.0.1": ACCEPTED, "bb==1.0.1": CULPRIT, "dd==1.0.1": CULPRIT}
    pins = git(world.repo, "show", f"{groups['aa==1.0.1 cc==1.0.1']['branch']}:requirements.txt")
    assert pins.split() == ["aa==1.0.1", "bb==1.0.0", "cc==1.0.1", "dd==1.0.0"]


@pytest.mark.parametrize("calls", ["aa.double(1), bb.double(1), cc.double(1)", "cc.double(1)"])
def test_two_that_fail_only_together_are_not_both_accepted(world, calls):
    pypi = {name: releases(name, "1.0.1") for name in ("aa", "bb", "cc")}
    test = f"from importlib.metadata import version\nimport aa, bb, cc\n\n\ndef test_pair():\n    {calls}\n"
    test += "    assert '1.0.0' in (version('aa'), version('cc'))\n"
    groups = parts.start(world, pypi, {"tests/test_pair.py": test}).triage()
    assert fates(groups) == {
        "aa==1.0.1 bb==1.0.1": ACCEPTED,
        "cc==1.0.1": ("safe_patch", "escalated", "verified"),
    }
    assert "fails together with aa" in groups["cc==1.0.1"]["reasons"][0]


def test_what_never_ran_or_changed_its_terms_does_not_cloud_the_rest(world):
    pypi = {name: releases(name, "1.0.1") for name in ("aa", "bb")}
    pypi["cc"] = [release("cc", "1.0.0"), release("cc", "1.0.1", license="BUSL-1.1")]
    assert fates(parts.start(world, pypi, untested=["bb"]).triage()) == {
        "aa==1.0.1": ACCEPTED,
        "bb==1.0.1": ("safe_patch", "accepted", "unverified"),
        "cc==1.0.1": ("safe_patch", "escalated", "verified"),
    }


def test_packages_that_need_each_other_share_a_commit(world):
    pypi = {
        "aa": [release("aa", version, requires=[f"bb=={version}"]) for version in ("1.0.0", "2.0.0")],
        "bb": releases("bb", "2.0.0"),
    }
    (group,) = parts.start(world, pypi).triage().values()
    assert (group["verdict"], git(world.repo, "rev-list", "--count", f"main..{group['branch']}")) == (
        "verified",
        "1",
    )


def test_a_cap_defers_the_update_and_names_who_holds_it(world):
    pypi = {"aa": [release("aa", "1.0.0", requires=["bb<2"])], "bb": releases("bb", "2.0.0")}
    group = parts.start(world, pypi).triage()["bb==2.0.0"]
    assert (group["class"], group["decision"], group["wake"]) == ("blocked", "deferred", "When aa allows it.")
    assert "No release of it does yet" in group["reasons"][0]


def test_a_cap_that_an_undeclared_packages_next_release_lifts_says_so(world):
    pypi = {
        "top": [release("top", "1.0.0", requires=["aa<2"])],
        "aa": [release("aa", "1.0.0", requires=["bb<2"]), release("aa", "2.0.0", requires=["bb"])],
        "bb": releases("bb", "2.0.0"),
    }
    pins = {"requirements.txt": "top==1.0.0\nbb==1.0.0\n"}
    reason = parts.start(world, pypi, pins).triage()["bb==2.0.0"]["reasons"][0]
    assert "Upgrading aa to 2.0.0 would not be enough" in reason


@pytest.mark.parametrize(
    ("needed", "policy", "words"),
    [("2.0.0", "", "a major update from 1.0.0"), ("1.1.0", 'pin = {aa = "<1.1"}', "`pin` in greenbump.toml")],
)
def test_a_patch_that_drags_a_major_or_a_pinned_package_along_is_escalated(world, needed, policy, words):
    pypi = {
        "aa": [release("aa", "1.0.0", requires=["bb==1.0.0"]), release("aa", needed, requires=["bb"])],
        "bb": releases("bb", "1.0.1"),
        "cc": releases("cc", "1.0.1"),
    }
    groups = parts.start(world, pypi, {"greenbump.toml": policy}).triage()
    assert (groups["bb==1.0.1"]["decision"], fates(groups)["cc==1.0.1"]) == ("escalated", ACCEPTED)
    assert words in groups["bb==1.0.1"]["reasons"][0]


def test_a_patch_that_drags_a_rejected_release_along_is_escalated(world):
    pypi = {
        "aa": [release("aa", "1.0.0", requires=["bb==1.0.0"]), release("aa", "1.1.0", requires=["bb"])],
        "bb": releases("bb", "1.0.1"),
    }
    repository = repositories.local_repository(parts.start(world, pypi).repo)
    repository.holds.create(ecosystem="python", name="aa", version="1.1.0", kind="rejected")
    (group,) = world.triage().values()
    assert group["decision"] == "escalated" and "a person refused it" in group["reasons"][0]


def test_a_culprit_whose_failure_is_a_test_that_was_skipped_before_is_split_out(world):
    test = "import pytest\nfrom importlib.metadata import version\n\n\ndef test_old():\n    assert 0\n\n\n"
    test += "@pytest.mark.skipif(version('bb') == '1.0.0', reason='')\ndef test_new():\n    assert 0\n"
    parts.start(world, {name: releases(name, "1.0.1") for name in ("aa", "bb")}, {"tests/test_new.py": test})
    assert fates(world.triage()) == {"aa==1.0.1": ACCEPTED, "bb==1.0.1": CULPRIT}


def test_a_release_that_the_runtime_is_too_old_for_is_deferred(world):
    pypi = {"aa": [release("aa", "1.0.0"), release("aa", "1.1.0", requires_python=">=3.99")]}
    (group,) = parts.start(world, pypi, {".python-version": None}).triage().values()
    assert (group["class"], group["decision"]) == ("blocked", "deferred")
    assert "needs runtime >=3.99, and the project runs on" in group["reasons"][0]


def test_dropping_a_runtime_that_the_pins_rule_out_already_is_no_concern(world):
    pypi = {
        "aa": [release("aa", "1.0.0"), release("aa", "1.0.1", requires_python=">=3.8")],
        "bb": [release("bb", "1.0.0", requires_python=">=3.8")],
    }
    files = {"tox.ini": "[tox]\nenvlist = py37,py311\n[testenv]\ncommands = pytest\n"}
    assert fates(parts.start(world, pypi, files).triage()) == {"aa==1.0.1": ACCEPTED}


def test_a_minor_culprit_is_repaired_and_escalated(world):
    groups = world.start(pypi={"acme": MINOR}).model(acme.writes({"app.py": acme.FIXED})).triage()
    assert fates(groups) == {"acme==1.1.0": ("minor_feature", "escalated", "verified")}


def test_majors_are_migrated_overnight_when_the_policy_says_so(world):
    world.start({"greenbump.toml": "migrate_majors = true\n"}).model(acme.writes({"app.py": acme.FIXED}))
    assert fates(world.triage()) == {"acme==2.0.0": ("major_migration", "escalated", "verified")}


@pytest.mark.parametrize("limit", ["sweep_repairs", "sweep_dollars", "sweep_minutes"])
def test_what_a_budget_cuts_is_deferred_and_taken_up_next_time(world, limit):
    world.start({"greenbump.toml": f"[budget]\n{limit} = 0\n"}, {"acme": MINOR})
    (group,) = world.model(acme.writes({"app.py": acme.FIXED})).triage().values()
    assert (group["decision"], world.requests) == ("deferred", []) and "goes first" in group["wake"]
    commit(world.repo, {"greenbump.toml": None})
    assert [group["verdict"] for group in world.triage().values()] == ["verified"]


def test_a_repair_that_outruns_its_budget_twice_is_escalated_and_not_paid_for_again(world):
    costly = {"calls": [acme.call("read_file", path="app.py")], "usage": {"output_tokens": 10**6}}
    world.start(pypi={"acme": MINOR}).model(*[costly] * 3)
    decisions = [world.triage()["acme==1.1.0"]["decision"] for _ in range(3)]
    assert (decisions, len(world.requests)) == (["deferred", "escalated", "escalated"], 2)


def test_a_sweep_with_nothing_new_runs_nothing(world):
    pypi = {"aa": releases("aa", "1.0.1", "2.0.0"), "bb": releases("bb", "1.0.1", broken=["1.0.1"])}
    first = parts.start(world, pypi).triage()
    assert world.triage() == first
    assert not Run.objects.latest("pk").events.filter(kind="command").exists()


def test_a_newer_release_supersedes_a_waiting_group(world):
    parts.start(world, {"aa": releases("aa", "1.0.1")}).triage()
    world.serve_index({"pypi": {"aa": releases("aa", "1.0.1", "1.0.2")}, "wheelhouse": wheelhouse()})
    assert fates(world.triage()) == {"aa==1.0.2": ACCEPTED}


def test_a_failed_look_up_leaves_its_group_alone_and_is_loud(world):
    first = parts.start(world, {"aa": releases("aa", "1.0.1")}).triage()
    world.serve_index({"wheelhouse": wheelhouse()})
    assert world.triage() == first
    assert "Not checked: aa" in world.cli("triage", world.repo).out


def test_a_project_that_does_not_install_defers_its_updates(world):
    files = {"requirements-dev.txt": "-r requirements.txt\n", "requirements.txt": "aa==1.0.0\nmissing==1\n"}
    (group,) = parts.start(world, {"aa": releases("aa", "1.0.1")}, files).triage().values()
    assert group["decision"] == "deferred" and "even before the upgrade" in group["reasons"][0]


def test_one_update_in_two_projects_is_one_group(world):
    files = {
        f"{name}/{path}": text
        for name in ("api", "jobs")
        for path, text in (acme.FILES | {"app.py": acme.UNBROKEN}).items()
    }
    (group,) = world.start(base=files).triage().values()
    assert group["verdict"] == "verified"
    assert git(world.repo, "diff", "--name-only", "main", group["branch"]).split() == [
        "api/requirements.txt",
        "jobs/requirements.txt",
    ]


def test_a_vulnerable_copy_that_its_parent_holds_is_overridden_and_shown_to_be_gone(world):
    flawed = {"files": {"index.js": "exports.one = function one() { return 1; };"}}
    parent = {"files": {"index.js": "module.exports = require('flawed');"}, "requires": {"flawed": "1.0.0"}}
    npm = {
        "flawed": [flawed | {"version": version} for version in ("1.0.0", "1.0.1")],
        "parent": [parent | {"version": "1.0.0"}],
    }
    advisory = acme.advisory("TEST-1", "flawed", "1.0.1")
    advisory["affected"][0]["package"]["ecosystem"] = "npm"
    files = {
        "package.json": '{"scripts": {"test": "node --test"}, "dependencies": {"parent": "1.0.0"}}',
        "a.test.js": "const { one } = require('parent');\nrequire('node:test')('one', () => { one(); });",
    }
    world.start(base=files, npm=npm, osv=[advisory])
    lock = ["npm", "install", "--package-lock-only", "--no-audit", "--cache", world.folder / "npm"]
    subprocess.run(lock, cwd=world.repo, check=True)
    commit(world.repo, {})
    groups = world.triage()
    assert fates(groups) == {"flawed==1.0.1": ("security", "escalated", "verified")}
    manifest = json.loads(git(world.repo, "show", f"{groups['flawed==1.0.1']['branch']}:package.json"))
    assert "1.0.1" in json.dumps(manifest["overrides"])
