import json
import re
from collections.abc import Mapping
from typing import Any

from runs.ecosystems.installing import InstallError, Outage
from runs.ecosystems.python.install.job import VENV, Job, script
from runs.ecosystems.python.install.lockers import programs
from runs.ecosystems.python.install.lockers.programs import Step
from runs.ecosystems.python.text import string, table
from runs.ecosystems.python.versions import admits, normalise
from runs.workspace import CACHE, Tools

LOCKFILE = "Pipfile.lock"
PIPENV = f"{programs.BIN}/pipenv"
CATEGORIES = {"default": "packages", "develop": "dev-packages"}

Section = dict[str, dict[str, Any]]


def relock(job: Job, versions: Mapping[str, str]) -> list[str]:
    """Pipenv keeps no version when it locks. So it locks a Pipfile that pins them all for the while."""
    tools, doing = _program(job), f"relock {LOCKFILE}"
    lock = [PIPENV, "lock", _mirror(job)]
    old = json.loads(job.text(LOCKFILE) or "{}")
    # This first lock is wanted only for the Pipfile's digest.
    line = script(job.venv(), f"{{ {PIPENV} verify || {script(lock)}; }}")
    job.run(line, doing, "pipenv verify || pipenv lock", tools)
    if not old:
        return []
    meta = json.loads(job.text(LOCKFILE))["_meta"]

    def pinned_to(entries: dict[str, Any], *options: str) -> Any:
        with programs.amended(job, "Pipfile", lambda pipfile: _pin(pipfile, entries, versions)):
            job.run(script([*lock, *options]), doing, script(["pipenv", "lock", *options]), tools)
        return json.loads(job.text(LOCKFILE))

    try:
        new = pinned_to(old)
    except Outage:
        raise
    except InstallError:
        # Pipenv locks the runtime packages first, and takes a new one at its newest whatever the rest hold.
        if not (shared := _now_shared(old, pinned_to(old, "--categories=packages"))):
            raise
        new = pinned_to(old | {"default": table(old, "default") | shared})
    merged = {name: _merge(table(old, name), rows) for name, rows in new.items() if name != "_meta"}
    text = json.dumps(merged | {"_meta": meta}, indent=4, sort_keys=True)
    job.write({job.path(LOCKFILE): f"{text}\n".encode()})
    return []


def sync(job: Job) -> Step:
    categories = " ".join(["packages", *job.setup.selection.groups])
    options = ["sync", f"--categories={categories}"]
    line = script([PIPENV, "verify"], [PIPENV, *options, _mirror(job)])
    return Step(line, script("pipenv verify", ["pipenv", *options]), _program(job))


def _pin(pipfile: dict[str, Any], lock: dict[str, Any], versions: Mapping[str, str]) -> None:
    for section in (name for name in lock if name != "_meta"):
        rows = pipfile.setdefault(CATEGORIES.get(section, section), {})
        spelling = {normalise(name): name for name in rows}
        locked = {normalise(name): entry for name, entry in table(lock, section).items()}
        for name in {**spelling, **locked}:
            entry, key = locked.get(name, {}), spelling.get(name, name)
            fields = table(rows, key) or {k: entry[k] for k in ("extras", "index") if k in entry}
            version = string(entry, "version").lstrip("=")
            declared = string(fields, "version") or string(rows, key)
            if name in versions or (admits(declared, version) and not _conditional(entry)):
                rows[key] = fields | {"version": f"=={versions.get(name, version)}"}


def _now_shared(old: dict[str, Any], new: dict[str, Any]) -> Section:
    """The old entries of other categories for what the runtime packages have come to need."""
    arrived = table(new, "default").keys() - table(old, "default").keys()
    sections = (table(old, name) for name in old if name != "_meta")
    return {name: section[name] for section in sections for name in arrived & section.keys()}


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
            merged[name] |= {"markers": earlier["markers"]} if _conditional(earlier) else {}
    return merged


def _mirror(job: Job) -> str:
    """As an option, since the variable also changes the digest of a Pipfile that names no source."""
    return f"--pypi-mirror={job.space.site.registries.default('python')}"


def _program(job: Job) -> Tools:
    env = {
        "VIRTUAL_ENV": VENV,
        "PIPENV_VERBOSITY": "-1",
        "PIPENV_NOSPIN": "1",
        "PIPENV_DONT_LOAD_ENV": "1",
        "PIPENV_CACHE_DIR": f"{CACHE}/pipenv",
        "PIP_TRUSTED_HOST": programs.pip_settings(job)["PIP_TRUSTED_HOST"],
    }
    # Its resolver runs on the project's Python.
    return programs.program(job, "pipenv", [""], job.setup.runtime).tools | Tools(env, (f"{VENV}/bin",))
