"""What the registry says about the releases that a relock involves."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from packaging.version import Version

from runs.ecosystems.installing import InstallError, Outage
from runs.ecosystems.lookup import Lookup, LookupFailed
from runs.ecosystems.python import versions
from runs.ecosystems.python.install.job import Job
from runs.ecosystems.values import Dependency, Release

FRESH_SECONDS, MANAGER_SECONDS = 300, 7 * 24 * 3600


class NoManager(Outage):
    """No release of a package manager that will do could be found."""


def listed(job: Job, name: str) -> tuple[Release, ...]:
    try:
        return Lookup(job.space.site.registries, max_age=FRESH_SECONDS).releases(_dependency(job, name))
    except LookupFailed as error:
        raise Outage(f"Could not look up {name}. {error}") from error


def required_by(job: Job, packages: Mapping[str, str]) -> set[str]:
    """The names that these releases require on any platform, as far as the registry tells."""
    wanted = [(_dependency(job, name), version) for name, version in packages.items()]
    try:
        found = Lookup(job.space.site.registries, max_age=FRESH_SECONDS).details(wanted, strict=True)
    except LookupFailed as error:
        raise Outage(f"Could not look up {', '.join(packages)}. {error}") from error
    return {name for details in found.values() for name in details.requires}


def confirm_private(job: Job, names: Iterable[str]) -> None:
    """uv would look in the public index for a private name that its own index lacks."""
    for name in sorted(set(names)):
        if job.space.site.registries.route("python", name):
            listed(job, name)


def _dependency(job: Job, name: str) -> Dependency:
    project = job.setup.project
    known = (dependency for dependency in project.dependencies if dependency.name == name)
    registries = tuple(dict.fromkeys(url for d in project.dependencies for url in d.registries or [""]))
    return next(known, Dependency("python", name, "", project.folder, registries=registries))


def of_manager(job: Job, name: str, ranges: Sequence[str], python: str) -> Release:
    """Managers come from the default registry, whatever a repository names."""
    for max_age in (MANAGER_SECONDS, 0):
        try:
            found = Lookup(job.space.site.registries, max_age).releases(Dependency("python", name, "", "."))
        except LookupFailed as error:
            raise NoManager(f"Could not find {name}, which this project needs. {error}") from error
        sound = [r for r in found if versions.stable(r.version) and not r.withdrawn]
        fit = [r for r in reversed(sound) if versions.supports(r.runtime, python)]
        if chosen := next((r for spec in ranges for r in fit if versions.admits(spec, r.version)), None):
            return chosen
    raise NoManager(f"The default registry has no {name}{ranges[-1]} for Python {python}. Add one to it.")


def release(job: Job, name: str, version: str) -> Release:
    for found in listed(job, name):
        if versions.key(found.version) == versions.key(version):
            return found
    raise InstallError(f"The registry has no {name} {version}. Name a release that it lists.")


def last_before(job: Job, name: str, version: str, cutoff: datetime) -> str | None:
    """The highest release up to `version` that is not known to be younger than the cut-off."""
    try:
        found = [r for r in listed(job, name) if Version(r.version) <= Version(version)]
    except Outage:
        return version
    if not found or not found[-1].published or found[-1].published <= cutoff:
        return version
    fit = (r for r in reversed(found) if versions.stable(r.version) and not r.withdrawn)
    return next((r.version for r in fit if r.published and r.published <= cutoff), None)
