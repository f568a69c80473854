"""The ways to set a project up at the base commit, tried one after another."""

from collections.abc import Callable

from runs.ecosystems.installers import installer
from runs.ecosystems.installing import InstallError, Outage, Setup
from runs.ecosystems.values import Project
from runs.trial.bench import Bench
from runs.workspace import Workspace

MOST_SETUPS = 6


def try_setups(bench: Bench, project: Project, use: Callable[[Workspace, Setup], str]) -> list[InstallError]:
    """Until `use` returns no trouble, from which the next setup is chosen. Returns what failed to install."""
    source, tools = bench.source, installer(project.ecosystem)
    space = bench.workspace(source.keep(source.base))
    setup = tools.setup(space, project, source.plan(project), bench.needs)
    errors: list[InstallError] = []
    for _ in range(MOST_SETUPS):
        try:
            if not (trouble := use(space, setup)):
                break
        except Outage:
            raise
        except InstallError as error:
            errors.append(error)
            trouble = f"{error}\n{error.output}"
        space = bench.workspace(source.keep(source.base))
        if not (other := tools.alternative(space, setup, trouble, source.mirror.committed_at(source.base))):
            break
        setup = other
    return errors
