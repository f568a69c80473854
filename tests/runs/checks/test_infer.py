import pytest

from runs.checks.infer import infer
from runs.checks.values import Overrides
from runs.ecosystems.values import Dependency, Project
from tests.support.repos import lay

WORKFLOW = """
on: [push]
env: {MODE: test, TOKEN: "${{ secrets.TOKEN }}"}
jobs:
  deploy:
    steps: [{run: "pytest smoke && twine upload dist/*"}]
  test:
    strategy: {matrix: {python: [3.10, "3.12"]}}
    services:
      db:
        image: postgres:16
        env: {POSTGRES_USER: ann, POSTGRES_PASSWORD: pw}
        ports: ["5433:5432"]
    steps:
      - uses: actions/setup-python@v5
        with: {python-version: "${{ matrix.python }}"}
      - run: |
          if [ -f dev.txt ]; then python -m pip install -r dev.txt; fi
          ruff check --fix --output-format=github .
      - run: poetry run coverage run --source app -m pytest -x -n auto --cov-fail-under 90 tests | tee log
        env: {DATABASE_URL: "postgres://ann:pw@db:5433/ann"}
      - run: ./publish.sh
"""
TOX = """
[tox]
envlist = py{311,312}-dj{42,main}, lint
[base]
deps = -rdev.txt
[testenv]
extras = test
deps =
    {[base]deps}
    dj42: Django>=4.2,<5
    djmain: django-main
setenv = SETTINGS = {toxinidir}/settings
commands = {envpython} -m pytest {posargs:tests}
[testenv:lint]
commands = flake8 src
[testenv:release]
commands = twine upload dist/*
"""


@pytest.fixture
def plan(tmp_path):
    def make(files, folder=".", declared=(), **overrides):
        ecosystem = "javascript" if any(name.endswith("package.json") for name in files) else "python"
        dependencies = tuple(Dependency(ecosystem, name, "", folder) for name in declared)
        project = Project(ecosystem, folder, "", dependencies=dependencies)
        return infer(lay(tmp_path, files), project, Overrides(**overrides))

    return make


def commands(found):
    return [check.command for check in found.checks]


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_workflow_gives_the_whole_plan(plan, saved):
    found = plan({".github/workflows/ci.yml": saved(WORKFLOW)})
    assert commands(found) == ["python -m pytest -n auto tests", "ruff check ."]
    assert found.checks[0].needs == ("pytest", "pytest-xdist")
    assert (found.runtimes, found.services) == (("3.10", "3.12"), ("postgres",))
    assert found.installs == ("pip install -r dev.txt",)
    assert found.env == {
        "MODE": "test",
        "POSTGRES_USER": "ann",
        "POSTGRES_PASSWORD": "pw",
        "DATABASE_URL": "postgres://ann:pw@127.0.0.1:5432/ann",
    }
    assert ".github/workflows/ci.yml, job test" in found.reasons[0]


def test_tox_is_read_and_never_run(plan):
    found = plan({"tox.ini": TOX})
    assert commands(found) == ["python -m pytest tests", "flake8 src"]
    assert found.installs[:3] == (
        "pip install -r dev.txt",
        "pip install 'Django>=4.2,<5'",
        "pip install '.[test]'",
    )
    assert (found.runtimes, found.env) == (("3.11", "3.12"), {"SETTINGS": "/greenbump/tree/settings"})


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"tox.toml": '[env_run_base]\ncommands = [["pytest", {replace = "posargs", default = ["a"]}]]'},
            ["pytest a"],
        ),
        (
            {"noxfile.py": "@nox.session\ndef tests(s):\n s.run('pytest', 'a b', *s.posargs)"},
            ["pytest 'a b'"],
        ),
        (
            {"Makefile": "T = a\ntest: lint\n\t@pytest $(T)\nlint:\n\tblack .\n"},
            ["pytest a", "black . --check"],
        ),
        ({".gitlab-ci.yml": ".b: {script: [pytest a]}\nunit: {extends: .b}"}, ["pytest a"]),
        ({".travis.yml": "script: coverage run runtests.py"}, ["python runtests.py"]),
        ({".circleci/config.yml": "jobs: {b: {steps: [{run: {command: pytest a}}]}}"}, ["pytest a"]),
        ({"manage.py": "import django", "shop/tests.py": ""}, ["python manage.py test"]),
        (
            {"tox.ini": "[testenv]\ncommands = python -Wd {envbindir}/django-admin.py test"},
            ["python -Wd -m django test"],
        ),
        ({".travis.yml": "script: coverage run django-admin.py test"}, ["python -m django test"]),
        ({"tests/test_a.py": ""}, ["python -m pytest"]),
        ({"tests.py": "def test_a(): pass"}, ["python -m pytest tests.py"]),
        ({"Makefile": "test: test\n\tmake test test test\n", "tox.ini": "[", ".travis.yml": "{"}, []),
    ],
)
def test_each_source_of_python_checks(plan, files, expected):
    assert commands(plan(files)) == expected


@pytest.mark.parametrize(
    ("scripts", "expected"),
    [
        (
            '"test": "npm run lint && nyc --lines 90 mocha -b && codecov", "lint": "eslint --fix ."',
            ["mocha", "eslint ."],
        ),
        ('"test": "cross-env TZ=UTC jest --watchAll --coverage src"', ["jest src"]),
        ('"pretest": "tsc", "test": "vitest"', ["tsc", "tsc && vitest --run"]),
        (
            '"test": "run-s test:*", "test:a": "node a.js", "test:types": "tsc --noEmit"',
            ["node a.js", "tsc --noEmit"],
        ),
        ('"test": "echo none && exit 1", "build": "npm publish", "postbuild": "gh-pages -d dist"', []),
        ('"test": "pnpm -r test"', ["pnpm -r test"]),
    ],
)
def test_package_scripts_are_split_into_checks(plan, scripts, expected):
    assert commands(plan({"package.json": f'{{"scripts": {{{scripts}}}}}'})) == expected


def test_a_project_takes_only_the_steps_of_its_own_folder(plan):
    steps = "[{run: cd api && pytest a}, {run: pytest b, working-directory: web}]"
    files = {
        ".gitea/workflows/a.yml": f"on: push\njobs: {{t: {{steps: {steps}}}}}",
        "api/setup.py": "",
        "web/setup.py": "",
    }
    assert [commands(plan(files, folder)) for folder in ("api", "web")] == [["pytest a"], ["pytest b"]]


def test_overrides_win(plan):
    checks = {"mine": "pytest -x --cov", "style": "./look"}
    found = plan(
        {".github/workflows/ci.yml": WORKFLOW}, checks=checks, env={"MODE": "x"}, services=(), runtime="3.9"
    )
    assert [(c.command, c.kind, c.needs) for c in found.checks] == [
        ("pytest -x --cov", "test", ("pytest", "pytest-cov")),
        ("./look", "lint", ()),
    ]
    assert (found.env["MODE"], found.services, found.runtime) == ("x", (), "3.9")
