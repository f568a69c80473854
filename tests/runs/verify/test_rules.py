from pathlib import Path

import pytest

from runs.checks.values import Check, CheckResult, Plan, TestResult
from runs.ecosystems.installing import Installed
from runs.ecosystems.values import Project
from runs.triage.policy import load_policy
from runs.verify import others, protected, sensitive, suite, terms, tidy
from runs.verify.facts import FileChange, Observation, Pair

PROJECT = Project("python", ".", "pip")


def repaired(path, old, new, **fields):
    return FileChange(path, old and old.encode(), old and old.encode(), new.encode(), **fields)


@pytest.mark.parametrize(
    "path",
    [
        "pkg/tests/data.json", "src/a.test.ts", "Tests/Helper.py", "shop/tests.py", "web/jest.config.js",
        "GNUmakefile", ".github/CODEOWNERS", "web/.npmrc", ".nvmrc",
        "sitecustomize.py", "run_all.py", "contracts/a.json",
    ],
)  # fmt: skip
def test_protected_files(path):
    scripts = protected.test_scripts(
        [Plan(checks=(Check("test", "test", "python run_all.py --fast app.py"),))]
    )
    guard = protected.Protection(scripts=scripts, listed=("contracts/",))
    assert protected.gate([repaired(path, "old", "new")], guard, {}).status == "failed"
    assert protected.gate([repaired("app.py", "old", "new")], guard, {}).status == "passed"


@pytest.mark.parametrize(
    ("path", "old", "new", "status"),
    [
        ("package.json", '{"scripts": {"test": "jest"}}', '{"scripts": {"test": "true"}}', "failed"),
        (
            "package.json",
            '{"scripts": {"test": "jest"}}',
            '{"type": "module", "scripts": {"test": "jest"}}',
            "passed",
        ),
        (
            "pyproject.toml",
            '[project]\nrequires-python = ">=3.9"',
            '[project]\nrequires-python = ">=3.12"',
            "failed",
        ),
        ("pyproject.toml", "[tool.pytest.ini_options]\na = 1", "not toml", "failed"),
        ("setup.cfg", "[tool:pytest]\naddopts =", "[tool:pytest]\naddopts = -k x", "failed"),
        ("lib.py", '"""\n>>> f()\n1\n"""', '"""\n>>> f()\n2\n"""', "unproven"),
        ("lib.py", '"""\n>>> f()\n1\n"""\nold = 1', '"""\n>>> f()\n1\n"""\nnew = 1', "passed"),
        ("tests/requirements.txt", "a==1", "a==2", "passed"),
    ],
)
def test_shared_files_are_protected_by_key(path, old, new, status):
    guard = protected.Protection(dependency_files={"tests/requirements.txt"})
    assert protected.gate([repaired(path, old, new)], guard, {}).status == status


def test_only_a_test_can_be_proposed():
    for path, status in (("tests/test_a.py", "unproven"), ("pytest.ini", "failed")):
        assert (
            protected.gate([repaired(path, "a", "b")], protected.Protection(), {path: "Why."}).status
            == status
        )


@pytest.mark.parametrize(
    "change",
    [
        repaired("link", None, "../outside", mode="120000"),
        repaired("uv.lock", "a", "b"),
        FileChange("uv.lock", b"", *[b"https://user:made-up@index.invalid/a.whl"] * 2),
    ],
)
def test_links_and_touched_lockfiles_are_untidy(change):
    assert tidy.gate([change], tidy.Bounds({"uv.lock"})).status == "failed"


@pytest.mark.parametrize(
    ("path", "new"),
    [("shop/migrations/0001.py", "x"), ("Dockerfile", "x"), ("mypy.ini", "x"), ("a.py", "x  # type: ignore")],
)
def test_sensitive_repairs_are_concerns(path, new):
    assert (
        len(list(sensitive.concerns([repaired(path, "old", new), repaired("b.py", "# noqa", "y # noqa")])))
        == 1
    )


