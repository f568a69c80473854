"""Works out how a project is checked, from the repository's own files."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runs.checks.following import SHIPPING, Follower
from runs.checks.recognising import INSTALL, Tool, pytest_plugins, recognise
from runs.checks.shell import Line, fill, split
from runs.checks.sources import ci, conventions
from runs.checks.sources.ci import Job, Service
from runs.checks.sources.documents import Folder
from runs.checks.values import Check, CheckKind, Overrides, Plan
from runs.ecosystems.values import Project
from runs.workspace import TREE

CHECKING = re.compile(
    r"(unit-?)?tests?|check|lint\w*|style|flake8|ruff|mypy|pyright|typ(e|es|ing)|type[-_:]?check"
)
SCRIPTS = (
    "test",
    "test:unit",
    "test:ci",
    "unit",
    "lint",
    "typecheck",
    "type-check",
    "check-types",
    "types",
    "build",
)
SPECIAL = re.compile(
    r"e2e|end.to.end|integration|browser|bench|fuzz|smoke|nightly|docs?\b|example|downstream|min(imum|imal)?\b|lowest|oldest|mysql"
)
# These steer installers, terminals or the CI service. The sandbox has its own.
FOREIGN = re.compile(
    r"PATH|HOME|CI|TERM|TOX\w*|VIRTUAL_ENV|\w*COLORS?|\w*_PROXY|PYTHON(HOME|PYCACHEPREFIX)|\w*_FORMAT"
    r"|(PIP|UV|POETRY|PDM|PIPENV|NPM|YARN|LD|GREENBUMP|GITHUB|GH|CODECOV|COVERALLS|TWINE|PYPI)_\w*|NODE_AUTH_TOKEN",
    re.I,
)
MANIFESTS = {
    "python": ("pyproject.toml", "setup.py", "requirements.txt"),
    "javascript": ("package-lock.json", "yarn.lock"),
}


@dataclass(frozen=True)
class Step:
    """A check as one job runs it, after the lines that prepare for it."""

    tool: Tool
    lines: tuple[Line, ...]
    job: Job


def infer(root: Path, project: Project, overrides: Overrides) -> Plan:
    folder, follower = Folder(root, project.folder), Follower(root)
    jobs = [_followed(job, follower, folder, project) for job in _jobs(folder, follower, project)]
    steps = _choose([list(_steps(job, project.ecosystem)) for job in jobs])
    main = next((step for step in steps if step.tool.kind == "test"), None)
    services = _services(main) if main else ()
    env = (
        {**_service_env(services), **_usable(main.lines[-1], services), **overrides.env}
        if main
        else dict(overrides.env)
    )
    if overrides.checks is None:
        checks = _named([_check(step, folder, env, overrides) for step in steps])
    else:
        checks = tuple(
            _given(name, command, folder, follower, project) for name, command in overrides.checks.items()
        )
    used = [step.job for step in sorted(steps, key=lambda step: step is not main)]
    kinds = tuple(dict.fromkeys(each.kind for each in services if each.kind))
    return Plan(
        folder=project.folder,
        checks=checks,
        runtime=overrides.runtime,
        runtimes=_runtimes([*used, *jobs], project.ecosystem),
        installs=tuple(dict.fromkeys(line for job in used for line in _installs(job, folder))),
        setup=overrides.setup,
        env=env,
        services=kinds if overrides.services is None else overrides.services,
        image=overrides.image,
        after_bump=overrides.after_bump,
        reasons=tuple(_reasons(checks, services if overrides.services is None else ())),
    )


def _jobs(folder: Folder, follower: Follower, project: Project) -> Iterator[Job]:
    """Every source of commands, the most trustworthy first."""

    def job(command: str, versions: Sequence[str] = ()) -> Job:
        return Job(
            command,
            tuple(split(command, Line((), command, folder.name))),
            (),
            tuple(("python", v) for v in versions),
        )

    found = [
        each for each in ci.jobs(Folder(folder.root)) if not SHIPPING.search(each.source.rpartition(" ")[2])
    ]
    found.sort(
        key=lambda each: (bool(SPECIAL.search(each.source)), "test" not in each.source.rpartition(" ")[2])
    )
    usual = [each for each in found if each.routine and not SPECIAL.search(each.source)]
    yield from usual
    declared = {dependency.name for dependency in project.dependencies if dependency.direct}
    if project.ecosystem == "python":
        tox, sessions = follower.tox(folder.name), follower.nox(folder.name)
        yield job("tox", tox.runtimes)
        yield from (job(f"tox -e {name}") for name in tox.names if CHECKING.fullmatch(name))
        yield from (
            job(f"nox -s {name}", sessions[name].runtimes) for name in sessions if CHECKING.fullmatch(name)
        )
        yield from (job(f"poe {name}") for name in follower.tasks(folder.name) if CHECKING.fullmatch(name))
    else:
        yield from (job(f"npm run {name}") for name in SCRIPTS)
    yield from (job(f"make {name}") for name in follower.recipes(folder.name) if CHECKING.fullmatch(name))
    guess = conventions.python_lines if project.ecosystem == "python" else conventions.node_lines
    # Where CI's own command was not understood, its services and variables still hold.
    setting = next((each for each in usual if each.services), Job("", ()))
    env = setting.lines[-1].env if setting.lines else {}
    installs = [line for each in usual[:1] for line in each.lines if INSTALL.match(line.text)]
    yield replace(setting, lines=(*installs, *(replace(line, env=env) for line in guess(folder, declared))))


def _followed(job: Job, follower: Follower, folder: Folder, project: Project) -> Job:
    def belongs(line: Line) -> bool:
        below = posixpath.relpath(f"/{line.folder}", f"/{folder.name}")
        if below == "." or below.startswith("..") or line.folder.startswith(".."):
            return below == "."
        inner = Folder(folder.root, line.folder)
        return bool(inner.find("*")) and not inner.find(*MANIFESTS[project.ecosystem])

    follower.steps = 0
    return replace(
        job, lines=tuple(each for line in job.lines for each in follower.follow(line) if belongs(each))
    )


def _steps(job: Job, ecosystem: str) -> Iterator[Step]:
    before: list[Line] = []
    building: list[Line] = []
    for line in job.lines:
        tool = recognise(line, ecosystem)
        if tool and tool.kind in ("prepare", "build"):
            before.append(tool.tidy(line))
            building += (
                before[-1:]
                if tool.kind == "build" and before[-1].text not in [b.text for b in building]
                else []
            )
        elif tool:
            yield Step(tool, (*_distinct(before if tool.kind == "test" else []), tool.tidy(line)), job)
    if building:
        yield Step(
            replace(recognise(building[-1], ecosystem) or Tool("", "build", ""), name="build"),
            tuple(building),
            job,
        )


def _distinct(lines: list[Line]) -> list[Line]:
    return list({(line.folder, line.text): line for line in lines}.values())


def _choose(found: list[list[Step]]) -> list[Step]:
    """The tests of the first job that has any, and each other tool as it is first used. Builds go first."""
    tests = next((each for steps in found if (each := [s for s in steps if s.tool.kind == "test"])), [])
    chosen: dict[object, Step] = {}
    for step in tests:
        chosen.setdefault((step.lines[-1].folder, step.lines[-1].text), step)
    for step in [step for steps in found for step in steps if step.tool.kind != "test"]:
        chosen.setdefault(step.tool.name, step)
    order = ("build", "test", "types", "lint")
    return sorted(chosen.values(), key=lambda step: order.index(step.tool.kind))


def _check(step: Step, folder: Folder, env: Mapping[str, str], overrides: Overrides) -> Check:
    def written(line: Line) -> str:
        own = _usable(line, step.job.services).items()
        settings = [f"{k}={shlex.quote(v)}" for k, v in own if env.get(k) != v and k not in overrides.env]
        command, below = (
            " ".join([*settings, line.text]),
            posixpath.relpath(f"/{line.folder}", f"/{folder.name}"),
        )
        return command if below == "." else f"(cd {shlex.quote(below)} && {command})"

    kind: CheckKind = "build" if step.tool.kind == "prepare" else step.tool.kind
    name = "tests" if kind == "test" else step.tool.name
    last = step.lines[-1]
    return Check(
        name,
        kind,
        " && ".join(map(written, step.lines)),
        f"From {last.source}.",
        _needs(step.tool, last, folder),
    )


def _needs(tool: Tool, line: Line, folder: Folder) -> tuple[str, ...]:
    needs = [tool.package, *line.needs] if tool.package else list(line.needs)
    if tool.name == "pytest" or (
        tool.name == "runner" and any("pytest" in folder.text(w) for w in line.words)
    ):
        options = [line.text, line.env.get("PYTEST_ADDOPTS", ""), conventions.pytest_settings(folder)]
        needs += ["pytest", *pytest_plugins("\n".join(options))]
    return tuple(dict.fromkeys(needs))


def _named(checks: list[Check]) -> tuple[Check, ...]:
    counts = [[each.name for each in checks[: n + 1]].count(check.name) for n, check in enumerate(checks)]
    return tuple(
        replace(c, name=f"{c.name}-{n}") if n > 1 else c for c, n in zip(checks, counts, strict=True)
    )


def _given(name: str, command: str, folder: Folder, follower: Follower, project: Project) -> Check:
    """A person's command runs as written. It is read only to learn its kind and what it needs."""
    job = _followed(Job(name, tuple(split(command, Line((), name, folder.name)))), follower, folder, project)
    steps = list(_steps(job, project.ecosystem))
    by_name: dict[str, CheckKind] = {
        "test": "test",
        "lint|format|style": "lint",
        "type": "types",
        "build": "build",
    }
    kinds = [kind for kind in by_name.values() if any(step.tool.kind == kind for step in steps)]
    kinds += [kind for pattern, kind in by_name.items() if re.search(pattern, name, re.I)]
    needs = [need for step in steps for need in _needs(step.tool, step.lines[-1], folder)]
    needs += pytest_plugins(command) if "pytest" in needs else []
    return Check(
        name, kinds[0] if kinds else "test", command, "From the settings.", tuple(dict.fromkeys(needs))
    )


