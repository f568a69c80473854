"""Checks of what upgrades need. Each says what it found, or raises with the remedy."""

import shutil
from collections.abc import Callable
from functools import partial

from runs.ecosystems.lookup import Lookup
from runs.ecosystems.osv import AuditError, audit
from runs.ecosystems.values import Dependency
from runs.errors import UserError
from runs.models import Forge
from runs.pipeline import access, benches, forges, preflight
from sandbox.values import Language

SECONDS = 10


class Absent(UserError):
    """Something optional is not set up."""


def checks() -> dict[str, Callable[[], str]]:
    connected = {f"Forge {forge}": partial(_forge, forge) for forge in Forge.objects.all()}
    return {
        "git": _git,
        "Sandbox": _sandbox,
        "Python": partial(_runtimes, "python"),
        "Node": partial(_runtimes, "node"),
        "Python index": partial(_registry, "python", "pip"),
        "npm registry": partial(_registry, "javascript", "npm"),
        "Advisories": _advisories,
        "Model": _model,
        **connected,
    }


def _git() -> str:
    if not (path := shutil.which("git")):
        raise UserError("git is not on the PATH. Install it.")
    return path


def _sandbox() -> str:
    return " ".join([f"{preflight.sandbox_starts()} starts.", *benches.sandbox().unenforced()])


def _runtimes(language: Language) -> str:
    if not (found := benches.sandbox().runtimes(language)):
        raise Absent("None is installed. An official build is downloaded when a project needs one.")
    return ", ".join(runtime.version for runtime in found)


def _registry(ecosystem: str, name: str) -> str:
    registries = access.known_registries()
    Lookup(registries, timeout=SECONDS).releases(Dependency(ecosystem, name, "", "."))
    return f"{registries.default(ecosystem)} answers."


def _advisories() -> str:
    try:
        audit([("python", "pip", "1.0")], Lookup(access.known_registries(), timeout=SECONDS))
    except AuditError as error:
        if str(error) == "off":
            raise Absent("Switched off by GREENBUMP_OSV_URL, so nothing opens automatically.") from None
        raise
    return "OSV answers."


def _model() -> str:
    if not (model := access.model_access()):
        raise Absent("No key is set, so nothing is repaired. Add one in Settings, or set ANTHROPIC_API_KEY.")
    return f"A key is set for {model.model}. It was not tried, since that costs money."


def _forge(forge: Forge) -> str:
    return f"Signed in as {forges.client(forge).whoami()}."
