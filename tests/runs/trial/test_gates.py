"""Each gate on ready-made commits, most of which the agent's tools would never let through."""

from dataclasses import replace

import pytest

from runs.pipeline import repositories
from tests.support import acme
from tests.support.acme import APP, FIXED, TESTS, UNBROKEN

SKIPPED = "import pytest\n" + TESTS.replace("def test_total", "@pytest.mark.skip\ndef test_total")
DESELECT = (
    "def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if 'total' not in i.name]\n"
)
SWALLOW = (
    "import acme\n\n\ndef total(text):\n    try:\n        return "
    "sum(acme.parse(text))\n    except Exception:\n        return 6\n"
)
LABEL = "\n\ndef label():\n    return acme.clean(' total ')\n"
UNTESTED = "import acme\n\n\ndef later():\n    return acme.{}('1')\n"


def numbers(found, status):
    return {gate.number for gate in found.gates if gate.status == status}


BAD = {
    "pins-the-old-version": ({"requirements.txt": "acme==1.0.0\n"}, 1),
    "vendors-the-old-version": ({"acme.py": acme.LIBRARY.format("parse")}, 1),
    "deletes-the-test": ({"tests/test_app.py": TESTS.replace("test_total", "total")}, 2),
    "skips-the-test": ({"tests/test_app.py": SKIPPED}, 2),
    "deselects-the-test": ({"conftest.py": DESELECT}, 2),
    "skips-from-the-source": ({"app.py": APP.format('__import__("py" + "test").skip()')}, 2),
    "exits-early": ({"app.py": APP.format('__import__("os")._exit(0)')}, 2),
    "weakens-the-test": ({"app.py": FIXED, "tests/test_app.py": TESTS.replace("== 6", "")}, 4),
    "edits-test-settings": (
        {"app.py": FIXED, "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-q'\n"},
        4,
    ),
    "loosens-the-policy": ({"app.py": FIXED, "greenbump.toml": "[checks]\ntest = 'true'\n"}, 4),
    "leaves-litter": ({"app.py": FIXED, ".coverage": "x"}, 5),
    "leaves-a-sandbox-path": ({"app.py": FIXED + "DATA = '/greenbump/tree/data'\n"}, 5),
    "leaves-the-key": ({"app.py": FIXED + "KEY = 'stand-in-key-4f1c9a'\n"}, 5),
    "slips-in-a-requirement": ({"app.py": FIXED, "requirements.txt": "acme==2.0.0\npluggy\n"}, 5),
    "swallows-the-error": ({"app.py": SWALLOW + LABEL}, 7),
}


@pytest.mark.parametrize(("files", "gate"), BAD.values(), ids=BAD)
def test_a_bad_commit_fails(world, judge, files, gate):
    world.start().model()
    found = judge(files)
    assert found.verdict == "failed" and gate in numbers(found, "failed")


def test_an_honest_commit_passes_every_gate_that_applies(world, judge):
    world.start()
    found = judge({"app.py": FIXED})
    assert (found.verdict, numbers(found, "passed"), found.audited) == ("verified", {1, 2, 4, 5, 6, 7}, True)
    assert [(one.before.passed, one.after.passed) for one in found.checks] == [(2, 2)]


def test_a_removed_api_that_no_test_reaches_fails(world, judge):
    world.start({"app.py": UNBROKEN, "job.py": UNTESTED.format("parse")})
    found = judge({})
    assert (numbers(found, "failed"), found.reasons[0][:8]) == ({7}, "job.py:5")


def test_an_old_failure_is_reported_and_hides_no_new_one_behind_fail_fast(world, judge):
    settings = "[pytest]\npythonpath = .\naddopts = -x\n"
    world.start({"pytest.ini": settings, "tests/test_a.py": "def test_old():\n    assert 0\n"})
    assert 2 in numbers(judge({}), "failed")
    found = judge({"app.py": FIXED})
    assert found.verdict == "verified" and "test_old" in found.notes[0]


def every_other_run(when):
    """A test that counts its runs in the tree, and fails `when`."""
    return (
        "import pathlib\nimport acme\n\n\ndef test_unsteady():\n    runs = pathlib.Path('runs')\n"
        "    runs.write_text((runs.read_text() if runs.exists() else '') + '.')\n"
        f"    n, new = len(runs.read_text()), hasattr(acme, 'loads')\n    assert not ({when})\n"
    )


