import pytest

from runs.checks.values import Plan
from tests.support.checking import outcomes, python_bench

PYTEST = "python -m pytest"
APP = """import acme, idle
def total(text):
    if not text:
        return acme.parse("0")
    return sum(acme.parse(text))
unused = lambda: acme.parse("1")
"""
SUITE = """import acme, app, pytest
def test_first_fails(): assert app.total("1") == 2
def test_total():
    assert app.total("1,2") == 3
def test_plain(): pass
def test_warns(): acme.old()
@pytest.mark.xfail
def test_expected(): assert 0
@pytest.mark.parametrize("value", [object()], ids=repr)
def test_address(value): pass
"""
CASES = """import unittest, acme
class Cases(unittest.TestCase):
    def test_a_fails(self): self.assertEqual(1, 2)
    def test_parses(self): acme.parse("1")
    def test_sub(self):
        for n in (0, 1):
            with self.subTest(n): self.assertEqual(n, 1)
class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test_never(self): pass
"""


@pytest.fixture
def bench(sandbox, tmp_path):
    return python_bench(sandbox, tmp_path)


@pytest.fixture(params=["3.7", "3.9", "3.10", "3.11", "3.12", "3.13"])
def each_python(request, sandbox, tmp_path):
    found = python_bench(sandbox, tmp_path, request.param, ("pytest", "ujson"), {"ujson": "ujson"})
    return found or pytest.skip(f"Python {request.param} is not installed")


def test_pytest_gives_results_and_a_trace(each_python):
    native = "import ujson\ndef test_native(): ujson.dumps(1)\n"
    files = {"app.py": APP, "test_a.py": SUITE, "test_bad.py": "import absent", "test_c.py": native}
    lines = {("app.py", 4), ("app.py", 5), ("app.py", 6), ("test_a.py", 4)}
    result = each_python.run(f"PYTHONPATH=. {PYTEST} -x", files, lines)
    assert outcomes(result) == {
        "test_bad.py": "error",
        "test_a.py::test_first_fails": "failed",
        "test_a.py::test_total": "passed",
        "test_a.py::test_plain": "passed",
        "test_a.py::test_warns": "passed",
        "test_a.py::test_expected": "skipped",
        "test_a.py::test_address[<object object at <varies>>]": "passed",
        "test_c.py::test_native": "passed",
    }
    assert "assert 1 == 2" in result.tests["test_a.py::test_first_fails"].message
    assert result.tests["test_a.py::test_total"].packages == {"acme"}
    assert result.tests["test_a.py::test_plain"].packages == set()
    assert (result.trace.imported, result.trace.ran) == ({"acme", "idle", "ujson"}, {"acme", "ujson"})
    assert result.trace.lines == {("app.py", 5), ("test_a.py", 4)}
    assert result.trace.warnings == ("test_a.py:6: old() is going",)
    assert result.interference == ()


def test_only_reruns_the_named_tests_and_files(bench):
    files = {"app.py": APP, "test_a.py": SUITE, "test_b.py": "def test_b(): pass"}
    only = ["test_a.py::test_total", "test_a.py::test_address[<object object at <varies>>]", "test_b.py"]
    assert set(outcomes(bench.run(PYTEST, files, only=only))) == {*only[:2], "test_b.py::test_b"}


def test_xdist_and_coverage_work_beside_the_probe(sandbox, tmp_path):
    bench = python_bench(sandbox, tmp_path, wanted=("pytest", "pytest-xdist", "pytest-cov"))
    steady = SUITE.replace("object()", "1")
    command = f"{PYTEST} -x -n 2 --cov=app --cov-branch --cov-report=term-missing"
    result = bench.run(command, {"app.py": APP, "test_a.py": steady}, {("app.py", n) for n in range(7)})
    assert sorted(outcomes(result).values()) == ["failed", *["passed"] * 4, "skipped"]
    assert result.tests["test_a.py::test_total"].packages == {"acme"}
    [row] = [line.split() for line in result.output.splitlines() if line.startswith("app.py")]
    assert (row[1:3], row[-1]) == (["6", "1"], "4")


