"""Tells what a command is for. Only what is recognised here can become a check."""

import re
from dataclasses import dataclass
from typing import Literal

from runs.checks.following import SHIPPING
from runs.checks.shell import Line, without
from runs.checks.values import CheckKind

INSTALL = re.compile(r"(uv )?pip install |uv (pip )?sync\b|(poetry|pdm|pipenv) (install|sync)\b")
PYTHON = r"python (?:-[WX] ?\S+ |-[a-zA-Z]+ )*?"
MODULE = rf"(?:{PYTHON}-m )?"
DJANGO = rf"(?:{PYTHON}\S*manage\.py|django-admin(?:\.py)?|{PYTHON}-m django)"
COVERAGE = (
    r"--(no-)?coverage([.A-Z-].*)?|--collect-?[cC]overage|--experimental-test-coverage|--test-coverage-.*"
)
WATCH = r"--watch(All)?|--ui|--open"
ALL_WORKSPACES = (
    r"(?:(?:npm|pnpm|yarn) (?=.*(?:-r|--recursive|-ws|workspaces?|--filter)\b)|(?:turbo|lerna|nx) )(?:\S+ )*"
)
PLUGINS = {
    r"--(no-)?cov\b": "pytest-cov",
    r"(^|\s)(-n ?(\d|auto|logical)|--numprocesses|--dist\b)": "pytest-xdist",
    r"--timeout\b|^timeout\b": "pytest-timeout",
    r"--reruns\b": "pytest-rerunfailures",
    r"--ds\b|--(reuse|create)-db|--no-?migrations|^django_settings_module": "pytest-django",
    r"asyncio[-_](default_\w+|mode)": "pytest-asyncio",
    r"--benchmark-": "pytest-benchmark",
    r"--(disable|allow-unix)-socket": "pytest-socket",
    r"--html\b": "pytest-html",
    r"--randomly-": "pytest-randomly",
    r"--random-order": "pytest-random-order",
    r"--instafail": "pytest-instafail",
    r"--forked": "pytest-forked",
    r"--mypy\b": "pytest-mypy",
    r"--flake8": "pytest-flake8",
    r"--doctest-(plus|rst)": "pytest-doctestplus",
    r"--hypothesis-": "hypothesis",
    r"^env\b": "pytest-env",
}


@dataclass(frozen=True)
class Tool:
    name: str
    kind: CheckKind | Literal["prepare"]
    pattern: str
    package: str = ""
    flags: str = ""  # Options to drop: they watch, rewrite files, stop early or serve only CI's reports.
    valued: str = ""  # The same, for options with a value.
    add: str = ""  # Added unless the command has it or one of its alternatives, as in "--check|-c".

    def tidy(self, line: Line) -> Line:
        words = without(line.words, self.flags, self.valued)
        if self.add and not any(re.fullmatch(self.add, word) for word in words):
            words.append(self.add.partition("|")[0])
        return line.saying(words)