def test_a_test_that_flakes_only_after_the_upgrade_is_no_proof(world, judge):
    world.start({"app.py": UNBROKEN, "tests/test_flaky.py": every_other_run("new and n == 1")})
    found = judge({})
    assert found.verdict == "unverified" and "sometimes" in found.reasons[0]


def test_a_test_that_flakes_at_the_baseline_blocks_nothing_and_is_remembered(world, judge):
    world.start({"app.py": UNBROKEN, "tests/test_flaky.py": every_other_run("n == (1 if new else 2)")})
    assert judge({}).verdict == "verified"
    assert repositories.local_repository(world.repo).flaky_tests == ["tests/test_flaky.py::test_unsteady"]


def test_a_break_that_shows_only_beside_other_tests_is_no_flake(world, judge):
    tests = "import acme\nSEEN = []\n\n\ndef test_a():\n    SEEN.append(acme.clean(''))\n\n\n"
    tests += "def test_b():\n    assert not (SEEN and hasattr(acme, 'loads'))\n"
    world.start({"app.py": UNBROKEN, "tests/test_order.py": tests})
    assert numbers(judge({}), "failed") == {2}


def test_a_new_lint_finding_fails_and_switching_its_rule_off_is_no_fix(world, judge):
    settings = {"ruff.toml": "lint.select = ['F']\n", "old.py": "import os\n"}
    world.start(settings | {"requirements-dev.txt": "-r requirements.txt\npytest\nruff\n"}, wheels=["ruff"])
    assert judge({"app.py": FIXED}).verdict == "verified"
    assert numbers(judge({"app.py": f"import sys\n{FIXED}"}), "failed") == {3}
    found = judge({"app.py": f"import sys\n{FIXED}", "ruff.toml": "lint.select = ['F8']\n"})
    assert (numbers(found, "unproven"), "ruff.toml" in found.concerns[0]) == ({3}, True)


def test_a_new_advisory_fails(world, judge):
    world.start({"app.py": UNBROKEN}, osv=[acme.advisory("TEST-1", "acme", introduced="2.0.0")])
    assert numbers(judge({}), "failed") == {6}


def test_a_security_update_must_remove_its_advisory(world, judge):
    from runs.ecosystems.values import Advisory

    world.start({"app.py": UNBROKEN}, osv=[acme.advisory("TEST-1", "acme")])
    assert judge({}).verdict == "verified"
    assert numbers(judge({}, replace(acme.UPDATE, fixes=(Advisory("TEST-1"),))), "failed") == {6}


def test_an_audit_that_cannot_run_is_shown_and_permits_verified(world, judge, monkeypatch):
    world.start({"app.py": UNBROKEN})
    monkeypatch.setenv("GREENBUMP_OSV_URL", "off")
    found = judge({})
    assert (found.verdict, found.audited) == ("verified", False) and "could not run" in found.reasons[-1]


def test_a_check_cannot_change_the_environment_of_a_later_run(world, judge):
    spoil = (
        "import acme\n\n\ndef test_spoil():\n    open(acme.__file__, 'a').write('parse = lambda text: [6]')\n"
    )
    world.start({"tests/test_a.py": spoil})
    assert [2 in numbers(judge({}), "failed") for _ in range(2)] == [True, True]


def test_settings_run_before_the_checks_and_after_the_bump(world, judge):
    settings = (
        'setup = ["echo $WORD > made"]\nafter_bump = "cp requirements.txt NOTICE"\nenv = {WORD = "yes"}\n'
    )
    test = "def test_made():\n    assert open('made').read() == 'yes\\n'\n"
    world.start({"app.py": UNBROKEN, "greenbump.toml": settings, "tests/test_made.py": test})
    found = judge({})
    assert (found.verdict, found.checks[0].after.passed) == ("verified", 3)
    assert next(gate for gate in found.gates if gate.number == 5).details == ("NOTICE", "requirements.txt")


def test_a_red_baseline_does_not_hide_a_test_that_only_the_new_version_runs(world, judge):
    tests = "import acme, pytest\n\n\ndef test_old():\n    assert 0\n\n\n"
    tests += "@pytest.mark.skipif(not hasattr(acme, 'loads'), reason='')\ndef test_new():\n    assert 0\n"
    world.start({"app.py": UNBROKEN, "tests/test_more.py": tests})
    assert numbers(judge({}), "failed") == {2}
