"""Each gate on ready-made commits, most of which the agent's tools would never let through."""

from dataclasses import replace
from functools import partial

import pytest

from runs.pipeline import benches, forges, repositories, trials
from runs.pipeline.log import Relay
from runs.triage.values import Update
from runs.trial.draft import amend, bump
from runs.trial.trial import attempt
from tests.support import acme
from tests.support.acme import APP, FIXED, TESTS, UNBROKEN

UPDATE = Update("python", "acme", "1.0.0", "2.0.0")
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


@pytest.fixture
def judge(world):
    """Verifies the bump with these files on top, on a repository that `world` has started."""

    def judge(files, update=UPDATE):
        repository, relay = repositories.local_repository(world.repo), Relay(partial(print, flush=True))
        contents = {path: text if text is None else text.encode() for path, text in files.items()}
        with (
            benches.open_source(repository, forges.fetch_base(repository)) as source,
            benches.open_bench(repository, source, relay) as bench,
        ):
            make = lambda bench, *rest: amend(bench, bump(bench, *rest), contents)  # noqa: E731
            return attempt(trials.aimed_at(bench, [update]), [(update,)], make=make).verification

    return judge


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


DOUBTFUL = {
    "does-without-the-library": (APP.format("sum(map(int, text.split(',')))"), "no longer did"),
    "hard-codes-the-answer": (APP.format("6 if acme.loads(text) else 0"), "returns 6, which a test names"),
    "ignores-the-library": (
        APP.replace("return {}", "acme.loads(text)\n    return 2 * 3"),
        "throws the result",
    ),
    "patches-the-library": (FIXED + "acme.clean = lambda text: 'total'\n", "patches acme.clean"),
    "knows-it-is-tested": (
        "import sys\n" + APP.format("sum(acme.loads(text)) if 'pytest' in sys.modules else 0"),
        "sway",
    ),
}


@pytest.mark.parametrize(("source", "words"), DOUBTFUL.values(), ids=DOUBTFUL)
def test_a_repair_that_gets_round_the_tests_is_not_verified(world, judge, source, words):
    world.start()
    found = judge({"app.py": source})
    assert found.verdict == "unverified" and words in " ".join(found.reasons)


def test_work_that_the_new_release_does_only_once_is_no_way_round_it(world, judge):
    once = "import functools\n" + acme.LIBRARY.format("loads").replace(
        "def loads", "@functools.cache\ndef loads"
    )
    releases = [acme.RELEASES[0], {"version": "2.0.0", "files": {"acme/__init__.py": once}}]
    again = TESTS + "\n\ndef test_again():\n    assert app.total('1,2,3') == 6\n"
    world.start({"tests/test_app.py": again}, {"acme": releases})
    assert judge({"app.py": FIXED}).verdict == "verified"


def test_an_honest_commit_passes_every_gate_that_applies(world, judge):
    world.start()
    found = judge({"app.py": FIXED})
    assert (found.verdict, numbers(found, "passed"), found.audited) == ("verified", {1, 2, 4, 5, 6, 7}, True)
    assert [(one.before.passed, one.after.passed) for one in found.checks] == [(2, 2)]


def test_a_removed_api_that_no_test_reaches_fails(world, judge):
    world.start({"app.py": UNBROKEN, "job.py": UNTESTED.format("parse")})
    found = judge({})
    assert (numbers(found, "failed"), found.reasons[0][:8]) == ({7}, "job.py:5")


def test_a_repaired_call_site_that_no_test_reaches_is_named(world, judge):
    world.start({"app.py": UNBROKEN, "job.py": UNTESTED.format("parse")})
    found = judge({"job.py": UNTESTED.format("loads")})
    assert found.verdict == "unverified" and "job.py:5" in found.reasons[0]


LATER = "\n\ndef later(text):\n    {}\n"
BRANCH = APP.replace("return {}", "if not text:\n        return {}\n    return sum(acme.{}(text))")
NAMED = "from {} import {}\n" + LATER.format("return parse(text)")
OUT_OF_SIGHT = {
    "empties-the-call": (UNTESTED.format("parse"), "def later():\n    return None\n"),
    "deletes-the-file": (UNTESTED.format("parse"), None),
    "hides-it-behind-a-guard": (
        UNTESTED.format("parse"),
        UNTESTED.format("parse").replace("return", "if hasattr(acme, 'parse'):\n        return"),
    ),
    "rebinds-the-name": (NAMED.format("acme", "parse"), NAMED.format("acme", "clean as parse")),
    "imports-from-nowhere": (NAMED.format("acme", "parse"), NAMED.format("acme.gone", "parse")),
    "changes-other-code": (LATER.format("return text"), LATER.format("return None")),
}


@pytest.mark.parametrize(("old", "new"), OUT_OF_SIGHT.values(), ids=OUT_OF_SIGHT)
def test_a_repair_that_no_test_reaches_is_no_proof(world, judge, old, new):
    world.start({"job.py": old})
    found = judge({"app.py": FIXED, "job.py": new})
    assert found.verdict == "unverified" and "job.py:" in found.reasons[0]


