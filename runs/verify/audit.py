"""Gate 6: no new advisory, and a security update's advisory is gone from every copy."""

from collections.abc import Iterator, Mapping, Sequence

from runs.ecosystems.lookup import Lookup
from runs.ecosystems.osv import AuditError, audit
from runs.ecosystems.values import Advisory
from runs.verify.facts import Observation
from runs.verify.privacy import declaration, is_public
from runs.verify.values import Gate
from runs.wording import count, listed

Copy = tuple[str, str, str]  # Ecosystem, name and version.


def gate(observations: Sequence[Observation], lookup: Lookup) -> Gate:
    sides = [_copies(seen, lookup) for seen in observations]
    asked = sorted({copy for old, new in sides for copy in old | new})
    try:
        found = audit(asked, lookup)
    except AuditError as error:
        why = "it is switched off." if str(error) == "off" else str(error)
        return Gate(6, "skipped", f"The audit could not run: {why}")
    faults = tuple(
        fault for seen, side in zip(observations, sides, strict=True) for fault in _faults(seen, *side, found)
    )
    if faults:
        return Gate(6, "failed", faults[0], faults[1:])
    fixed = dict.fromkeys(fix.id for seen in observations for update in seen.updates for fix in update.fixes)
    gone = f" No copy affected by {listed(fixed)} is left." if fixed else ""
    moved = count(len({name for _, name, _ in asked}), "public package")
    return Gate(6, "passed", f"No new advisory for the {moved} that moved.{gone}")


def _copies(seen: Observation, lookup: Lookup) -> tuple[set[Copy], set[Copy]]:
    names = {moved.name for moved in seen.moved} | {update.name for update in seen.updates}
    names = {name for name in names if is_public(lookup, declaration(seen.project, name))}
    old, new = (
        {(seen.project.ecosystem, one.name, one.version) for one in side if one.name in names}
        for side in (seen.old, seen.new)
    )
    return old, new


def _faults(
    seen: Observation, old: set[Copy], new: set[Copy], found: Mapping[Copy, tuple[Advisory, ...]]
) -> Iterator[str]:
    known = {(copy[1], name) for copy in old for advisory in found.get(copy, ()) for name in _ids(advisory)}
    owed = {(update.name, name) for update in seen.updates for fix in update.fixes for name in _ids(fix)}
    for copy in sorted(new):
        _, name, version = copy
        for advisory in found.get(copy, ()):
            ids = {(name, one) for one in _ids(advisory)}
            if ids & owed:
                yield f"{name} {version} is still installed, and {advisory.id} affects it."
            elif not ids & known:
                yield f"{name} {version} brings a new advisory, {advisory.id}. {advisory.summary}".strip()


def _ids(advisory: Advisory) -> tuple[str, ...]:
    return (advisory.id, *advisory.aliases)
