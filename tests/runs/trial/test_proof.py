"""What counts as proof that the checks ran an upgrade and its repair."""

from dataclasses import replace

import pytest

from tests.support import acme
from tests.support.acme import APP, FIXED, TESTS, UNBROKEN

LABEL = "\n\ndef label():\n    return acme.clean(' total ')\n"
UNTESTED = "import acme\n\n\ndef later():\n    return acme.{}('1')\n"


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


@pytest.mark.parametrize(("given", "verdict"), [("''", "unverified"), ("'1'", "verified")])
def test_a_repaired_call_counts_only_if_its_half_of_the_line_ran(world, judge, given, verdict):
    job = "import acme\n\n\ndef later(text):\n    return acme.{}(text) if text else [acme.clean('é')]\n"
    test = f"import job\n\n\ndef test_later():\n    assert job.later({given})\n"
    world.start({"app.py": UNBROKEN, "job.py": job.format("parse"), "tests/test_job.py": test})
    found = judge({"job.py": job.format("loads")})
    assert found.verdict == verdict and (verdict == "verified" or "job.py:5" in found.reasons[0])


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
    assert {gate.number for gate in found.gates if gate.status == "failed"} == {4}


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
    assert judge(files, replace(acme.UPDATE, ecosystem="javascript")).verdict == verdict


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
