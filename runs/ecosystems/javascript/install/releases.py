"""Chooses the release of the package manager that a project gets, and provides it."""

import json
import posixpath
import re
from collections.abc import Iterator

from runs import files
from runs.checks.values import Plan
from runs.ecosystems import managers
from runs.ecosystems.installing import InstallError, Outage
from runs.ecosystems.javascript import layout, versions
from runs.ecosystems.javascript.documents import Document, string
from runs.ecosystems.javascript.install.nodes import major
from runs.ecosystems.javascript.install.values import Release
from runs.ecosystems.javascript.reading import Reader
from runs.ecosystems.values import Project
from runs.workspace import Site, Tools, Workspace
from sandbox.values import Command, Runtime

PACKAGES = {"npm": "npm", "pnpm": "pnpm", "yarn": "yarn", "yarn-berry": "@yarnpkg/cli-dist"}
# The releases that write each format of lockfile. "" is for a project that has none, or a newer one.
WRITERS = {
    "npm": {"1": "6", "2": ">=7", "3": ">=7", "": ">=7"},
    "pnpm": {"5.1": "5", "5.2": "5", "5.3": "6", "5.4": "7", "6.0": "8", "6.1": "8", "9.0": "9", "": "10"},
    "yarn": {"": "1"},
    "yarn-berry": {"4": "2", "5": "3.1", "6": "3", "8": "4.13", "9": "4.14", "": "4"},
}
CHECKED_IN = re.compile(r"""^\s*"?(?:yarnPath|yarn-path)"?:?\s+["']?([^"'\r\n#]+)""", re.M)
NOT_SERVED = re.compile(r"\b(E404|ETARGET)\b")

Choice = tuple[Release, str]


def node_tools(runtime: Runtime, plan: Plan) -> Tools:
    return Tools(path=(posixpath.dirname(runtime.executable),), mounts=runtime.mounts, image=plan.image)


def choose(space: Workspace, project: Project, state: Reader, node: Tools) -> Choice:
    manager, top = project.manager, state.layout.manifests[0]
    if manager not in PACKAGES:
        raise InstallError(
            f"{project.folder} is managed with {manager}, which Greenbump cannot run. Exclude it."
        )
    if script := _checked_in(space, project):
        version = re.search(r"\d+\.\d+\.\d+", script)
        stated = version[0] if version else layout.declared_manager(top)[1]
        return Release(stated, script=script), f"Yarn is checked in as {script}."
    bundled = _bundled(space.site, node) if manager == "npm" else ""
    for wanted, source in _wishes(space, project, top, state.lock.format):
        if bundled and versions.admits(wanted, bundled):
            return Release(bundled), f"npm {bundled} comes with Node and suits {source}."
        # The newest release in an open range may need a newer Node than the project does.
        closed = str(max(major(wanted), 8)) if wanted.lstrip().startswith(">") else wanted
        if release := provide(space.site, manager, closed, node):
            return release, f"{name_of(manager)} {release.version} is used because it suits {source}."
    if not bundled:
        raise InstallError(
            f"The default registry does not serve {PACKAGES[manager]}. Let it, or use another."
        )
    return Release(bundled), f"npm {bundled} is used because the registry does not serve the npm that suits."


def name_of(manager: str) -> str:
    return manager.partition("-")[0]


def provide(site: Site, manager: str, wanted: str, node: Tools) -> Release | None:
    """None where the registry has no such release."""
    package = PACKAGES[manager]
    argv = ["npm", "install", "--prefix=.", "--no-save", "--no-audit", "--no-fund", f"{package}@{wanted}"]
    env = {
        "npm_config_registry": site.registries.default("javascript"),
        "npm_config_update_notifier": "false",
    }
    try:
        mount = managers.provide(site, f"{package}@{wanted}", argv, node | Tools(env))
    except Outage as error:
        if NOT_SERVED.search(error.output):
            return None
        raise
    manifest = json.loads(files.read_text(mount.source, f"node_modules/{package}/package.json"))
    return Release(manifest["version"], mount, string(manifest, "engines", "node"))


def declared(project: Project, top: Document) -> tuple[str, str] | None:
    """The range that the manifest asks of its manager, and the field that does."""
    name = name_of(project.manager)
    stated, version = layout.declared_manager(top)
    fields = {
        "the manifest's packageManager": version if stated == name else "",
        "the volta setting": string(top.data, "volta", name),
        "the engines range": string(top.data, "engines", name),
    }
    berry = project.manager == "yarn-berry"
    for source, wanted in fields.items():
        if versions.lowest(wanted) and (name != "yarn" or berry == (major(wanted) > 1)):
            return wanted, source
    return None


def _wishes(space: Workspace, project: Project, top: Document, lock_format: str) -> Iterator[tuple[str, str]]:
    """Ranges of releases to try, best first, each with its ground."""
    writers = WRITERS[project.manager]
    writer = (
        _pnpm_for_format_9(space, project) if lock_format == "9.0" else writers.get(lock_format, writers[""])
    )
    by_format = f"lockfile format {lock_format}" if lock_format in writers and lock_format else "this project"
    if stated := declared(project, top):
        wanted, source = stated
        if not wanted.lstrip().startswith(">"):
            yield wanted, source
            yield str(major(wanted)), f"{source} as nearly as the registry allows"
        elif major(wanted) > major(writer):  # Else an open range says less than the lockfile does.
            yield wanted if project.manager == "npm" else str(major(wanted)), source
    yield writer, by_format


def _pnpm_for_format_9(space: Workspace, project: Project) -> str:
    """Every pnpm since 9 writes this format, but each reads settings that the last did not."""
    names = (layout.PNPM_SETTINGS, layout.MANIFEST)
    settings, manifest = (files.read_text(space.tree, layout.within(project.folder, name)) for name in names)
    checksums = re.search(
        r"Checksum: sha256-|hash: \w{64}", files.read_text(space.tree, project.lockfiles[0])
    )
    if re.search(r"^allowBuilds:", settings, re.M):
        return "11"
    newer = re.search(r"^(?!packages|catalog)\w+:", settings, re.M) or "BuiltDependencies" in manifest
    return "10" if newer or checksums else "9"


def _checked_in(space: Workspace, project: Project) -> str:
    for name in (layout.YARN_SETTINGS, ".yarnrc") if name_of(project.manager) == "yarn" else ():
        if match := CHECKED_IN.search(files.read_text(space.tree, layout.within(project.folder, name))):
            script = layout.within(project.folder, match[1].strip())
            if files.inside(space.tree, script).is_file():
                return script
    return ""


def _bundled(site: Site, node: Tools) -> str:
    result = site.run(Command(("npm", "--version"), path=node.path, mounts=node.mounts, image=node.image))
    match = re.search(r"^\d+\.\d+\.\d+", result.output, re.M)
    return match[0] if match and result.ok else ""
