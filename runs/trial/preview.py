"""The impact of an update, from installing both sides and running nothing."""

from concurrent.futures import Future, ThreadPoolExecutor

from runs.ecosystems.installers import installer
from runs.ecosystems.installing import Environment, Pins, Setup
from runs.ecosystems.values import Project
from runs.impact.uses import find_uses
from runs.impact.values import Impact
from runs.triage.values import Update
from runs.trial.bench import Bench
from runs.trial.impacts import impacts
from runs.trial.setups import try_setups
from runs.verify.facts import Observation
from runs.workspace import Workspace


def preview(bench: Bench, update: Update) -> list[Impact]:
    projects = [project for project in bench.source.affected((update,)) if project.folder in update.projects]
    return [
        impact
        for project in projects
        for impact in impacts(bench, _install_both(bench, project, update), True)
    ]


def _install_both(bench: Bench, project: Project, update: Update) -> Observation:
    source, tools = bench.source, installer(project.ecosystem)
    sides: list[tuple[Environment, Future[Environment]]] = []

    def install(space: Workspace, setup: Setup) -> str:
        pins = tools.resolve(space, setup, {update.name: bench.held.get(update.name, "")})
        with ThreadPoolExecutor(1) as pool:
            upgraded = pool.submit(_upgraded, bench, setup, pins, update)
            sides.append((tools.install(space, setup, pins), upgraded))
        return ""

    errors = try_setups(bench, project, install)
    if not sides:
        raise errors[0]
    old, new = sides[0][0].packages, sides[0][1].result().packages
    copies = [package for package in (*new, *old) if package.name == update.name]
    uses = find_uses(source.root, project.folder, project.ecosystem, copies, source.nested(project))
    return Observation(project, (update,), old, new, uses=uses)


def _upgraded(bench: Bench, setup: Setup, pins: Pins, update: Update) -> Environment:
    tools, space = installer(setup.project.ecosystem), bench.workspace(bench.source.keep(bench.source.base))
    return tools.install(space, setup, tools.bump(space, setup, pins, {update.name: update.target}, None))
