"""Gate 4: what decides whether the checks pass is not the repair's to change."""

import doctest
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pathspec import GitIgnoreSpec

from runs.checks.values import Plan
from runs.verify.facts import FileChange, lines
from runs.verify.patterns import patterns
from runs.verify.sections import SHARED, changed_keys
from runs.verify.sensitive import LINT_FILES
from runs.verify.trees import CODE
from runs.verify.values import Gate
from runs.wording import listed

TEST = "a test"
# Patterns as in .gitignore, in lower case. The first kind that matches counts.
PATTERNS = {
    "test configuration": """
        pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc
        sitecustomize* usercustomize* *.pth *.dist-info/ *.egg-info/ __pycache__/ *.pyc node_modules/
        jest.config.* vitest.config.* vitest.workspace.* .mocharc* mocha.opts ava.config.* karma.conf.*
        playwright.config.* cypress.config.* .nycrc* .c8rc* .taprc .env.test*""",
    "a CI file": """
        .github/ .gitea/ .forgejo/ .gitlab/ .gitlab-ci.yml .circleci/ .travis.yml .buildkite/ .husky/
        azure-pipelines.yml bitbucket-pipelines.yml jenkinsfile .drone.yml .woodpecker*
        .pre-commit-config.yaml""",
    "the Makefile": "makefile gnumakefile *.mk justfile taskfile.yml",
    "CODEOWNERS": "codeowners",
    "git's own settings": ".git .gitattributes .gitmodules",
    "a registry setting": """
        .npmrc .yarnrc .yarnrc.yml .pnpmfile.* pip.conf pip.ini uv.toml poetry.toml pdm.toml""",
    "the runtime version": """
        .python-version .nvmrc .node-version .tool-versions runtime.txt mise.toml .mise.toml""",
    "Greenbump's settings": "greenbump.toml",
    TEST: """
        test/ tests/ /testing/ /spec/ /specs/ /e2e/ /cypress/ *_tests/ *-tests/ __tests__/ __mocks__/
        __snapshots__/ __fixtures__/ testdata/ test_data/ test-data/ test_*.py *_test.py *_tests.py
        tests_*.py test.py tests.py conftest.py *.test.* *.spec.* test.*js test.ts test-*.*js *-test.*js
        *_test.*js *.snap setuptests.* jest.setup.* vitest.setup.* /fixtures/ golden/ *.golden
        *.approved.* testutil*.py testhelper*.py testutils/ test_utils/ test-utils/ test-utils.*""",
}
KEYS = {
    "pyproject.toml": """
        tool.pytest tool.coverage tool.tox tool.poe tool.taskipy tool.pdm.scripts tool.pdm.source
        tool.hatch.envs.*.scripts tool.uv.index* tool.uv.extra-index-url tool.uv.find-links
        tool.uv.sources tool.poetry.source tool.poetry.dependencies.python tool.poetry.plugins.pytest11
        project.requires-python project.entry-points.pytest11 build-system.build-backend
        build-system.backend-path""",
    "package.json": """
        scripts config jest mocha ava vitest tap nyc c8 engines packageManager volta publishConfig""",
    "setup.cfg": "tool:pytest coverage:* tox:* testenv* aliases options.python_requires *.pytest11",
}
# Source that tests name in order to load it.
NO_DATA = (".vue", ".svelte", ".pyi", ".pyx", ".c", ".cpp", ".rs", ".html", ".jinja", ".j2", ".css", ".md")
SCRIPT = re.compile(r"(?:^|[;&|]\s*|\b(?:python[\d.]*|node|sh|bash|coverage run)\s+)([\w./-]*[./][\w./-]+)")


@dataclass(frozen=True)
class Protection:
    dependency_files: Collection[str] = ()
    scripts: Collection[str] = ()
    listed: tuple[str, ...] = ()  # The policy's.
    naming: Callable[[str], Sequence[str]] = lambda _: ()  # The base's files that hold these words.

    def kind(self, path: str) -> str | None:
        """What makes a whole file protected, if anything does."""
        if GitIgnoreSpec.from_lines(self.listed).match_file(path):
            return "protected by the policy"
        if path in self.dependency_files:
            return None
        if kind := _by_name(path):
            return kind
        return "a test script" if path in self.scripts else TEST if self._is_test_data(path) else None

    def in_tests(self, words: str) -> bool:
        return any(_by_name(path) == TEST for path in self.naming(words))

    def _is_test_data(self, path: str) -> bool:
        """A file that is no code, where tests name it or else its folder, and no other code does."""
        folder, name = posixpath.split(path)
        if path.endswith((*CODE, *NO_DATA)) or name in SHARED or LINT_FILES.match_file(path):
            return False
        folder = posixpath.basename(folder)
        quoted = [f"{quote}{folder}{end}" for quote in "'\"" for end in (quote, "/") if folder]
        for spellings in ([name], quoted):
            if readers := [one for words in spellings for one in self.naming(words) if one.endswith(CODE)]:
                return all(_by_name(reader) == TEST for reader in readers)
        return False

    def objection(self, path: str, old: bytes | None, new: bytes | None) -> str | None:
        if kind := self.kind(path):
            return f"{path} is {kind}"
        name = posixpath.basename(path)
        if name in SHARED and (keys := changed_keys(path, old, new, KEYS[name].split())):
            return f"{listed(keys)} in {path} is protected"
        return None


def _by_name(path: str) -> str | None:
    return next((kind for kind, text in PATTERNS.items() if patterns(text).match_file(path.lower())), None)


def test_scripts(plans: Iterable[Plan]) -> frozenset[str]:
    """The repository's own programs that its test commands start."""
    return frozenset(
        posixpath.normpath(f"{plan.folder}/{script}")
        for plan in plans
        for command in (*plan.setup, *(check.command for check in plan.checks if check.kind == "test"))
        for script in SCRIPT.findall(command)
    )


def gate(changes: Sequence[FileChange], protection: Protection, proposed: Mapping[str, str]) -> Gate:
    """`proposed` holds the reason for each test that the agent asked to change."""
    tests = {
        c.path: proposed[c.path] for c in changes if c.path in proposed and protection.kind(c.path) == TEST
    }
    plain = replace(protection, naming=lambda _: ())  # `after_bump` may well write a file that a test reads.
    objections = [
        (protection if c.repaired else plain).objection(c.path, c.base, c.final)
        for c in changes
        if c.path not in tests
    ]
    if faults := tuple(f"{objection}, and was changed." for objection in objections if objection):
        return Gate(4, "failed", faults[0], faults[1:])
    tests |= {change.path: "its doctests differ" for change in changes if _loses_doctests(change)}
    if tests:
        details = tuple(f"{path}: {reason}" for path, reason in tests.items())
        return Gate(
            4, "unproven", f"Tests had to change, in {listed(tests)}. Read those changes first.", details
        )
    return Gate(4, "passed", "No test, test setting, CI file or other protected file changed.")


def _loses_doctests(change: FileChange) -> bool:
    def examples(content: bytes | None) -> set[tuple[str, str]]:
        found = doctest.DocTestParser().get_examples("\n".join(lines(content)))
        return {(one.source, one.want.partition('"""')[0] + str(one.options)) for one in found}

    if b">>> " not in (change.base or b""):
        return False
    try:
        return not examples(change.base) <= examples(change.final)
    except ValueError:  # Badly indented, so no runner takes them for tests.
        return False
