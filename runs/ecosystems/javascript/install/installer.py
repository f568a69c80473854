"""Locks and installs with npm, pnpm and Yarn."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime

from runs import files
from runs.checks.values import Plan
from runs.ecosystems.installing import Environment, InstallError, Pins, Setup
from runs.ecosystems.javascript import layout, specs, versions
from runs.ecosystems.javascript.install import alternatives, entries, installed, nodes, pinning, releases
from runs.ecosystems.javascript.install.bumping import Bump
from runs.ecosystems.javascript.install.moves import PEERS, plan
from runs.ecosystems.javascript.install.session import Session, stored
from runs.ecosystems.javascript.install.shelf import Shelf
from runs.ecosystems.javascript.install.values import NodeSetup
from runs.ecosystems.javascript.locks import yarn
from runs.ecosystems.javascript.reading import ECOSYSTEM
from runs.ecosystems.values import Project
from runs.workspace import Workspace

LENIENT_PEERS = re.compile(
    r"^\s*(legacy-peer-deps|force)\s*=\s*true|\bnpm .*--(legacy-peer-deps|force)\b", re.M
)


def setup(space: Workspace, project: Project, plan: Plan, needs: Sequence[str] = ()) -> NodeSetup:
    state = stored(space, project)
    top = state.layout.manifests[0]
    runtime, why_node = nodes.choose(space, project, plan, top, needs)
    release, why_manager = releases.choose(space, project, state, releases.node_tools(runtime, plan))
    if project.manager == "pnpm":
        runtime, why_node = nodes.for_pnpm(space, plan, release, (runtime, why_node))
    settings = files.read_text(space.tree, layout.within(project.folder, ".npmrc"))
    lenient = bool(LENIENT_PEERS.search("\n".join([settings, *plan.installs])))
    tried = frozenset({f"node {nodes.major(runtime.version)}", f"manager {nodes.major(release.version)}"})
    return NodeSetup(project, plan, runtime, (why_node, why_manager), None, release, lenient, tried=tried)


def alternative(space: Workspace, setup: Setup, trouble: str, committed: datetime) -> NodeSetup | None:
    return next(alternatives.find(space, _own(setup), trouble, committed), None)


def resolve(space: Workspace, setup: Setup, held: Mapping[str, str]) -> Pins:
    session = Session(space, _own(setup), Pins())
    if not setup.project.lockfiles:
        session.lock()
        state = session.state()
        moves = [
            plan(state, name, version) for name, version in held.items() if version and state.copies[name]
        ]
        # A manifest that rules the version out has not left it open.
        fitting = [m for m in moves if all(versions.admits(each.spec, m.version) for each in m.declarations)]
        if unmet := [move for move in fitting if move.misses(state) or move.strays(state.lock)]:
            session.before = None
            pinning.pin(session, unmet)
    return session.finish()


def bump(
    space: Workspace, setup: Setup, pins: Pins, targets: Mapping[str, str], cutoff: datetime | None
) -> Pins:
    session = Session(space, _own(setup), pins)
    with session.undone_on_failure():
        # The lockfile repeats the manifests of the projects that it uses, which may just have changed.
        if setup.project.uses:
            session.lock()
            known = {each.name for each in session.state().dependencies}
            targets = {name: version for name, version in targets.items() if name in known}
        if targets:
            Bump(session, cutoff).run(targets)
        return session.finish()


def add(space: Workspace, setup: Setup, pins: Pins, requirement: str) -> Pins:
    name, wanted = specs.split(requirement.strip())
    if (
        not specs.NAME.fullmatch(name)
        or name.startswith("-")
        or not (versions.is_range(wanted) or wanted == "latest")
    ):
        raise InstallError(f"{requirement!r} is not a plain requirement. Write it as name or name@range.")
    session = Session(space, _own(setup), pins)
    offers = Shelf(session.registries, session.start, None).newer(name, "")
    version = next((each for each in reversed(offers) if versions.admits(wanted, each)), None)
    if not version:
        raise InstallError(f"No release of {name} is in the range {wanted or '*'}. Ask for another.")
    declared = {each.name for each in session.start.dependencies if each.direct and each.where != PEERS}
    with session.undone_on_failure():
        if name in declared:
            Bump(session, None).run({name: version})
        else:
            section = "devDependencies" if name.startswith("@types/") else "dependencies"
            entry = {name: wanted if versions.lowest(wanted) else f"^{version}"}
            session.write({session.manifest: entries.added(space.tree, session.manifest, (section,), entry)})
            session.before = None
            session.lock()
        return session.finish()


def install(space: Workspace, setup: Setup, pins: Pins) -> Environment:
    session = Session(space, _own(setup), pins)
    if session.start.lock.format == yarn.CLASSIC:
        _check_classic(session)
    command = session.install()
    return Environment(
        ECOSYSTEM, setup.runtime, session.tools, installed.packages(space.tree, setup.project), command
    )


def _own(setup: Setup) -> NodeSetup:
    assert isinstance(setup, NodeSetup)
    return setup


def _check_classic(session: Session) -> None:
    """Yarn 1's own frozen install overlooks the members of a workspace."""
    state = session.start
    locked = {each for heading in state.lock.entries for each in yarn.descriptors(heading)}
    wanted = {(each.file, each.where, each.name) for each in state.dependencies if not each.unmanaged}
    for each in state.declarations:
        needed = each.role in ("runtime", "development") and (each.file, each.where, each.spec.name) in wanted
        # A package that one manifest lists in two sections is locked for only one of them.
        twins = (other for other in state.declarations if (other.file, other.key) == (each.file, each.key))
        if (
            needed
            and f"{each.key}@{each.value}" not in locked
            and all(f"{t.key}@{t.value}" not in locked for t in twins)
        ):
            raise InstallError(
                f"{session.lockfile} lacks {each.key}@{each.value} from {each.file}. Run yarn install."
            )
