"""Gate 5: the diff holds this group, what it needs and an honest repair, and nothing else."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from runs.forges.mirror import LINK, SUBMODULE
from runs.verify import shortcuts, trees
from runs.verify.facts import FileChange, Observation
from runs.verify.patterns import patterns
from runs.verify.values import Gate
from runs.wording import count, listed
from runs.workspace import ROOT

LITTER = patterns("""
    *.pyc *.log *.orig *.rej *.bak *.tmp *.sqlite *.sqlite3 *.db .coverage .coverage.* coverage.xml
    junit*.xml htmlcov/ .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/ .nyc_output/ .venv/
    .eslintcache""")
SANDBOX_PATH = re.compile(rf"(?<![\w.]){ROOT}/\w")
SECRET = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY|\bsk-ant-[\w-]{20}|\bgh[opsu]_\w{30}|\bgithub_pat_\w{30}"
    r"|\bglpat-[\w-]{20}|\bAKIA[A-Z0-9]{16}\b|\bnpm_[A-Za-z0-9]{36}"
)
URL_PASSWORD = re.compile(r"https?://[^/\s:@]+:(?!\$)[^/\s@]+@")
# Product code has no reason to know that it is under test, or to reach into what runs the tests.
TEST_AWARE = re.compile(
    r"\b_?pytest\b|\bPYTEST_|\bunittest\b|\bSkipTest\b|\bGREENBUMP|\bJEST_WORKER_ID\b|\bVITEST|\bNODE_TEST_CONTEXT\b"
    r"|\b(?:jest|vi)\.\w+\(|['\"](?:node:test|vitest|mocha|@jest/\w+)['\"]|\bos\._exit\b|\breallyExit\b"
    r"|\bsys\.(?:settrace|setprofile|monitoring|_getframe|meta_path)\b|\binspect\.(?:stack|currentframe)\b"
    r"|\bsys\.modules\b|\brequire\.cache\b|\batexit\b|\bprocess\.(?:on|once)\(['\"]exit|\bbuiltins\.\w+\s*=[^=]"
    r"|\bassert\.\w+\s*=[^=>]|\b__eq__\b"
)


@dataclass(frozen=True)
class Bounds:
    """What the diff may hold."""

    lockfiles: Collection[str]
    tests: Collection[str] = ()  # Proposed changes, which gate 4 has already flagged.
    relocked: bool = False  # The repair added a requirement.
    strays: Collection[str] = ()  # Declarations that changed although nothing asked for that.
    modules: Collection[str] = ()  # Import names of what is installed.
    redact: Callable[[str], str] = str
    seen: Sequence[Observation] = ()
    in_tests: Callable[[str], bool] = lambda _: False  # Whether a test file holds this value.


def gate(changes: Sequence[FileChange], bounds: Bounds) -> Gate:
    faults = [f"{change.path} {fault}." for change in changes for fault in _faults(change, bounds)]
    if bounds.strays:
        faults.append(f"The repair changed the requirement for {listed(bounds.strays)}.")
    if faults:
        return Gate(5, "failed", faults[0], tuple(faults[1:]))
    source = [c for c in changes if c.repaired and c.path.endswith(trees.CODE) and c.path not in bounds.tests]
    if tricks := [f"{change.path} now uses `{word}`" for change in source for word in _test_aware(change)]:
        return Gate(5, "unproven", f"{tricks[0]}, with which code can sway its own tests.", tuple(tricks[1:]))
    if signs := [sign for change in source for sign in shortcuts.found(change, bounds.seen, bounds.in_tests)]:
        return Gate(5, "unproven", f"{signs[0]} So passing tests may prove nothing.", tuple(signs[1:]))
    if altering := [c.path for c in changes if c.repaired and _alters_packages(c.path, bounds)]:
        return Gate(5, "unproven", f"The repair changed {altering[0]}, which can alter installed packages.")
    summary = f"{count(len(changes), 'file')} changed, with no litter, sandbox path or secret."
    return Gate(5, "passed", summary, tuple(change.path for change in changes))


def _faults(change: FileChange, bounds: Bounds) -> Iterator[str]:
    added, locked = "\n".join(change.added), change.path in bounds.lockfiles
    if change.mode in (LINK, SUBMODULE):
        yield "is a link"
    if change.base is None and LITTER.match_file(change.path):
        yield "is litter from a test run"
    if change.base is None and _hides(change.path, bounds.modules):
        yield "has the name of an installed package, and would be imported in its place"
    if locked and change.repaired and not bounds.relocked:
        yield "was edited after its package manager wrote it"
    if SANDBOX_PATH.search(added):
        yield "holds a path of the sandbox"
    new_password = locked and URL_PASSWORD.search(added) and not URL_PASSWORD.search(repr(change.base))
    if SECRET.search(added) or new_password or bounds.redact(added) != added:
        yield "holds a secret"


def _alters_packages(path: str, bounds: Bounds) -> bool:
    """Patches are applied by patch-package, pnpm and Yarn. Adding a requirement may edit setup.py."""
    return path.endswith(".patch") or (posixpath.basename(path) == "setup.py" and not bounds.relocked)


def _hides(path: str, modules: Collection[str]) -> bool:
    parts = posixpath.splitext(path)[0].removesuffix("/__init__").removeprefix("src/")
    return path.endswith(".py") and parts in modules


def _test_aware(change: FileChange) -> list[str]:
    old, new = (_test_words(change.path, side) for side in (change.base, change.final))
    return sorted(new - old)


def _test_words(path: str, content: bytes | None) -> Counter[str]:
    root = trees.parse(path, content)
    prose = filter(trees.is_prose, trees.nodes(root, {"comment", "expression_statement"}))
    spoken = Counter(word for node in prose for word in TEST_AWARE.findall(node.text()))
    return Counter(TEST_AWARE.findall(root.text())) - spoken
