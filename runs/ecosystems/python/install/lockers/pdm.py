import re
import shlex
from collections.abc import Mapping
from typing import Any

from runs.ecosystems.python.install.job import VENV, Job, script
from runs.ecosystems.python.install.lockers import programs, splicing
from runs.ecosystems.python.install.lockers.programs import Step
from runs.ecosystems.python.text import strings, table, tables
from runs.workspace import CACHE, Tools

LOCKFILE = "pdm.lock"
PDM = f"{programs.BIN}/pdm"
WRITERS = {"4.4.1": ">=2.12,<2.16", "4.4.2": ">=2.16,<2.17", "4.5.0": ">=2.17,<2.27"}


def relock(job: Job, versions: Mapping[str, str]) -> list[str]:
    before, old, tools = _format(job), job.text(LOCKFILE), _program(job)
    line, shown = script(job.venv(), [PDM, "lock", "--update-reuse"]), "pdm lock --update-reuse"
    pins = [programs.requirement(*pin) for pin in programs.exact_pins(job, LOCKFILE, versions)]

    def pin(document: dict[str, Any]) -> None:
        document.setdefault("project", {}).setdefault("dependencies", []).extend(pins)

    with programs.amended(job, "pyproject.toml", pin):
        # Locking would take any version that is there for a package with an override.
        forced = [
            name for name in table(job.toml(), "tool", "pdm", "resolution", "overrides") if name in versions
        ]
        update = [[PDM, "update", "--no-sync", *forced]] if forced else []
        job.run(script(line, *update), f"relock {LOCKFILE}", shown, tools)
    job.run(line, f"relock {LOCKFILE}", shown, tools)
    job.write({job.path(LOCKFILE): splicing.keep_untouched(old, job.text(LOCKFILE)).encode()})
    return programs.format_note(LOCKFILE, before, _format(job))


def sync(job: Job) -> Step:
    selection = job.setup.selection
    locked = strings(table(job.toml(LOCKFILE), "metadata").get("groups"))
    groups = [name for name in (*selection.extras, *selection.groups) if name in locked]
    options = ["sync", *(f"--group={name}" for name in groups), *["--no-self"] * (not selection.editable)]
    options += ["--prod"] * selection.lean
    shown = f"pdm lock --check && {shlex.join(['pdm', *options])}"
    return Step(script([PDM, "lock", "--check"], [PDM, *options]), shown, _program(job))


def _format(job: Job) -> str:
    found = re.search(r'(?m)^lock_version = "(.*)"', job.text(LOCKFILE))
    return found[1] if found else ""


def _program(job: Job) -> Tools:
    env = {
        "VIRTUAL_ENV": VENV,
        "PDM_PYTHON": f"{VENV}/bin/python",
        "PDM_CACHE_DIR": f"{CACHE}/pdm/{job.setup.runtime.version}",
        "PDM_CHECK_UPDATE": "false",
        "PDM_NON_INTERACTIVE": "1",
    }
    sources = tables(table(job.toml(), "tool", "pdm").get("source"))
    if not any(source.get("name") == "pypi" for source in sources):
        env["PDM_PYPI_URL"] = job.space.site.registries.default("python")
    # It loads its own libraries into the project's Python.
    found = programs.program(job, "pdm", [WRITERS.get(_format(job), ""), ""], job.setup.runtime)
    return found.tools | Tools(env)
