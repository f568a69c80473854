"""Joins what a trial saw with what the releases changed."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from runs.checks.values import Trace
from runs.ecosystems import catalog
from runs.ecosystems.installing import Installed
from runs.home import home
from runs.impact.assess import assess
from runs.impact.values import Impact
from runs.trial.bench import Bench, Ground
from runs.verify.facts import Observation
from runs.verify.privacy import declaration, is_public


def impacts(bench: Bench, seen: Observation, notes: bool) -> tuple[Impact, ...]:
    """From the installed files alone, so it need not wait for the checks."""
    names = dict.fromkeys([*(update.name for update in seen.updates), *(use.package for use in seen.uses)])
    steps = [step for name in names if (step := _step(seen, name))]
    with ThreadPoolExecutor(8) as pool:  # Most of the time goes to waiting for release notes.
        return tuple(pool.map(lambda step: _impact(bench, seen, step[0], step[1], notes), steps))


def supported_runtimes(bench: Bench, laid: Ground) -> tuple[str, ...]:
    """Files of CI and tox may name a runtime that the project's own pins have long ruled out."""
    project, supports = laid.setup.project, catalog.versions(laid.setup.project.ecosystem).supports
    pinned = {one.name for one in project.dependencies if one.current and one.scope == "runtime"}
    needs = [one.runtime for one in laid.environment.packages if one.runtime and one.name in pinned]
    tested = [one for one in laid.setup.plan.runtimes if all(supports(need, one) for need in needs)]
    stated = [version for name, version in bench.policy.runtimes.items() if name == project.ecosystem]
    floors = [one.runtime for one in project.dependencies if one.runtime and project.runtime]
    return tuple(dict.fromkeys(stated or [*floors, *tested]))


def _step(seen: Observation, name: str) -> tuple[Installed, Installed] | None:
    """The copy that the project itself imports on each side: the one nested least."""
    sides = [[one for one in side if one.name == name] for side in (seen.old, seen.new)]
    if not all(sides):
        return None
    old, new = (min(side, key=lambda one: one.location.count("node_modules")) for side in sides)
    return (old, new) if old.version != new.version else None


def _impact(bench: Bench, seen: Observation, old: Installed, new: Installed, notes: bool) -> Impact:
    uses = [use for use in seen.uses if use.package == new.name]
    private = not is_public(bench.lookup, declaration(seen.project, new.name))
    return assess(
        uses, seen.project.ecosystem, old, new, home() / "cache/impact", notes=notes, private=private
    )


def with_trace(found: Impact, seen: Observation) -> Impact:
    if not any(pair.is_test for pair in seen.pairs):
        return found
    reached = {line for pair in seen.pairs for line in pair.trace.lines}
    # A test that broke might have gone on to any of the other sites.
    otherwise = None if any(pair.is_test and pair.broken for pair in seen.pairs) else False
    affected = [
        replace(item, tested=(item.use.file, item.use.line) in reached or otherwise)
        for item in found.affected
    ]
    places = tuple({f"{use.file}:{use.line}:" for use in seen.uses if use.package == found.package})
    warnings = (
        warning for pair in seen.pairs for warning in _new_warnings(pair.before.trace, pair.after.trace)
    )
    mine = [warning for warning in warnings if len(seen.updates) == 1 or warning.startswith(places)]
    return replace(found, affected=tuple(affected), warnings=tuple(dict.fromkeys(mine)))


def _new_warnings(before: Trace, after: Trace) -> list[str]:
    known = {warning.partition(": ")[2] for warning in before.warnings}
    return [warning for warning in after.warnings if warning.partition(": ")[2] not in known]