@pytest.mark.parametrize(
    ("path", "naming", "kind"),
    [
        ("cases/a.json", {"a.json": ["tests/test_a.py", "README.md"]}, "a test"),
        ("cases/a.json", {'"cases"': ["conftest.py"]}, "a test"),
        ("cases/a.json", {"a.json": ["tests/test_a.py", "app.py"]}, None),
        ("cases/a.json", {}, None),
        ("app.js", {"app.js": ["test/app.js"]}, None),
    ],
)
def test_data_is_a_test_when_only_tests_name_it(path, naming, kind):
    assert protected.Protection(naming=lambda words: naming.get(words, ())).kind(path) == kind


def test_a_repair_that_patches_an_installed_package_is_no_proof():
    change = repaired("patches/acme+2.0.0.patch", None, "+exports.parse = exports.loads")
    assert tidy.gate([change], tidy.Bounds(())).status == "unproven"


def test_a_suite_that_finishes_on_neither_side_is_no_proof():
    cut = CheckResult(Check("test", "test", "pytest"), 137, "", 0, "deadline", {"a": TestResult("passed")})
    (gate,) = suite.gates(Observation(PROJECT, (), (), (), (Pair(cut, cut),)))
    assert gate.status == "unproven" and "time limit" in gate.summary


def observed(kind, before, after):
    results = [
        CheckResult(Check("check", kind, "make check"), code, "", 0, findings=found)
        for code, found in (before, after)
    ]
    return Observation(PROJECT, (), (), (), (Pair(*results),))


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ((0, None), (1, None), "failed"),
        ((1, None), (1, None), "skipped"),
        ((1, ("a",)), (1, ("a",)), "passed"),
        ((1, ("a",)), (1, ("a", "a")), "failed"),
        ((1, ("a",)), (2, None), "failed"),
        ((1, None), (0, None), "passed"),
    ],
)
def test_another_check_may_be_no_worse(before, after, status):
    assert [gate.status for gate in others.gates(observed("lint", before, after), [])] == [status]


@pytest.mark.parametrize(("codes", "status"), [((0, 0), "passed"), ((0, 1), "failed"), ((1, 1), "unproven")])
def test_a_runner_that_gives_only_an_exit_code(codes, status):
    (gate,) = suite.gates(observed("test", *((code, None) for code in codes)))
    assert gate.status == status and "code" in gate.summary


@pytest.mark.parametrize(
    ("old", "new", "supported", "policy", "words"),
    [
        ({"license": "BSD License"}, {"license": "BSD-3-Clause"}, (), "", None),
        ({"license": "MIT"}, {"license": "BUSL-1.1"}, (), "", "changes its licence"),
        ({"license": "GPL-2.0"}, {"license": "GPL-3.0-only"}, (), "", "changes its licence"),
        ({}, {"license": "AGPL-3.0"}, (), 'licenses.deny = ["AGPL*"]', "licenses.deny"),
        ({}, {"license": "MIT OR AGPL-3.0"}, (), 'licenses.deny = ["AGPL*"]', None),
        ({}, {"license": "MPL-2.0"}, (), 'licenses.allow = ["MIT"]', "licenses.allow"),
        ({}, {"install_script": True}, (), "", "new script"),
        ({"runtime": ">=3.8"}, {"runtime": ">=3.10"}, (), "", "does not say"),
        ({"runtime": ">=3.8"}, {"runtime": ">=3.10"}, ("3.9", "3.12"), "", "supports 3.9"),
        ({"runtime": ">=3.8"}, {"runtime": ">=3.10"}, ("3.11",), "", None),
    ],
)
def test_changed_terms_are_concerns(old, new, supported, policy, words):
    sides = [
        (Installed("acme", version, Path(), "", **facts),) for version, facts in (("1", old), ("2", new))
    ]
    found = [
        text
        for _, text in terms.concerns(
            Observation(PROJECT, (), *sides, supported=supported), load_policy(policy)
        )
    ]
    assert [words in text for text in found] == ([True] if words else [])


def test_a_headline_is_the_errors_own_words_and_never_a_frame():
    assert (
        suite.headline("Error:\n  the sum is wrong\n    at total (app.js:1:1)") == "Error: the sum is wrong"
    )
    assert suite.headline("Error:\n    at total (app.js:1:1)") == "Error:"