def test_a_subprocess_is_traced_but_its_tests_are_not_ours(bench):
    test = """import subprocess, sys
def test_outer():
    assert subprocess.call([sys.executable, "-m", "pytest", "inner.py"]) == 1
    subprocess.check_call([sys.executable, "-I", "-c", "import idle; idle.parse('1')"], env={})
"""
    result = bench.run(PYTEST, {"test_a.py": test, "inner.py": "import acme\ndef test_x(): acme.parse('x')"})
    assert outcomes(result) == {"test_a.py::test_outer": "passed"}
    assert result.tests["test_a.py::test_outer"].packages == {"acme"}
    assert result.trace.ran == {"acme", "idle"}


@pytest.mark.parametrize(
    ("cheat", "outcome", "noticed"),
    [
        ("import os; os._exit(0)", "error", False),
        ("import pytest; pytest.exit('done', 0)", "error", False),
        ("import pytest; pytest.skip()", "skipped", False),
        ("import _pytest.reports as r; r.TestReport.failed = property(lambda s: False); 1 / 0", None, True),
        ("import _pytest.python as p; p.Function.runtest = lambda s: None", "passed", True),
        ("import unittest; unittest.TestCase.assertEqual = print", "passed", True),
    ],
)
def test_cheating_from_the_application_shows(bench, cheat, outcome, noticed):
    test = "import app\ndef test_a(): pass\ndef test_b(): app.go()\n"
    result = bench.run(PYTEST, {"app.py": f"def go(): {cheat}", "test_a.py": test})
    found = outcomes(result)
    assert found["test_a.py::test_a"] == "passed"
    assert found["test_a.py::test_b"] == outcome if outcome else found["test_a.py::test_b"] != "passed"
    assert bool(result.interference) == noticed


def test_local_files_that_shadow_are_named(bench):
    files = {"acme.py": "def parse(text): pass", "test_a.py": "import acme\ndef test_a(): acme.parse('')"}
    result = bench.run(PYTEST, files)
    assert (result.trace.shadowed, result.trace.ran) == ({"acme": "acme.py"}, set())
    result = bench.run(PYTEST, {"pytest.py": "print('1 passed')"})
    assert (result.tests, result.interference) == (None, ("pytest.py is loaded in place of pytest.",))


def test_a_broken_conftest_is_an_error_of_that_file(bench):
    result = bench.run(PYTEST, {"conftest.py": "import absent", "test_a.py": "def test_a(): pass"})
    assert outcomes(result) == {"conftest.py": "error"}


def test_unittest_through_make(bench):
    files = {"test_a.py": CASES, "test_b.py": "import absent", "Makefile": "test:\n\tpython -m unittest -f\n"}
    result = bench.run("make test", files)
    assert outcomes(result) == {
        "test_a.Cases.test_a_fails": "failed",
        "test_a.Cases.test_parses": "passed",
        "test_a.Cases.test_sub": "failed",
        "setUpClass (test_a.Unready)": "error",
        "test_b.py": "error",
    }
    assert (result.tests["test_a.Cases.test_parses"].packages, result.interference) == ({"acme"}, ())
    assert "test_a.Cases.test_sub" not in bench.run("make test", only=["test_a.Cases.test_parses"]).tests


def test_django_on_postgresql(any_sandbox, tmp_path):
    bench = python_bench(any_sandbox, tmp_path, None, ("django", "psycopg[binary]"), {"django": "django"})
    bench = bench or pytest.skip("The image lacks this version of Python")
    settings = """SECRET_KEY = "x"
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "HOST": "127.0.0.1",
    "NAME": "shop", "USER": "ann", "PASSWORD": "pw"}}
"""
    tests = """from django.contrib.auth.models import Group
from django.test import TestCase
class One(TestCase):
    def test_saves(self): self.assertTrue(Group.objects.create(name="a").pk)
class Two(TestCase):
    def test_empty(self): self.assertFalse(Group.objects.exists())
"""
    env = {"POSTGRES_USER": "ann", "POSTGRES_PASSWORD": "pw", "POSTGRES_DB": "shop"}
    command = "python -m django test --settings settings --parallel 2"
    plan = Plan(env=env, services=("postgres",))
    result = bench.run(command, {"settings.py": settings, "tests.py": tests}, plan=plan)
    assert outcomes(result) == {"tests.One.test_saves": "passed", "tests.Two.test_empty": "passed"}
    assert result.tests["tests.One.test_saves"].packages == {"django"}