def _usable(line: Line, services: Sequence[Service]) -> dict[str, str]:
    """The variables that have a literal value, with the addresses of services turned to loopback."""
    found = {}
    for name, value in line.env.items():
        value = fill(value, replace(line, env={k: v for k, v in line.env.items() if k != name}))
        for service in [each for each in services if each.kind]:
            host = re.escape(service.host or "localhost")
            value = re.sub(
                rf"^{host}$"
                if "HOST" in name or "SERVER" in name
                else rf"(?:(?<=@)|(?<=//)){host}(?=(:\d+)?(/|$))",
                "127.0.0.1",
                value,
            )
            if service.port.isdigit():
                value = re.sub(rf"(^|(?<=:)){service.port}(?=/|$)", ci.PORTS[service.kind or ""], value)
        if (
            re.fullmatch(r"[A-Za-z_]\w*", name)
            and not FOREIGN.fullmatch(name)
            and not re.search(r"[$`\0]", value)
        ):
            found[name] = value
    return found


def _services(main: Step) -> tuple[Service, ...]:
    """A job that tests on several databases in turn needs no server for its turn on SQLite."""
    on_sqlite = any(value.startswith("sqlite") for value in main.lines[-1].env.values())
    return tuple(each for each in main.job.services if each.kind == "redis" or not on_sqlite)


