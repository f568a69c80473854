"""Further ways to reach a green baseline, likeliest first."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from runs.ecosystems.javascript import versions
from runs.ecosystems.javascript.install import commands, failures, nodes, releases
from runs.ecosystems.javascript.install.session import stored
from runs.ecosystems.javascript.install.values import NodeSetup
from runs.workspace import Workspace

OTHER_RELEASES = {"npm": ("10", "8"), "pnpm": ("10", "9")}
DISAGREEMENT = re.compile(r"EUSAGE|ERESOLVE|ERR_PNPM_(LOCKFILE|OUTDATED_LOCKFILE|FROZEN_LOCKFILE)")
FAILED_INSTALL = re.compile(r"`(npm|pnpm|yarn) (ci|install)` ")


def find(space: Workspace, setup: NodeSetup, trouble: str, committed: datetime) -> Iterator[NodeSetup]:
    project, plan = setup.project, setup.plan
    failed_install = FAILED_INSTALL.match(trouble)
    if failed_install and "ERESOLVE" in trouble and not setup.lenient_peers:
        yield _because(
            setup, "Peer ranges are not enforced, as the project does not meet them.", lenient_peers=True
        )
    if failed_install and DISAGREEMENT.search(trouble):
        yield from _other_releases(space, setup)
        return
    if not project.lockfiles and not setup.before and commands.takes_dates(setup):
        reason = f"With no lockfile, packages are resolved as on the base commit's date, {committed:%F}."
        yield _because(setup, reason, before=committed)
    state = stored(space, project)
    for runtime, reason in nodes.others(space, project, plan, setup.tried):
        release, why = releases.choose(space, project, state, releases.node_tools(runtime, plan))
        if not versions.admits(release.node, runtime.version):
            continue
        tried = setup.tried | {f"node {nodes.major(runtime.version)}"}
        yield replace(
            setup, runtime=runtime, release=release, tried=tried, reasons=(reason, why, *setup.reasons[2:])
        )
    if failed_install and setup.scripts and failures.SCRIPT_FAILED.search(trouble):
        yield _because(setup, "Install scripts are skipped, because one of them fails.", scripts=False)


def _other_releases(space: Workspace, setup: NodeSetup) -> Iterator[NodeSetup]:
    """Majors that share a lockfile format still differ on what it has to hold."""
    project, state = setup.project, stored(space, setup.project)
    if releases.declared(project, state.layout.manifests[0]) or state.lock.format not in ("2", "3", "9.0"):
        return
    node = releases.node_tools(setup.runtime, setup.plan)
    for wanted in OTHER_RELEASES.get(project.manager, ()):
        if f"manager {wanted}" not in setup.tried and (
            release := releases.provide(space.site, project.manager, wanted, node)
        ):
            reason = (
                f"{project.manager} {release.version} is tried because another release refused the lockfile."
            )
            reasons = (setup.reasons[0], reason, *setup.reasons[2:])
            yield replace(setup, release=release, reasons=reasons, tried=setup.tried | {f"manager {wanted}"})


def _because(setup: NodeSetup, reason: str, **changes: Any) -> NodeSetup:
    return replace(setup, reasons=(*setup.reasons, reason), **changes)
