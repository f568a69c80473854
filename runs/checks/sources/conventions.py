"""What a project's layout and configuration suggest, as commands that a person would try first."""

import re
import shlex
from collections.abc import Iterator

from runs.checks.shell import Line, split
from runs.checks.sources.documents import Folder, table, texts

TEST_FILES = (
    "test*.py",
    "*_test.py",
    "test*/**/*.py",
    "*/test*.py",
    "*/test*/**/*.py",
    "*/*/test*.py",
    "*/*/test*/*.py",
)
RUNNERS = ("runtests.py", "run_tests.py", "tests/runtests.py", "tests/run_tests.py")
# A tool, the files that configure it, and the command.
LINTERS = (
    ("ruff", ("ruff.toml", ".ruff.toml"), "ruff check ."),
    ("flake8", (".flake8",), "flake8"),
    ("black", (), "black --check ."),
    ("mypy", ("mypy.ini", ".mypy.ini"), "mypy ."),
)


def pytest_settings(folder: Folder) -> str:
    """pytest's configuration, a setting a line. It is empty only where there is none."""
    tool = table(folder.data("pyproject.toml"), "tool")
    holders = [(folder.data(file), "pytest") for file in ("pytest.toml", "pytest.ini", ".pytest.ini")]
    holders += [(table(tool, "pytest"), "ini_options"), (tool, "pytest"), (folder.data("tox.ini"), "pytest")]
    for holder, key in [*holders, (folder.data("setup.cfg"), "tool:pytest")]:
        if key in holder:
            return "\n".join(
                ["[pytest]", *(f"{k} = {' '.join(texts(v))}" for k, v in table(holder, key).items())]
            )
    return ""


def python_lines(folder: Folder, declared: set[str]) -> Iterator[Line]:
    command, reason = _python_tests(folder, declared)
    yield from split(command, Line((), reason, folder.name))
    sections = {
        *table(folder.data("pyproject.toml"), "tool"),
        *folder.data("setup.cfg"),
        *folder.data("tox.ini"),
    }
    for tool, files, command in LINTERS:
        if tool in declared and (tool in sections or folder.find(*files) or tool != "mypy"):
            if tool == "mypy" and "files" in _mypy_settings(folder):
                command = "mypy"
            yield from split(command, Line((), f"the dependency on {tool}", folder.name))


def _mypy_settings(folder: Folder) -> set[str]:
    holders = [
        *map(folder.data, ("mypy.ini", ".mypy.ini", "setup.cfg")),
        table(folder.data("pyproject.toml"), "tool"),
    ]
    return {key for holder in holders for key in table(holder, "mypy")}


def _python_tests(folder: Folder, declared: set[str]) -> tuple[str, str]:
    tests = [name for name in folder.find(*TEST_FILES) if not name.startswith(".")]
    if pytest_settings(folder):
        return "python -m pytest", "pytest's configuration"
    if runners := folder.find(*RUNNERS):
        return f"python {runners[0]}", f"the script {folder.path(runners[0])}"
    managers = [name for name in folder.find("manage.py", "*/manage.py") if "django" in folder.text(name)]
    if (
        tests
        and managers
        and "pytest-django" not in declared
        and not folder.find("conftest.py", "*/conftest.py")
    ):
        home = managers[0].removesuffix("manage.py")
        if not home or any(name.startswith(home) for name in tests):
            return (
                f"cd {shlex.quote(home or '.')} && python manage.py test",
                f"Django's {folder.path(managers[0])}",
            )
    if any(re.search(r"(^|/)(test_\w*|\w*_test)\.py$", name) for name in tests):
        return "python -m pytest", f"test files such as {folder.path(tests[0])}"
    named = [name for name in tests if re.search(r"^\s*def test", folder.text(name), re.MULTILINE)][:50]
    return (
        (shlex.join(["python", "-m", "pytest", *named]), f"the tests in {folder.path(named[0])}")
        if named
        else ("", "")
    )


def node_lines(folder: Folder, declared: set[str]) -> Iterator[Line]:
    if (
        "typescript" in declared
        and folder.find("tsconfig.json")
        and '"references"' not in folder.text("tsconfig.json")
    ):
        yield from split("tsc --noEmit", Line((), folder.path("tsconfig.json"), folder.name))
    if "eslint" in declared and (found := folder.find("eslint.config.*", ".eslintrc*")):
        yield from split("eslint .", Line((), folder.path(found[0]), folder.name))
    for linter in sorted(declared & {"xo", "standard"}):
        yield from split(linter, Line((), f"the dependency on {linter}", folder.name))
    for runner in [name for name in ("vitest", "jest", "mocha", "ava") if name in declared][:1]:
        yield from split(runner, Line((), f"the dependency on {runner}", folder.name))