def _service_env(services: Sequence[Service]) -> dict[str, str]:
    names = ("POSTGRES_USER", "POSTGRES_PASSWORD", "POSTGRES_DB")
    given = [_usable(Line(env=each.env), ()) for each in services if each.kind == "postgres"]
    return {name: env[name] for env in given for name in names if name in env}


def _installs(job: Job, folder: Folder) -> Iterator[str]:
    here = posixpath.normpath(f"{TREE}/{folder.name}")
    for line in job.lines:
        if INSTALL.match(line.text) and line.folder == folder.name:
            words = [word for word in line.words if line.saying([word]).is_literal]
            yield " ".join(words).replace(f"{here}/", "").replace(here, ".")


def _runtimes(jobs: list[Job], ecosystem: str) -> tuple[str, ...]:
    language, pattern = ("python", r"3\.\d+") if ecosystem == "python" else ("node", r"\d+")
    versions = [
        re.match(pattern, version) for job in jobs for name, version in job.runtimes if name == language
    ]
    return tuple(dict.fromkeys(found[0] for found in versions if found))


def _reasons(checks: Sequence[Check], services: Sequence[Service]) -> Iterator[str]:
    for check in checks:
        yield f"{check.name}: `{check.command}`. {check.reason}"
    if not any(check.kind == "test" for check in checks):
        yield "No tests were found. Name the command under [checks] in greenbump.toml."
    for service in services:
        said = f"Starts {service.kind}" if service.kind else f"Cannot start {service.image}"
        yield f"{said}, which CI gives the tests."