PYTHON_TOOLS = (
    Tool(
        "pytest",
        "test",
        rf"{MODULE}pytest",
        "pytest",
        r"-x|--exitfirst|--lf|--pdb|--cov-(branch|append)|--no-cov(-on-fail)?|-f|--looponfail|--codspeed",
        r"--cov(-report|-config|-fail-under|-context)?|--maxfail|--junit-?xml|--splits|--group|--color|--html"
        r"|--basetemp",
    ),
    Tool("unittest", "test", rf"{PYTHON}-m unittest", flags="-f|--failfast"),
    Tool("django", "test", rf"{DJANGO} test", flags="--failfast|--keepdb|--pdb"),
    Tool("nose2", "test", rf"{MODULE}nose2", "nose2", "--with-coverage|-C|-F", "--coverage.*"),
    Tool(
        "runner",
        "test",
        rf"{PYTHON}(?:-m )?(?:\S*[/.])?(?:run_?tests?|(?:quick|load_?|all_?)?tests?(?:_\w+)?)(?:\.py)?",
    ),
    Tool("ruff-format", "lint", rf"{MODULE}ruff format", "ruff", "--diff", add="--check"),
    Tool(
        "ruff",
        "lint",
        rf"{MODULE}ruff",
        "ruff",
        r"--(unsafe-|show-)?fix(es|-only)?|--diff|--exit-zero|--watch|--statistics",
        "--(output-)?format",
    ),
    Tool(
        "flake8",
        "lint",
        rf"{MODULE}flake8",
        "flake8",
        "--exit-zero|--count|--statistics|--show-source",
        "--format",
    ),
    Tool("pylint", "lint", rf"{MODULE}pylint", "pylint", "--exit-zero", "--output-format|-f"),
    Tool("black", "lint", rf"{MODULE}black", "black", "--diff|-q|--quiet", add="--check"),
    Tool("isort", "lint", rf"{MODULE}isort", "isort", "--diff", add="--check-only|--check|-c"),
    Tool("mypy", "types", rf"{MODULE}mypy", "mypy", "--install-types|--non-interactive|--pretty"),
    Tool("pyright", "types", rf"{MODULE}pyright", "pyright", "--watch|-w"),
    Tool("basedpyright", "types", rf"{MODULE}basedpyright", "basedpyright", "--watch|-w"),
    Tool("django-check", "lint", rf"{DJANGO} check(?!.*--deploy)"),
    Tool("migrations", "lint", rf"{DJANGO} makemigrations.* --check", add="--dry-run"),
    Tool(
        "prepare",
        "prepare",
        rf"{DJANGO} (?:collectstatic.* --no-?input|compilemessages)"
        r"|cp(?: -\w+)? [\w.]\S* [\w.]\S*$|mkdir -p \w\S*$",
    ),
)
NODE_TOOLS = (
    Tool(
        "jest",
        "test",
        r"jest|node (?:-\S+ )*\S*/jest(?:\.js)?",
        "jest",
        f"{COVERAGE}|{WATCH}|--bail|-b|-u|--updateSnapshot|-o|--onlyChanged",
        "--shard|--coverage(Reporters|Directory)|--bail",
    ),
    Tool(
        "scripts-test", "test", r"(?:react-scripts|craco|react-app-rewired) test", flags=f"{COVERAGE}|{WATCH}"
    ),
    Tool(
        "vitest",
        "test",
        r"vitest(?! bench)",
        "vitest",
        f"{COVERAGE}|{WATCH}|-w|watch|dev|-u|--update",
        "--shard|--bail",
        "--run|run",
    ),
    Tool("mocha", "test", r"_?mocha|ts-mocha", "mocha", f"{WATCH}|-w|--bail|-b"),
    Tool("node-test", "test", r"(?:node|tsx) (?:\S+ )*--test", flags=f"{COVERAGE}|{WATCH}"),
    Tool("ava", "test", r"ava", "ava", f"{WATCH}|-w|--fail-fast|-u|--update-snapshots"),
    Tool("tap", "test", r"tape?|uvu|jasmine|lab|borp|qunit", flags=f"{WATCH}|--bail|--100|--check-coverage"),
    Tool("eslint", "lint", r"eslint", "eslint", "--fix|--cache", "-f|--format|--fix-type|-o|--output-file"),
    Tool(
        "prettier",
        "lint",
        r"prettier",
        "prettier",
        "--write|-w|--cache|-l|--list-different",
        add="--check|-c",
    ),
    Tool("xo", "lint", r"xo", "xo", "--fix"),
    Tool("standard", "lint", r"(?:semi|ts-)?standard", flags="--fix"),
    Tool(
        "biome",
        "lint",
        r"biome (?:ci|check|lint)",
        "@biomejs/biome",
        "--write|--fix|--apply(-unsafe)?|--unsafe",
    ),
    Tool("stylelint", "lint", r"stylelint", "stylelint", "--fix"),
    Tool("oxlint", "lint", r"oxlint", "oxlint", "--fix"),
    Tool("next-lint", "lint", r"next lint", "next", "--fix"),
    Tool("tsc", "types", r"(?:(?:vue-)?tsc|tsgo).* --noEmit", "typescript", f"{WATCH}|-w|--pretty"),
    Tool("tsd", "types", r"tsd", "tsd"),
    Tool("svelte-check", "types", r"svelte-check", "svelte-check", WATCH),
    Tool("build", "build", r"(?:vue-)?tsc", "typescript", f"{WATCH}|-w|--pretty"),
    Tool(
        "build",
        "build",
        r"(?:vite|next|nuxt|astro|react-scripts|ng|nest|parcel) build"
        r"|webpack(?! serve)|rollup|tsup|tsdown|esbuild|unbuild|babel",
        flags=f"{WATCH}|-w",
    ),
    Tool("workspaces", "test", rf"{ALL_WORKSPACES}test"),
    Tool("workspaces-lint", "lint", rf"{ALL_WORKSPACES}lint"),
    Tool("workspaces-types", "types", rf"{ALL_WORKSPACES}type-?check"),
    Tool("build", "build", rf"{ALL_WORKSPACES}build"),
)
# In the scripts that test and build, a command that is not known still belongs, unless it is one of these.
NOISE = re.compile(
    r"(echo|exit|true|printf|open|npm|yarn|pnpm|git|curl|wget|docker\S*"
    r"|nyc|c8|codecov|coveralls|husky|nodemon"
    r"|playwright|cypress|karma|wdio"
    r"|ssh|scp|rsync|aws|gcloud|kubectl|vercel|netlify|firebase|wrangler|np|if|fi|for|done)(\s|$)"
    r"|.*(coveralls|codecov|--watch)"
)
UNKNOWN_TEST, UNKNOWN_BUILD = Tool("test", "test", ""), Tool("build", "build", "")
HOUSEKEEPING = re.compile(
    r"(rm|rimraf|del|del-cli|mkdirp?|cp|cpy|mv|shx|touch|chmod)\s|prisma generate|svelte-kit sync"
)


def recognise(line: Line, ecosystem: str) -> Tool | None:
    if not line.is_literal or re.search(r" --(version|help|collect-only|co)\b", line.text):
        return None
    for tool in PYTHON_TOOLS if ecosystem == "python" else NODE_TOOLS:
        if re.match(rf"(?:{tool.pattern})(?:\s|$)", line.text):
            return tool
    if (
        ecosystem == "python"
        or "package.json" not in line.source
        or NOISE.match(line.text)
        or SHIPPING.search(line.text)
    ):
        return None
    if re.fullmatch(r"(pre|post)?(build|compile)(:.*)?", line.script):
        return UNKNOWN_BUILD
    if re.fullmatch(r"pre(test|unit)\S*", line.script) or HOUSEKEEPING.match(line.text):
        return Tool("prepare", "prepare", "")
    if (
        re.fullmatch(r"lint\S*|test:(lint|format|style|types?)", line.script)
        and "fix" not in f"{line.script} {line.text}"
    ):
        return Tool(line.words[0], "lint", "")
    return UNKNOWN_TEST if re.fullmatch(r"(tests?|unit|spec)([:_-].*)?", line.script) else None


def pytest_plugins(options: str) -> list[str]:
    """The packages that bring the options on a command line, or the settings in a configuration."""
    return [name for pattern, name in PLUGINS.items() if re.search(pattern, options, re.MULTILINE | re.I)]
