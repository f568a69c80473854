"""The jobs of GitHub, Gitea and Forgejo workflows, GitLab CI, CircleCI and Travis."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from runs.checks.shell import UNKNOWN, Line, split
from runs.checks.sources.documents import Folder, first_text, items, table, texts, variables
from runs.workspace import TREE

SERVICES = {"postgres": "postgres|postgis|pgvector|timescale", "redis": "redis|valkey"}
PORTS = {"postgres": "5432", "redis": "6379"}
RUNTIME = re.compile(r"(python|node)[^:]*:(\d+(?:\.\d+)?)")
OTHER_SYSTEM = re.compile(
    r"==\s*'(?:windows|macos)|(?<!!)(?:startsWith|contains)\([^)]*'(?:win|mac)|failure\(\)", re.I
)


@dataclass(frozen=True)
class Service:
    image: str
    host: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    port: str = ""

    @property
    def kind(self) -> str | None:
        return next((name for name, pattern in SERVICES.items() if re.search(pattern, self.image)), None)


@dataclass(frozen=True)
class Job:
    source: str
    lines: tuple[Line, ...]
    services: tuple[Service, ...] = ()
    runtimes: tuple[tuple[str, str], ...] = ()  # Language and version.
    routine: bool = True  # It runs on each change, not on a schedule or a release.


def jobs(top: Folder) -> Iterator[Job]:
    for file in top.find(*(f".{forge}/workflows/*.y*ml" for forge in ("github", "gitea", "forgejo"))):
        workflow = top.data(file)
        for name, job in table(workflow, "jobs").items():
            yield from _workflow_job(top, f"{file}, job {name}", workflow, table(job))
    yield from _gitlab(top)
    yield from _circle(top.data(".circleci/config.yml"))
    yield from _travis(top.data(".travis.yml"))


def _workflow_job(top: Folder, source: str, workflow: dict[str, Any], job: dict[str, Any]) -> Iterator[Job]:
    if re.match("windows|macos", first_text(job.get("runs-on")), re.I):
        return
    matrix = _matrix(table(job, "strategy", "matrix"))
    context = {f"matrix.{name}": _plainest(values) for name, values in matrix.items()}
    context |= {"github.workspace": TREE, "runner.os": "Linux", "runner.temp": "/tmp"}
    env = {
        name: _fill(text, context)
        for name, text in (variables(workflow.get("env")) | variables(job.get("env"))).items()
    }
    context |= {f"env.{name}": text for name, text in env.items()}
    defaults = table(workflow, "defaults", "run") | table(job, "defaults", "run")
    services = [_workflow_service(name, each, context) for name, each in table(job, "services").items()]
    lines: list[Line] = []
    runtimes: list[tuple[str, str]] = []
    for step in _steps(top, job):
        own = {name: _fill(text, context) for name, text in variables(step.get("env")).items()}
        folder = _fill(
            first_text(step.get("working-directory"), defaults.get("working-directory"), "."), context
        )
        lines += split(
            _fill(first_text(step.get("run")), context), Line((), source, env=env | own).within(folder)
        )
        runtimes += _step_runtimes(step, matrix, context)
        services += _step_services(step)
    events = [*texts(workflow.get("on")), *table(workflow, "on")]
    routine = bool({"push", "pull_request", "workflow_call", "merge_group"}.intersection(events))
    yield Job(source, tuple(lines), tuple(services), tuple(runtimes), routine)


def _steps(top: Folder, job: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for step in map(table, items(job.get("steps"))):
        action = first_text(step.get("uses"))
        if OTHER_SYSTEM.search(first_text(step.get("if"))):
            continue
        yield step
        for file in ("action.yml", "action.yaml") if action.startswith("./") else ():
            yield from map(table, items(table(top.data(f"{action}/{file}"), "runs").get("steps")))


def _matrix(matrix: dict[str, Any]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    axes = [
        {name: value}
        for name, values in matrix.items()
        if name not in ("include", "exclude")
        for value in items(values)
    ]
    for row in [*axes, *map(table, items(matrix.get("include")))]:
        for name, value in row.items():
            cells = {f"{name}.{key}": text for key, text in variables(value).items()}
            for key, text in (cells or variables({name: value})).items():
                found.setdefault(key, []).append(text)
    return found


def _plainest(values: list[str]) -> str:
    return next((value for value in values if re.search("sqlite|ubuntu|postgres", value)), values[0])


def _fill(text: str, context: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        name = found[1].strip()
        if port := re.fullmatch(r"job\.services\.[\w-]+\.ports\W+(\d+)\W*", name):
            return port[1]
        return context.get(name, UNKNOWN)

    return re.sub(r"\$\{\{(.{0,300}?)\}\}", value, text)


def _workflow_service(name: str, service: Any, context: Mapping[str, str]) -> Service:
    env = {key: _fill(text, context) for key, text in variables(table(service, "env")).items()}
    image = _fill(first_text(table(service).get("image"), service), context)
    port = first_text(table(service).get("ports")).rpartition(":")[0]
    return Service(name if image == UNKNOWN else image, name, env, port)


def _step_services(step: dict[str, Any]) -> list[Service]:
    action, script = first_text(step.get("uses")), first_text(step.get("run"))
    started = re.findall(r"(?:service|systemctl start) (postgres|redis)", script)
    names = {"user(name)?": "POSTGRES_USER", "password": "POSTGRES_PASSWORD", "db|database": "POSTGRES_DB"}
    given = variables(step.get("with"))
    env = {
        name: text
        for key, text in given.items()
        for end, name in names.items()
        if re.search(f"({end})$", key)
    }
    return [each for each in (Service(action, env=env), *map(Service, started)) if each.kind]


def _step_runtimes(
    step: dict[str, Any], matrix: dict[str, list[str]], context: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    for language in ("python", "node"):
        given = variables(step.get("with")).get(f"{language}-version", "")
        axis = re.search(r"matrix\.([\w.-]+)", given)
        for version in matrix.get(axis[1], []) if axis else _fill(given, context).split():
            yield language, version


def _gitlab(top: Folder) -> Iterator[Job]:
    document = top.data(".gitlab-ci.yml")
    for include in items(document.get("include")):
        document = top.data(first_text(include, table(include).get("local")).lstrip("/")) | document
    shared = {key: document[key] for key in ("image", "services", "before_script") if key in document}
    for name in [name for name in document if not name.startswith(".")]:
        job = shared | table(document, "default") | _extended(document, name)
        if "script" not in job or "environment" in job or job.get("when") == "manual":
            continue
        source, env = (
            f".gitlab-ci.yml, job {name}",
            variables(document.get("variables")) | variables(job.get("variables")),
        )
        script = "\n".join(texts(job.get("before_script")) + texts(job["script"]))
        services = tuple(_container(each, env) for each in items(job.get("services")))
        runtimes = tuple(RUNTIME.findall(_container(job.get("image"), {}).image))
        yield Job(source, tuple(split(script, Line((), source, env=env))), services, runtimes)


def _extended(document: dict[str, Any], name: str, depth: int = 3) -> dict[str, Any]:
    job, found = table(document, name), {"variables": {}}  # type: ignore[var-annotated]
    bases = [_extended(document, base, depth - 1) for base in texts(job.get("extends"))[:5] if depth]
    for each in (*bases, job):
        found |= each | {"variables": found["variables"] | table(each, "variables")}
    return found


def _container(entry: Any, env: Mapping[str, str]) -> Service:
    settings = table(entry)
    image = first_text(entry, settings.get("image"), settings.get("name"))
    host = first_text(settings.get("alias"), image.partition(":")[0].replace("/", "-"))
    return Service(
        image, host, {**env, **variables(settings.get("environment") or settings.get("variables"))}
    )


def _circle(document: dict[str, Any]) -> Iterator[Job]:
    for name, job in table(document, "jobs").items():
        source = f".circleci/config.yml, job {name}"
        main, *others = [_container(each, {}) for each in items(table(job).get("docker"))] or [Service("")]
        runs = [table(step).get("run") for step in items(table(job).get("steps"))]
        start = Line((), source, env={**main.env, **variables(table(job, "environment"))})
        scripts = [
            re.sub(r"<<.{0,200}?>>", UNKNOWN, first_text(run, table(run).get("command"))) for run in runs
        ]
        lines = tuple(line for script in scripts for line in split(script, start))
        yield Job(source, lines, tuple(others), tuple(RUNTIME.findall(main.image)))


def _travis(document: dict[str, Any]) -> Iterator[Job]:
    rows = texts(table(document, "env").get("global")) + texts(document.get("env"))[:1]
    steps = [
        text
        for key in ("before_install", "install", "before_script", "script")
        for text in texts(document.get(key))
    ]
    start = Line((), ".travis.yml")
    lines = tuple(split("\n".join(rows + steps), start))
    keys = {"python": "python", "node": "node_js"}
    runtimes = tuple(
        (language, version) for language, key in keys.items() for version in texts(document.get(key))
    )
    yield Job(".travis.yml", lines, tuple(map(Service, texts(document.get("services")))), runtimes)
