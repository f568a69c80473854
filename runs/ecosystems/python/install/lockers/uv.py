import re
import shlex
from collections import Counter
from collections.abc import Mapping
from importlib.metadata import version as installed

from runs.ecosystems import configuration
from runs.ecosystems.python import versions as numbering
from runs.ecosystems.python.install.job import UV, VENV, Job, cache_first, script
from runs.ecosystems.python.install.lockers import programs
from runs.ecosystems.python.install.lockers.programs import Step
from runs.ecosystems.python.install.releases import NoManager
from runs.ecosystems.python.text import string, strings, table, tables
from runs.ecosystems.registries import address
from runs.workspace import Tools

LOCKFILE = "uv.lock"
# The releases that write each revision of the format. Any other rewrites every entry.
WRITERS = {0: "<0.6", 1: ">=0.6,<0.6.15", 2: ">=0.6.15,<0.8.4", 3: ">=0.8.4,<0.12.22"}


def relock(job: Job, versions: Mapping[str, str]) -> list[str]:
    before = _revision(job)
    pins = [
        f"--upgrade-package={programs.requirement(*pin)}"
        for pin in programs.exact_pins(job, LOCKFILE, versions)
    ]
    uv, tools = program(job)
    job.run(script([uv, "lock", *pins]), f"relock {LOCKFILE}", shlex.join(["uv", "lock", *pins]), tools)
    return programs.format_note(LOCKFILE, before, _revision(job))


def sync(job: Job) -> Step:
    selection = job.setup.selection
    options = ["--locked", *["--all-packages"] * ("workspace" in table(job.toml(), "tool", "uv"))]
    options += [
        *(f"--extra={name}" for name in selection.extras),
        *(f"--group={g}" for g in selection.groups),
    ]
    options += ["--no-dev"] * selection.lean + ["--no-install-project"] * (not selection.editable)
    options += [f"--no-install-package={name}" for name in selection.excluded]
    uv, tools = program(job)
    return Step(cache_first([uv, "sync", *options]), shlex.join(["uv", "sync", *options]), tools)


def program(job: Job) -> tuple[str, Tools]:
    """The uv that the project asks for, or that writes its lockfile's format."""
    tools = Tools({"UV_PROJECT_ENVIRONMENT": VENV, "UV_PYTHON": job.python, **_indexes(job)})
    required = re.sub(r"^(?=\d)", "==", string(job.uv_settings(), "required-version").strip())
    writer = WRITERS.get(_revision(job), "")
    for spec in (",".join(filter(None, [required, writer])), required):
        if numbering.admits(spec, installed("uv")):
            break
        try:
            return f"{programs.BIN}/uv", tools | programs.program(job, "uv", [spec]).tools
        except NoManager:
            if spec == required:
                raise
    return UV, tools


def _revision(job: Job) -> int:
    found = re.search(r"(?m)^revision = (\d{1,4})", job.text(LOCKFILE)[:200])
    return int(found[1]) if found else 0


def _indexes(job: Job) -> dict[str, str]:
    """The lockfile's own registries, where the settings do not name them. Others would make it stale."""
    settings = job.uv_settings()
    indexes = tables(settings.get("index"))
    named = [*(string(index, "url") for index in indexes), *strings(settings.get("extra-index-url"))]
    used = Counter(entry.registry for entry in programs.entries(job, LOCKFILE) if not entry.unmanaged)
    unnamed = [url for url, _ in used.most_common() if url and address(url) not in map(address, named)]
    if "index-url" in settings or any(index.get("default") for index in indexes):
        return {}
    public = [url for url in unnamed if address(url) == configuration.public("python")]
    default = next(iter(public + unnamed), job.space.site.registries.default("python"))
    further = " ".join(url for url in unnamed if url != default)
    return {"UV_DEFAULT_INDEX": default} | ({"UV_INDEX": further} if further else {})
