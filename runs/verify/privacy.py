from runs.ecosystems.lookup import Lookup
from runs.ecosystems.values import Dependency, Project


def declaration(project: Project, name: str) -> Dependency:
    """One that only resolving brought in may have come from any registry that the project names."""
    named = tuple(dict.fromkeys(url for one in project.dependencies for url in one.registries or ("",)))
    assumed = Dependency(project.ecosystem, name, "", project.folder, direct=False, registries=named)
    return next((one for one in project.dependencies if one.name == name), assumed)


def is_public(lookup: Lookup, dependency: Dependency) -> bool:
    """Whether its name may be told to OSV or a public forge."""
    registries, package = lookup.registries, (dependency.ecosystem, dependency.name)
    standing = {
        registries.public(*package, url) for url in registries.candidates(*package, dependency.registries)
    }
    if len(standing) == 1:
        return standing.pop() and not dependency.unmanaged
    found = lookup.answers([dependency], dates=False)[dependency].registry
    return bool(found) and registries.public(*package, found)
