"""Chooses the Node that a project runs on."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from runs.checks.values import Plan
from runs.ecosystems.javascript import node_files, versions
from runs.ecosystems.javascript.documents import Document, string, table
from runs.ecosystems.javascript.install.values import Release
from runs.ecosystems.values import Project
from runs.errors import UserError
from runs.workspace import Workspace
from sandbox.values import Runtime, SandboxError

USUAL_MAJOR = 24

Choice = tuple[Runtime, str]


def major(version: str) -> int:
    return versions.order(versions.lowest(version) or "")[0]


def choose(space: Workspace, project: Project, plan: Plan, top: Document, needs: Sequence[str]) -> Choice:
    at_hand = space.site.sandbox.runtimes("node", plan.image)
    if plan.runtime:
        return _binding(space, plan, at_hand)
    if plan.image and (own := [runtime for runtime in at_hand if not runtime.mounts]):
        return own[0], f"Node {own[0].version} comes with the image {plan.image}."
    if pinned := next(node_files.wanted(space.tree, top), None):
        return _nearest(space, at_hand, *pinned)
    engines = project.runtime or string(table(top.data, "devEngines"), "runtime", "version")
    fitting = [runtime for runtime in at_hand if versions.admits(engines, runtime.version)]
    if fitting:
        best = max(fitting, key=lambda runtime: _merit(runtime, plan, needs))
        grounds = [f'the engines range "{engines}"'] * bool(engines) + ["CI"] * _tested(best, plan)
        suits = f" and suits {' and '.join(grounds)}" if grounds else ""
        return best, f"Node {best.version} is at hand{suits}."
    majors = sorted({*map(major, plan.runtimes), *map(major, engines.split("||"))}, reverse=True)
    suitable = (number for number in (USUAL_MAJOR, *majors) if versions.admits(engines, f"{number}.999.0"))
    return _nearest(space, at_hand, str(next(suitable, USUAL_MAJOR)), "package.json", reuse=False)


def others(space: Workspace, project: Project, plan: Plan, tried: Collection[str]) -> Iterator[Choice]:
    """Further Nodes to try: those that CI tests on, then those at hand."""
    if plan.runtime or plan.image:
        return
    at_hand = space.site.sandbox.runtimes("node")
    tested = sorted({major(version) for version in plan.runtimes if major(version) > 0}, reverse=True)
    for number in [*tested[:1], *(major(runtime.version) for runtime in at_hand)]:
        runtime = None if f"node {number}" in tried else _obtain(space, at_hand, str(number))
        if runtime and (number in tested or versions.admits(project.runtime, runtime.version)):
            yield runtime, f"Node {runtime.version} is tried because the project was not green on another."


def for_pnpm(space: Workspace, plan: Plan, release: Release, chosen: Choice) -> Choice:
    """pnpm, unlike the others, stops on a Node that is too old for it, and early ones on one too new."""
    early = not release.since("7.33.0") or (release.since("8.0.0") and not release.since("8.3.1"))
    needs, wanted = ("<20", 18) if early else (release.node, USUAL_MAJOR)
    if plan.runtime or plan.image or versions.admits(needs, chosen[0].version):
        return chosen
    fitting = (each for each in space.site.sandbox.runtimes("node") if versions.admits(needs, each.version))
    if not (runtime := next(fitting, None) or _obtain(space, (), str(wanted))):
        raise UserError(
            f"pnpm {release.version} needs Node {needs}, which could not be had. Install {wanted}."
        )
    return runtime, f"Node {runtime.version} is used because pnpm {release.version} needs {needs}."


def _tested(runtime: Runtime, plan: Plan) -> bool:
    return major(runtime.version) in map(major, plan.runtimes)


def _merit(runtime: Runtime, plan: Plan, needs: Sequence[str]) -> tuple[bool, int]:
    """Of equals, the newest wins, since it comes first."""
    newest_tested = max(map(major, plan.runtimes), default=-1)
    untested = newest_tested > 0 and not _tested(runtime, plan)
    distance = abs(major(runtime.version) - newest_tested) if untested else 0
    return all(versions.admits(need, runtime.version) for need in needs), -distance


def _binding(space: Workspace, plan: Plan, at_hand: Sequence[Runtime]) -> Choice:
    wanted = re.sub(r"^(node(js)?\W*)?v?", "", str(plan.runtime).lower())
    if major(wanted) < 0:
        raise UserError(f'The runtime "{plan.runtime}" is no version of Node. Write one such as "22".')
    fitting = (runtime for runtime in at_hand if versions.admits(wanted, runtime.version))
    try:
        runtime = next(fitting, None) or space.site.sandbox.fetch_runtime("node", wanted)
    except SandboxError as error:
        raise UserError(f"The settings ask for Node {wanted}, which is not at hand. {error}") from error
    return runtime, f"Node {runtime.version} is used because the settings ask for {wanted}."


def _obtain(space: Workspace, at_hand: Sequence[Runtime], wanted: str) -> Runtime | None:
    """The same major at hand is near enough to spare a download."""
    fitting = [runtime for runtime in at_hand if versions.admits(wanted, runtime.version)]
    near = [runtime for runtime in at_hand if major(runtime.version) == major(wanted)]
    if found := fitting or near:
        return found[0]
    with suppress(SandboxError):
        return space.site.sandbox.fetch_runtime("node", str(major(wanted)))
    return None


def _nearest(
    space: Workspace, at_hand: Sequence[Runtime], wanted: str, source: str, reuse: bool = True
) -> Choice:
    if runtime := _obtain(space, at_hand if reuse else (), wanted):
        return runtime, f"Node {runtime.version} is used because {source} asks for {wanted}."
    if not at_hand:
        raise UserError(
            f"There is no Node at hand, and {wanted} could not be downloaded. Install it or name an image."
        )
    runtime = min(at_hand, key=lambda runtime: abs(major(runtime.version) - major(wanted)))
    return (
        runtime,
        f"Node {runtime.version} is the nearest at hand: {source} asks for {wanted}, which could not be had.",
    )
