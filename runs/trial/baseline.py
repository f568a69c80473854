"""Brings a project at the base commit to its greenest state, unaided."""

import hashlib
import threading
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from runs.checks.run import run_check
from runs.checks.values import CheckResult, Watch
from runs.ecosystems.installers import installer
from runs.ecosystems.installing import Environment, InstallError, Pins, Setup
from runs.ecosystems.values import Project
from runs.errors import UserError
from runs.trial.bench import Baseline, Bench, Ground, Pending, key
from runs.trial.setups import try_setups
from runs.verify.facts import failing, passing, tail
from runs.workspace import Tools, Workspace


class BrokenEnvironment(UserError):
    """The project does not install before any upgrade, so no upgrade is to blame."""


def ground(bench: Bench, project: Project) -> Ground:
    """The best ground known so far."""
    pending = _start(bench, project)
    first = pending.first.result()
    return pending.final.result().ground if pending.final.done() else first


def baseline(bench: Bench, project: Project) -> Baseline:
    return _start(bench, project).final.result()


def wait_for_baselines(bench: Bench) -> None:
    """Their checkouts must not be removed under them."""
    for pending in list(bench.pending.values()):
        pending.final.exception()


def has_green(results: Sequence[CheckResult]) -> bool:
    return any(passing(one) or (one.ok and one.tests is None) for one in results if one.check.kind == "test")


def build(space: Workspace, setup: Setup, pins: Pins) -> Environment:
    environment = installer(setup.project.ecosystem).install(space, setup, pins)
    for command in setup.plan.setup:
        run_hook(space, setup, environment, command)
    return environment


def run_hook(space: Workspace, setup: Setup, environment: Environment, command: str) -> None:
    tools = environment.tools | Tools(setup.plan.env)
    result = space.install(["sh", "-c", command], setup.project.folder, tools, command)
    if not result.ok:
        raise InstallError(f"`{command}` exited with code {result.exit_code}.", command, result.output)


def _start(bench: Bench, project: Project) -> Pending:
    mine = Pending()
    pending = bench.pending.setdefault(key(project), mine)
    if pending is mine:
        threading.Thread(target=_fulfil, args=(bench, project, mine), daemon=True).start()
    return pending


def _fulfil(bench: Bench, project: Project, pending: Pending) -> None:
    try:
        pending.final.set_result(_search(bench, project, pending))
    except Exception as error:
        pending.final.set_exception(error)
        if not pending.first.done():
            pending.first.set_exception(error)


def _search(bench: Bench, project: Project, pending: Pending) -> Baseline:
    """Tries one setup after another until no test fails, and keeps the one under which most pass."""
    tried: list[Baseline] = []
    told: set[str] = set()

    def measure(space: Workspace, setup: Setup) -> str:
        for reason in (*setup.plan.reasons, *setup.reasons):
            if reason not in told:
                told.add(reason)
                bench.journal.note(reason)
        laid = _lay(bench, space, setup)
        if not pending.first.done():
            pending.first.set_result(laid)
        _install(laid)
        tried.append(_measure(bench, laid, max(tried, key=_score, default=None)))
        return _trouble(tried[-1].results)

    errors = try_setups(bench, project, measure)
    if not tried:
        where = "The project" if project.folder == "." else project.folder
        raise BrokenEnvironment(f"{where} does not install even before the upgrade. {errors[0]}")
    return max(tried, key=_score)


def _lay(bench: Bench, space: Workspace, setup: Setup) -> Ground:
    held = {name: bench.held.get(name, "") for name in _wanted(bench, setup.project)}
    pins = installer(setup.project.ecosystem).resolve(space, setup, held)
    return Ground(setup, pins, space)


def _install(laid: Ground) -> None:
    try:
        laid.built.set_result(build(laid.space, laid.setup, laid.pins))
    except Exception as error:
        laid.built.set_exception(error)
        raise


def _wanted(bench: Bench, project: Project) -> list[str]:
    return [
        one.name
        for one in bench.wanted
        if one.ecosystem == project.ecosystem and project.folder in one.projects
    ]


def _measure(bench: Bench, laid: Ground, best: Baseline | None) -> Baseline:
    project, plan = laid.setup.project, laid.setup.plan
    names = {one.name for one in project.dependencies if one.direct} | set(_wanted(bench, project))
    watch = Watch(tuple(sorted(names)))
    digest = _digest(bench, laid, watch)
    if data := bench.memory.recall(digest):
        with suppress(msgspec.DecodeError):  # An entry from a release that recorded other facts.
            results = msgspec.msgpack.decode(data, type=tuple[CheckResult, ...])
            bench.journal.note("This commit's baseline was measured before, in the same environment.")
            return Baseline(laid, results)
    if best and (unhelped := _no_help(laid, best)):
        return Baseline(laid, unhelped)
    results = tuple(run_check(laid.space, laid.environment, plan, check, watch) for check in plan.checks)
    if all(result.ending == "exited" for result in results):
        bench.memory.keep(digest, msgspec.msgpack.encode(results))
    return Baseline(laid, results)


def _no_help(laid: Ground, best: Baseline) -> tuple[CheckResult, ...]:
    """A few old failures in a long suite are not worth running all of it under each setup."""
    red = [result for result in best.results if result.check.kind == "test" and not result.ok]
    if not all(0 < len(failing(result)) < len(passing(result)) for result in red):
        return ()
    plan = laid.setup.plan
    again = [
        run_check(laid.space, laid.environment, plan, one.check, only=sorted(failing(one))) for one in red
    ]
    helped = any(passing(new) - passing(old) for old, new in zip(red, again, strict=True))
    return () if helped else tuple(again)


def _digest(bench: Bench, laid: Ground, watch: Watch) -> str:
    packages = sorted((one.location, one.name, one.version) for one in laid.environment.packages)
    facts = (
        bench.source.base,
        sorted(bench.source.submodules),  # One that could not be fetched is left out.
        bench.site.sandbox.name,
        laid.setup.runtime.version,
        laid.setup.plan,
        packages,
    )
    return hashlib.sha256(repr((*facts, watch.packages)).encode()).hexdigest()


def _score(candidate: Baseline) -> tuple[int, int]:
    return sum(len(passing(one)) for one in candidate.results), sum(one.ok for one in candidate.results)


def _trouble(results: Sequence[CheckResult]) -> str:
    red = [result for result in results if result.check.kind == "test" and not result.ok]
    messages = [test.message for result in red for test in (result.tests or {}).values() if test.message]
    return "\n".join([*(tail(result.output) or "failed" for result in red), *messages[:200]])
