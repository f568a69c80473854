"""The impact of an update, from installing both sides and running nothing."""

from runs.ecosystems.installers import installer
from runs.ecosystems.installing import InstallError, Outage, Setup
from runs.ecosystems.values import Project
from runs.impact.uses import find_uses
from runs.impact.values import Impact
from runs.triage.values import Update
from runs.trial.baseline import MOST_SETUPS
from runs.trial.bench import Bench
from runs.trial.impacts import impacts
from runs.trial.threads import together
from runs.verify.facts import Observation


def preview(bench: Bench, update: Update) -> list[Impact]:
    projects = [project for project in bench.source.affected((update,)) if project.folder in update.projects]
    return [
        impact
        for project in projects
        for impact in impacts(bench, _install_both(bench, project, update), True)
    ]


def _install_both(bench: Bench, project: Project, update: Update) -> Observation:
    """Falls back on other setups as a baseline does."""
    source, tools = bench.source, installer(project.ecosystem)
    space = bench.workspace(source.keep(source.base))
    setup: Setup | None = tools.setup(space, project, source.plan(project), bench.needs)
    errors: list[InstallError] = []
    while setup and len(errors) < MOST_SETUPS:
        try:
            return _under(bench, setup, update)
        except Outage:
            raise
        except InstallError as error:
            errors.append(error)
            trouble = f"{error}\n{error.output}"
        setup = tools.alternative(space, setup, trouble, source.mirror.committed_at(source.base))
    raise errors[0]


def _under(bench: Bench, setup: Setup, update: Update) -> Observation:
    source, project, tools = bench.source, setup.project, installer(setup.project.ecosystem)
    before, after = (bench.workspace(source.keep(source.base)) for _ in range(2))
    pins = tools.resolve(before, setup, {update.name: bench.held.get(update.name, "")})
    old, new = together(
        [
            lambda: tools.install(before, setup, pins).packages,
            lambda: (
                tools.install(
                    after, setup, tools.bump(after, setup, pins, {update.name: update.target}, None)
                ).packages
            ),
        ]
    )
    copies = [package for package in (*new, *old) if package.name == update.name]
    uses = find_uses(source.root, project.folder, project.ecosystem, copies, source.nested(project))
    return Observation(project, (update,), old, new, uses=uses)
