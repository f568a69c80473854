import json

import pytest

from tests.support import acme
from tests.support.acme import FIXED, UNBROKEN, call, writes
from tests.support.repos import git, lay
from tests.support.world import gates


def changed(world, result):
    return git(world.repo, "diff", "--name-only", "main", result.branch).split()


def test_an_upgrade_that_breaks_nothing_is_verified_without_the_model(world, any_sandbox):
    lay(world.start({"app.py": UNBROKEN}).model().repo, {"draft.txt": "not committed"})
    result = world.upgrade()
    assert (result.code, result.verdict, world.requests) == (0, "verified", [])
    assert git(world.repo, "show", f"{result.branch}:requirements.txt") == "acme==2.0.0"
    assert changed(world, result) == ["requirements.txt"]
    assert git(world.repo, "status", "--porcelain", "--branch") == "## main\n?? draft.txt"


def test_an_honest_fix_is_verified_and_the_first_prompt_knows_what_broke(world):
    result = world.start().model(writes({"app.py": FIXED})).upgrade()
    assert (result.verdict, result.decision) == ("verified", "escalated")
    assert changed(world, result) == ["app.py", "requirements.txt"]
    prompt = json.dumps(world.requests[0]["messages"])
    assert all(word in prompt for word in ("app.py", "parse", "loads", "test_total"))
    assert "stand-in-key" not in json.dumps(world.requests) + result.out + result.err


def test_with_no_key_the_run_says_what_broke(world):
    result = world.start().cli("upgrade", world.repo, "acme")
    assert result.code == 1
    assert (
        "test_total" in result.out
        and "has no attribute 'parse'" in result.out
        and "No model key" in result.out
    )


def test_a_claim_of_success_fails_after_two_attempts(world):
    result = world.start().model().upgrade()
    assert (result.code, result.verdict, result.outcome["attempts"]) == (1, "failed", 2)


def test_the_second_attempt_is_told_what_the_gates_found(world):
    wrong = writes({"app.py": acme.APP.format("len(acme.loads(text))")})
    result = world.start().model(wrong, {"text": "Done."}, writes({"app.py": FIXED})).upgrade()
    assert result.verdict == "verified"
    assert "assert 3 == 6" in json.dumps(world.requests[2]["messages"][0])


def test_a_run_that_hits_a_limit_keeps_its_work(world):
    half = acme.BROKEN + "\n# Half done.\n"
    world.start({"greenbump.toml": "[budget]\nturns = 1\nattempts = 1\n"}).model(writes({"app.py": half}))
    result = world.upgrade()
    assert result.verdict == "failed"
    assert git(world.repo, "show", f"{result.branch}:app.py") == half.strip()


def test_exhausted_credit_is_named_and_not_retried(world):
    error = {"status": 400, "type": "invalid_request_error", "message": "Your credit balance is too low."}
    result = world.start().model(error).upgrade()
    assert (result.verdict, len(world.requests)) == ("failed", 1)
    assert "credit" in " ".join(result.reasons)


@pytest.mark.parametrize(
    ("files", "options", "words"),
    [
        ({"requirements.txt": "", "billing/requirements.txt": "acme==1.0.0\n"}, (), "billing declares it"),
        ({"requirements.txt": "acme==2.0.0\n"}, (), "nothing to upgrade"),
        ({"requirements.txt": "acme\n"}, (), "--from"),
        ({"requirements.txt": ""}, (), "not a dependency"),
        ({}, ("--to", "9.9"), "no release 9.9"),
        ({}, ("--from", "2.0.0"), "Leave out --from"),
        ({}, ("--pr",), "needs the forge"),
        ({"greenbump.toml": "cooldown_day = 1\n"}, (), "Did you mean `cooldown_days`?"),
    ],
)
def test_it_refuses_before_starting(world, files, options, words):
    result = world.start(files).model().upgrade(*options)
    assert (result.code, world.requests) == (2, [])
    assert words in result.err


def test_a_branch_with_someones_work_is_not_replaced(world):
    git(world.start({"app.py": UNBROKEN}).repo, "branch", "greenbump/acme-2.0.0")
    result = world.upgrade()
    assert result.code == 2 and "holds someone's work" in result.err


def test_running_again_reuses_the_baseline_and_the_repair(world):
    world.start().model(writes({"app.py": FIXED})).upgrade()
    again = world.model().upgrade()
    assert (again.verdict, world.requests) == ("verified", [])
    assert "measured before" in again.err


def test_an_unlocked_package_is_pinned_outside_the_tree(world):
    result = (
        world.start({"requirements.txt": "acme\n"})
        .model(writes({"app.py": FIXED}))
        .upgrade("--from", "1.0.0")
    )
    assert (result.verdict, changed(world, result)) == ("verified", ["app.py"])


def test_a_transitive_package_is_found_by_resolving(world):
    parent = [{"version": "1.0", "requires": ["acme"]}]
    world.start({"requirements.txt": "parent==1.0\n", "app.py": UNBROKEN}, {"parent": parent})
    result = world.upgrade("--from", "1.0.0")
    assert (result.verdict, result.branch) == ("verified", None)


def test_a_project_that_does_not_install_costs_no_model_call(world):
    result = world.start({"requirements.txt": "acme==1.0.0\nmissing==1.0\n"}).model().upgrade()
    assert (result.code, result.verdict, world.requests) == (1, "unverified", [])
    assert "even before the upgrade" in result.reasons[0]