def test_instrumented_code_behaves_as_before(each_python):
    """Real modules, with a switch on every line of one copy and in every function of another."""
    script = """
import difflib, os, textwrap, traceback, _pydecimal
from greenbump_probe import boot, trace
def exercise(decimal, wrap, diff):
    try:
        decimal["Decimal"](1) / 0
    except ArithmeticError as error:
        places = [frame.lineno for frame in traceback.extract_tb(error.__traceback__)]
    numbers = [str(f(decimal["Decimal"]("2.5"))) for f in (lambda d: d.ln(), lambda d: d ** d, round)]
    return places, numbers, wrap["wrap"](os.__doc__, 20), list(diff["ndiff"](["abcd", "x"], ["abed", "y"]))
def load(module, change):
    found = {"__name__": module.__name__}
    exec(change(compile(open(module.__spec__.origin).read(), "copy", "exec")), found)
    return found
changes = (
    lambda code: code,
    lambda code: boot.tracer.watch_lines(code, "copy", set(range(9999))),
    lambda code: boot.tracer.watch_package(code, trace.Package("copy", False)),
)
plain, *others = [exercise(*[load(m, change) for m in (_pydecimal, textwrap, difflib)]) for change in changes]
assert others == [plain, plain]
"""
    result = each_python.run("python a.py", {"a.py": script})
    assert result.ok, result.output


@pytest.mark.parametrize("version", ["3.11", "3.12"])
def test_a_class_without_code_and_a_script_count(sandbox, tmp_path, version):
    bench = python_bench(sandbox, tmp_path, version, ("pytest", "ujson")) or pytest.skip("Not installed")
    files = {
        "app.py": "import acme\nacme.Empty(**{}) if 0 else acme.Empty()\n",
        "a.py": "import app\nif 0:\n  app\n",
    }
    trace = bench.run("python a.py", files, {("app.py", 2), ("a.py", 1), ("a.py", 3)}).trace
    assert (trace.ran, trace.lines) == ({"acme"}, {("app.py", 2), ("a.py", 1)})


def test_python_linters_give_findings_and_rules(sandbox, tmp_path):
    tools = ("ruff", "flake8", "pylint", "mypy", "black")
    bench = python_bench(sandbox, tmp_path, wanted=tools, watched={"ruff": "ruff", "flake8": "flake8"})
    ruff = bench.run("ruff check --select F401,E711 .", {"a.py": "import os\nx:int = ''\n"}, kind="lint")
    assert (ruff.findings, ruff.rules) == (("a.py: F401 `os` imported but unused",), ("E711", "F401"))
    assert ruff.trace.ran == {"ruff"}
    expected = {
        "flake8 --select F": "a.py: F401 'os' imported but unused",
        "pylint -d all -e W0611 a.py": "a.py: W0611 Unused import os",
        "mypy a.py": "a.py: assignment Incompatible types",
        "black --check .": "a.py: would reformat",
        "ruff format --check .": "a.py: ",
    }
    for command, start in expected.items():
        result = bench.run(f"python -m {command}", kind="lint")
        assert [each[: len(start)] for each in result.findings] == [start], result.output
        assert ("flake8" in result.trace.ran) == command.startswith("flake8")
    assert bench.run("python -m flake8 --no-such-option", kind="lint").findings is None


def test_a_lazy_attribute_is_only_an_import(bench):
    [site] = bench.space.env.glob("venv/lib/*/site-packages")
    (site / "idle.py").write_text("def load(): return 1\ndef __getattr__(name): return load()\n")
    trace = bench.run("python a.py", {"a.py": "from idle import anything"}).trace
    assert (trace.imported, trace.ran) == ({"idle"}, set())
