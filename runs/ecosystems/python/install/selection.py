"""Which of a project's files, extras and groups its checks need."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from packaging.utils import canonicalize_name

from runs.ecosystems.python.install import lines
from runs.ecosystems.python.install.job import Job
from runs.ecosystems.python.install.offers import Offers, read_offers
from runs.ecosystems.python.install.resolver import name_of
from runs.ecosystems.python.install.values import Selection

ROLES = {
    "aside": r"docs?|documentation|sphinx|mkdocs|rtd|release|publish|deploy|bench\w*|examples?"
    r"|min\w*|lowest|oldest|gpu|cuda\d*|win\w*|mac\w*|pypy\d*|py2\d*|constraints?|upstream|nightly",
    "test": r"\w*tests?|testing",
    "lint": r"lint\w*|typing|types?|typecheck\w*|mypy|style|flake8|checks?|qa|quality",
    "dev": r"dev|devel|develop|development|local|ci",
    "production": r"prod|production",
    "base": r"base|common|main|core|default|app|runtime|install",
}
FILLER = {"requirements", "requirement", "requires", "reqs", "txt", "in", "pip", "lock", "frozen", ""}
# CI installs these to drive or publish a build, and no check needs them.
DRIVERS = re.compile(
    r"pip|pip-tools|pipx|pipenv|poetry.*|pdm.*|uv|hatch|flit|tox.*|nox.*|virtualenv|pre-commit.*|wheel|setuptools"
    r"|build|twine|cibuildwheel|codecov.*|.*coveralls|codacy-coverage|sphinx.*|mkdocs.*|safety|pip-audit"
)


def role(name: str) -> str:
    """What a file, extra or group is for, going by its name."""
    words = set(re.split(r"[^a-z0-9]+", name.lower())) - FILLER
    matching = (key for key, pattern in ROLES.items() if any(re.fullmatch(pattern, word) for word in words))
    return next(matching, "other") if words else "base"


def select(job: Job, locked: bool) -> tuple[Selection, list[str]]:
    """The selection, and a reason for each part of it. A `locked` project's manager reads its manifests."""
    offers, asked = read_offers(job, locked), lines.parse(job.setup.plan.installs)
    names = [*offers.files, *offers.extras, *offers.groups]
    lints = any(check.kind in ("lint", "types") for check in job.setup.plan.checks)
    roles = {"test", *(["lint"] if lints else [])}
    if not any(role(name) == "test" for name in names):
        roles.add("dev")
    reasons: list[str] = []

    def choose(kind: str, offered: Sequence[str], named: Sequence[str]) -> tuple[str, ...]:
        spelt = {canonicalize_name(name) for name in named}
        by_ci = [n for n in offered if (canonicalize_name(n) in spelt or lines.EVERY in named)]
        by_ci = [name for name in by_ci if role(name) != "aside"]
        by_name = [name for name in offered if role(name) in roles and name not in by_ci]
        reasons.extend(f"The {kind} {name} is installed, as CI or tox installs it." for name in by_ci)
        reasons.extend(f"The {kind} {name} is installed, going by its name." for name in by_name)
        return (*by_ci, *by_name)

    base = runtime_files(offers.files)
    named_files = [name for name in asked.files if name.endswith((".txt", ".in")) and job.text(name)]
    side = [name for name in dict.fromkeys([*offers.files, *named_files]) if name not in base]
    files = _with_pairs([*base, *choose("file", [] if locked else side, named_files)], offers.files)
    # setup.py may compute its extras.
    unseen = [name for name in asked.extras if name != lines.EVERY and job.text("setup.py")]
    extras = choose("extra", list(dict.fromkeys([*offers.extras, *unseen])), [*asked.extras, *asked.groups])
    groups = choose("group", offers.groups, asked.groups)
    editable = locked or (offers.buildable and (asked.project or not base or _is_library(job)))
    loose = _loose(job, asked, offers, groups, reasons)
    constraints = tuple(n for n in dict.fromkeys(asked.constraints) if role(n) != "aside" or _plain(n))
    constraints = tuple(name for name in constraints if job.text(name))
    return Selection(files, constraints, extras, groups, loose, editable=editable), reasons


def runtime_files(files: Sequence[str]) -> list[str]:
    for wanted in ("base", "production"):
        if found := [name for name in files if role(name) == wanted]:
            return found
    return list(files) if len(files) == 1 and role(files[0]) != "aside" else []


def _plain(name: str) -> bool:
    return posixpath.basename(name) == "constraints.txt"


def _is_library(job: Job) -> bool:
    sources = job.space.tree / job.path("src")
    return job.setup.project.library or sources.is_dir() or bool(job.text("setup.py"))


def _with_pairs(chosen: Sequence[str], files: Sequence[str]) -> tuple[str, ...]:
    """An input and what was compiled from it go together, so that an install notices if they disagree."""
    stems = {posixpath.splitext(name)[0] for name in chosen}
    return tuple(dict.fromkeys([*chosen, *(n for n in files if posixpath.splitext(n)[0] in stems)]))


def _loose(
    job: Job, asked: lines.Asked, offers: Offers, groups: Sequence[str], reasons: list[str]
) -> tuple[str, ...]:
    found: dict[str, str] = {}
    for requirement, why in _wishes(job, asked, offers, groups):
        name = name_of(requirement)
        if name not in found and name != offers.name:
            found[name] = requirement
            reasons.append(f"{requirement} is installed, {why}.")
    return tuple(found.values())


def _wishes(job: Job, asked: lines.Asked, offers: Offers, groups: Iterable[str]) -> Iterator[tuple[str, str]]:
    plan = job.setup.plan
    declared = {dependency.name for dependency in job.setup.project.dependencies}
    for group in groups:
        yield from ((line, f"from the group {group}") for line in offers.unknown_to_uv.get(group, ()))
    yield from ((line, "from tests_require") for line in offers.tests_require)
    for requirement in asked.loose:
        name = canonicalize_name(requirement.name)
        # A matrix of CI's names several ranges for a package, and the project's own range is the one to try.
        ranges = {r.specifier for r in asked.loose if canonicalize_name(r.name) == name}
        if not DRIVERS.fullmatch(name):
            bare = name in declared or len(ranges) > 1
            yield name if bare else str(requirement), "as CI or tox installs it"
    for check in plan.checks:
        yield from ((name, f"for the check {check.name}") for name in check.needs)
    if any(re.search(r"\bpip3?\b", line) for line in (*plan.setup, plan.after_bump or "")):
        yield "pip", "for the set-up commands"