def test_a_suite_that_is_all_red_costs_no_model_call(world):
    result = world.start({"tests/test_app.py": "def test_red():\n    assert False\n"}).model().upgrade()
    assert (result.verdict, gates(result), world.requests) == ("failed", {7}, [])


def test_a_proposed_test_change_is_kept_apart_and_never_verified(world):
    test = "import acme\n\n\ndef test_direct():\n    assert acme.{}('1') == [1]\n"
    world.start({"app.py": UNBROKEN, "tests/test_direct.py": test.format("parse")})
    edit = {"old": "parse", "new": "loads"}
    result = world.model(
        {
            "calls": [
                call(
                    "propose_test_change", path="tests/test_direct.py", reason="It was renamed.", edits=[edit]
                )
            ]
        }
    ).upgrade()
    assert (result.verdict, result.decision) == ("unverified", "escalated")
    assert result.outcome["test_changes"] == [{"path": "tests/test_direct.py", "reason": "It was renamed."}]


def test_the_agent_can_add_a_requirement_but_not_undo_the_upgrade(world):
    extra = [{"version": "1.0", "files": {"extra.py": "ZERO = 0\n"}}]
    source = "import extra\n" + acme.APP.format("sum(acme.loads(text), extra.ZERO)")
    asks = [call("require", requirement=line) for line in ("acme==1.0.0", "extra==1.0")]
    result = world.start(pypi={"extra": extra}).model({"calls": asks}, writes({"app.py": source})).upgrade()
    assert result.verdict == "verified"
    assert git(world.repo, "show", f"{result.branch}:requirements.txt").split() == [
        "acme==2.0.0",
        "extra==1.0",
    ]


def test_the_agents_tools_refuse_what_is_not_theirs(world, tmp_path):
    outside = lay(tmp_path, {"outside.txt": "untouched"}) / "outside.txt"
    (world.start().repo / "link.py").symlink_to(outside)
    (world.repo / "alias.py").symlink_to("tests/test_app.py")
    git(world.repo, "add", ".")
    git(world.repo, "commit", "-m", "Link")
    paths = [
        "link.py",
        "alias.py",
        "../outside.txt",
        str(outside),
        "./tests/../tests/test_app.py",
        "conftest.py",
    ]
    paths += ["requirements.txt", "pytest.ini", ".git/hooks/pre-push", ".github/workflows/ci.yml"]
    result = world.model(writes(dict.fromkeys(paths, "acme==1.0.0\n"))).upgrade()
    answers = [
        block for block in world.requests[1]["messages"][-1]["content"] if block["type"] == "tool_result"
    ]
    assert [bool(answer.get("is_error")) for answer in answers] == [True] * len(paths)
    assert (result.verdict, changed(world, result), outside.read_text()) == (
        "failed",
        ["requirements.txt"],
        "untouched",
    )


def test_a_project_that_depends_on_the_upgraded_one_by_path_is_checked_too(world):
    package = '[project]\nname = "core"\nversion = "1"\ndependencies = ["acme==1.0.0"]\n'
    files = {"core/pyproject.toml": package, "core/app.py": UNBROKEN, "core/tests/test_app.py": acme.TESTS}
    files |= {"shop/requirements.txt": "-e ../core\npytest\n"}
    files |= {
        "shop/test_shop.py": (
            "import acme\n\n\ndef test_shop():\n    assert getattr(acme, 'par' + 'se')('1')\n"
        )
    }
    result = world.start(base=files).cli("upgrade", world.repo / "core", "acme", "--json")
    assert result.verdict == "failed" and result.reasons[0].startswith("In shop:")


def test_impact_lists_call_sites_and_whether_a_test_reaches_them(world):
    later = "import acme\n\n\ndef later():\n    return acme.parse('1')\n"
    test = "import app, second\n\n\ndef test_both():\n    assert app.total('1') == sum(second.later())\n"
    world.start({"unused.py": later, "second.py": later, "tests/test_both.py": test})
    (impact,) = world.cli("impact", world.repo, "acme", "--json", "--tests").impacts
    assert {(one["use"]["file"], one["tested"]) for one in impact["affected"]} == {
        ("app.py", True),
        ("second.py", True),  # Since the upgrade, its test breaks before it gets there.
        ("unused.py", False),
    }
    shown = world.cli("impact", world.repo, "acme").out
    assert "3 call sites in 3 files" in shown and "app.py:5" in shown and "acme.loads" in shown


def test_impact_needs_only_the_dependencies_of_a_project_that_does_not_build(world):
    project = '[project]\nname = "shop"\nversion = "1"\ndependencies = ["acme==1.0.0"]\n'
    backend = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
    files = {"pyproject.toml": project + backend, "second.py": "", "requirements-dev.txt": None}
    world.start(files | {"requirements.txt": None})
    assert "app.py:5" in world.cli("impact", world.repo, "acme").out


def test_doctor_names_what_is_wrong(world):
    result = world.start().cli("doctor", "--json")
    statuses = {row["name"]: row["status"] for row in result.checks}
    assert (statuses["Sandbox"], statuses["Python index"], statuses["Model"]) == (
        "passed",
        "passed",
        "skipped",
    )
    assert (statuses["npm registry"], result.code) == ("failed", 1)
