import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from runs.ecosystems.python.install.job import VENV, Job, script
from runs.ecosystems.python.install.lockers import programs
from runs.ecosystems.python.install.lockers.programs import Step
from runs.ecosystems.python.text import string, table
from runs.ecosystems.python.versions import normalise
from runs.workspace import CACHE, Tools

LOCKFILE = "Pipfile.lock"
PIPENV = f"{programs.BIN}/pipenv"
CATEGORIES = {"default": "packages", "develop": "dev-packages"}

Section = dict[str, dict[str, Any]]


def relock(job: Job, versions: Mapping[str, str]) -> list[str]:
    tools, doing = _program(job), f"relock {LOCKFILE}"
    if not job.text(LOCKFILE):
        job.run(script(job.venv(), [PIPENV, "lock"]), doing, "pipenv lock", tools)
        return []
    old = json.loads(job.text(LOCKFILE))
    for section in (name for name in old if name != "_meta"):
        category = CATEGORIES.get(section, section)
        if pins := _pins(
            table(old, section), set(map(normalise, table(job.toml("Pipfile"), category))), versions
        ):
            options = ["upgrade", "--lock-only", f"--categories={category}"]
            with job.preserving([job.path("Pipfile")]):
                line = script(job.venv(), [PIPENV, *options, *pins])
                job.run(line, doing, shlex.join(["pipenv", *options]), tools)
    new = json.loads(job.text(LOCKFILE))
    merged = {name: rows if name == "_meta" else _merge(table(old, name), rows) for name, rows in new.items()}
    job.write({job.path(LOCKFILE): (json.dumps(merged, indent=4, sort_keys=True) + "\n").encode()})
    return []


def sync(job: Job) -> Step:
    categories = " ".join(["packages", *job.setup.selection.groups])
    steps = [["verify"], ["sync", f"--categories={categories}"]]
    shown = script(*(["pipenv", *step] for step in steps))
    return Step(script(*([PIPENV, *step] for step in steps)), shown, _program(job))


def _pins(locked: Section, declared: set[str], versions: Mapping[str, str]) -> list[str]:
    """Pipenv resolves only what it is given, and to the newest releases. So it is given everything."""
    held = {
        normalise(name): _pin(name, entry, versions) for name, entry in locked.items() if "version" in entry
    }
    if not versions.keys() & {*held, *declared}:
        return []
    new = [f"{name}=={version}" for name, version in versions.items() if name in declared - held.keys()]
    return [*filter(None, held.values()), *new]


def _pin(name: str, entry: dict[str, Any], versions: Mapping[str, str]) -> str:
    extras = f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
    if version := versions.get(normalise(name)):
        return f"{name}{extras}=={version}"
    return "" if _conditional(entry) else f"{name}{extras}{entry['version']}"


def _conditional(entry: dict[str, Any]) -> bool:
    return bool(re.search(r"platform|os_name|version *(<|==)", string(entry, "markers")))


def _merge(old: Section, new: Section) -> Section:
    """An entry that did not move stays as it was, as does one for another platform."""
    merged = {name: entry for name, entry in old.items() if _conditional(entry)}
    for name, entry in new.items():
        earlier = old.get(name, {})
        if earlier and earlier.get("version") == entry.get("version"):
            merged[name] = earlier
        else:  # Only declared packages name their index, but Pipenv took all for declared.
            merged[name] = {k: v for k, v in entry.items() if k != "index" or not earlier or k in earlier}
    return merged


def _program(job: Job) -> Tools:
    env = {
        "VIRTUAL_ENV": VENV,
        "PIPENV_VERBOSITY": "-1",
        "PIPENV_NOSPIN": "1",
        "PIPENV_DONT_LOAD_ENV": "1",
        "PIPENV_CACHE_DIR": f"{CACHE}/pipenv",
        "PIPENV_PYPI_MIRROR": job.space.site.registries.default("python"),
        "PIP_TRUSTED_HOST": programs.pip_settings(job)["PIP_TRUSTED_HOST"],
    }
    # Its resolver runs on the project's Python.
    return programs.program(job, "pipenv", [""], job.setup.runtime) | Tools(env, (f"{VENV}/bin",))
