"""Gate 1: the frozen install worked, and what is installed and imported is the target."""

from collections.abc import Iterator

from runs.ecosystems import catalog
from runs.ecosystems.installing import Installed, InstallError
from runs.triage.values import Update
from runs.verify.facts import Observation, tail
from runs.verify.values import Gate
from runs.wording import listed


def gate(seen: Observation) -> Gate:
    if faults := tuple(_faults(seen)):
        return Gate(1, "failed", faults[0], faults[1:], seen.folder, seen.install)
    targets = listed(f"{update.name} {update.target}" for update in seen.updates) or "what the project needs"
    return Gate(1, "passed", f"A fresh, frozen install holds {targets}.", (), seen.folder, seen.install)


def refused(error: InstallError, folder: str) -> Gate:
    return Gate(1, "failed", str(error), (), folder, error.command, tail(error.output))


def copies(packages: tuple[Installed, ...], update: Update, version: str | None) -> list[Installed]:
    """The installed copies of the updated package that have this version."""
    key = catalog.versions(update.ecosystem).key
    named = [package for package in packages if package.name == update.name]
    return [
        one
        for one in named
        if version and key(one.version.partition("+")[0]) == key(version.partition("+")[0])
    ]


def _faults(seen: Observation) -> Iterator[str]:
    for path in set(seen.rewritten) & {*seen.project.manifests, *seen.project.lockfiles}:
        yield f"Installing rewrote {path}, so the manifest and the lockfile do not agree."
    for update in seen.updates:
        if not copies(seen.new, update, update.target):
            found = listed(package.version for package in seen.new if package.name == update.name)
            yield (
                f"The install holds {f'{update.name} {found}' if found else f'no {update.name}'}, "
                f"not {update.target}."
            )
    shadows = {name: file for pair in seen.pairs for name, file in pair.after.trace.shadowed.items()}
    for name, file in shadows.items():
        yield f"The checks imported {name} from {file}, not the installed copy."
