"""The last resort for a transitive package that its parent caps. Only uv and PDM have overrides."""

import re
from collections.abc import Mapping
from typing import Any

from runs.ecosystems.installing import InstallError
from runs.ecosystems.python.install import editing, lockers
from runs.ecosystems.python.install.job import Job
from runs.ecosystems.python.install.resolver import name_of


def override(job: Job, targets: Mapping[str, str], refusal: InstallError) -> list[str]:
    """Writes an override for each target that `refusal` cites, and gives a note for each, or none."""
    manager = job.setup.project.manager
    cited = set(map(name_of, re.findall(r"[\w.-]+", refusal.output)))
    capped = {name: version for name, version in targets.items() if name in cited}
    direct = {dependency.name for dependency in job.setup.project.dependencies if dependency.direct}
    if manager not in ("uv", "pdm") or not lockers.of(job) or not refusal.conflicts or capped.keys() & direct:
        return []
    with editing.toml(job, "pyproject.toml") as document:
        for name, version in capped.items():
            (_for_uv if manager == "uv" else _for_pdm)(document, name, version)
    parents = " and ".join(refusal.conflicts)
    return [
        f"An override in pyproject.toml forces {name} {version} on {parents}, as no release allows it."
        for name, version in capped.items()
    ]


def _for_uv(document: Any, name: str, version: str) -> None:
    rows = editing.section(document, "tool", "uv").setdefault("override-dependencies", [])
    for row in [row for row in rows if name_of(str(row)) == name]:
        rows.remove(row)
    rows.append(f"{name}>={version}")


def _for_pdm(document: Any, name: str, version: str) -> None:
    editing.section(document, "tool", "pdm", "resolution", "overrides")[name] = f"=={version}"