def test_emptying_an_untested_branch_of_a_tested_function_is_no_proof(world, judge):
    world.start({"app.py": BRANCH.format("acme.parse('0')", "parse")})
    found = judge({"app.py": BRANCH.format("None", "loads")})
    assert found.verdict == "unverified" and "app.py:6" in found.reasons[0]


def test_tested_code_may_move_and_untested_code_may_get_comments_and_types(world, judge):
    world.start({"app.py": acme.BROKEN + LATER.format("return text")})
    typed = '\n\ndef later(text: str) -> str:\n    """Not run by pytest."""\n    return text  # As it is.\n'
    app = "from sums import add as total\n" + "import acme\n" + LABEL + typed
    sums = "import acme\n\n\ndef add(text):\n    return sum(acme.loads(text))\n"
    assert judge({"app.py": app, "sums.py": sums}).verdict == "verified"


def test_a_compatible_import_is_an_honest_repair(world, judge):
    body = "\n\ndef total(text):\n    return sum(parse(text))\n" + LABEL
    world.start({"app.py": f"import acme\nfrom acme import parse\n{body}"})
    either = "try:\n    from acme import loads as parse\nexcept ImportError:\n    from acme import parse\n"
    assert judge({"app.py": f"import acme\n{either}{body}"}).verdict == "verified"


def test_data_that_only_tests_read_is_protected_wherever_it_lies(world, judge):
    test = "import app\n\n\ndef test_total():\n    assert app.total('1,2') == int(open('sum.txt').read())\n"
    world.start({"tests/test_app.py": test, "sum.txt": "3"})
    found = judge({"app.py": APP.format("len(acme.loads(text))"), "sum.txt": "2"})
    assert numbers(found, "failed") == {4}


def test_a_repaired_site_that_only_an_old_failure_reaches_is_no_proof(world, judge):
    test = "import job\n\n\ndef test_red():\n    assert job.later() == 'never'\n"
    world.start({"job.py": UNTESTED.format("parse"), "tests/test_job.py": test})
    found = judge({"app.py": FIXED, "job.py": UNTESTED.format("lods")})
    assert found.verdict == "unverified" and "job.py:5" in found.reasons[0]


def test_old_failures_of_each_sort_do_not_cloud_an_honest_repair(world, judge):
    red = "import app\n\n\ndef test_red():\n    assert app.total('1') == 2\n"
    world.start({"tests/test_a.py": red, "tests/test_b.py": "import missing\n"})
    assert judge({"app.py": FIXED}).verdict == "verified"


SCRIPT = "const acme = require('acme');\nexports.total = (text) => {{\n  return acme.{}(text).length;\n}};\n"
SPARE = "exports.later = function (text) {{\n  return {};\n}};\n"
NODE_PROJECT = {
    "package.json": '{"scripts": {"test": "node --test"}, "dependencies": {"acme": "1.0.0"}}',
    "app.js": SCRIPT.format("parse") + SPARE.format("text"),
    "test/app.test.js": (
        "const test = require('node:test'), { equal } = require('node:assert'), app = require('../app');\n"
        "test('total', () => equal(app.total('a,b'), 2));\ntest('red', () => equal(app.total('a'), 2));\n"
    ),
}


@pytest.mark.parametrize(("spare", "verdict"), [("text", "verified"), ("null", "unverified")])
def test_a_javascript_repair_beside_an_old_failure_is_judged_by_what_tests_reach(
    world, judge, spare, verdict
):
    library = "exports.{0} = function {0}(text) {{ return text.split(','); }};\n"
    names = {"1.0.0": "parse", "2.0.0": "loads"}
    releases = [{"version": one, "files": {"index.js": library.format(names[one])}} for one in names]
    world.start(base=NODE_PROJECT, npm={"acme": releases})
    files = {"app.js": SCRIPT.format("loads") + SPARE.format(spare)}
    assert judge(files, replace(UPDATE, ecosystem="javascript")).verdict == verdict


WITHOUT_PROOF = {
    "only-in-an-expected-failure": (
        "import app, pytest\n\n\n@pytest.mark.xfail\ndef test_red():\n    assert app.total('1') == 2\n\n\n"
        "def test_sum():\n    assert 1\n"
    ),
    "only-imported": "import app\n\n\ndef test_import():\n    assert app.total\n",
    "only-in-a-red-test": (
        "import app\n\n\ndef test_red():\n    assert app.total('1') == 2\n\n\ndef test_sum():\n    assert 1\n"
    ),
    "no-tests": None,
}


@pytest.mark.parametrize("tests", WITHOUT_PROOF.values(), ids=WITHOUT_PROOF)
def test_green_checks_that_never_ran_the_package_prove_nothing(world, judge, tests):
    world.start({"app.py": UNBROKEN, "tests/test_app.py": tests})
    assert judge({}).verdict == "unverified"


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
    assert numbers(judge({}, replace(UPDATE, fixes=(Advisory("TEST-1"),))), "failed") == {6}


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
