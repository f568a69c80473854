"""Whether the checks really ran each update, and the call sites that the upgrade touches."""

from collections.abc import Sequence

from runs.checks.values import CheckResult
from runs.impact.values import Use
from runs.triage.values import Update
from runs.verify.api import place
from runs.verify.facts import FileChange, Observation, is_site, lines, passing
from runs.verify.values import Proof
from runs.wording import count, listed

LONGEST_CALL = 60


def proofs(seen: Observation, changes: Sequence[FileChange]) -> list[Proof]:
    owing, repaired = set(_owing_proof(seen, changes)), any(change.repaired for change in changes)
    return [
        _proof(seen, update, owing, repaired) for update in seen.updates if seen.folder in update.projects
    ]


def _owing_proof(seen: Observation, changes: Sequence[FileChange]) -> list[Use]:
    """The call sites that a passing test must reach: their API changed, or the repair rewrote them."""
    repaired, changed = {change.path: change for change in changes if change.repaired}, _changed_api(seen)
    sites = (use for use in seen.uses if is_site(use) and not use.guarded)
    return [use for use in sites if use in changed or _rewritten(use, repaired)]


def new_calls(seen: Observation, changes: Sequence[FileChange]) -> list[Use]:
    """Of those, the ones that differ themselves, and do not merely share a line with one that does."""

    def shape(use: Use) -> tuple[object, ...]:
        return use.file, use.symbol, use.positional, use.keywords

    known, changed = set(map(shape, seen.earlier_uses)), _changed_api(seen)
    return [use for use in _owing_proof(seen, changes) if use in changed or shape(use) not in known]


def _changed_api(seen: Observation) -> set[Use]:
    return {item.use for one in seen.impacts for item in one.affected if item.change.kind == "changed"}


def _proof(seen: Observation, update: Update, owing: set[Use], repaired: bool) -> Proof:
    name = update.name
    reached = {line for pair in seen.pairs for line in pair.trace.lines}
    sites = {(use.file, use.line): use for use in seen.uses if use.package == name and is_site(use)}
    untested = tuple(use for where, use in sites.items() if where not in reached)
    owed = [use for use in untested if use in owing]
    if not any(name in pair.trace.ran for pair in seen.pairs):
        imported = any(name in pair.trace.imported for pair in seen.pairs)
        doubt = f"The checks {'import but never run' if imported else 'never run'} {name}."
    elif owed:
        doubt = f"No passing test reaches {listed(map(place, owed))}, where the use of {name} changed."
    elif seen.unreached:
        doubt = f"No passing test reaches {listed(seen.unreached)}, which the repair changed or removed."
    elif repaired and (bypassed := _bypassed(seen, name)):
        doubt = f"{listed(bypassed)} ran {name} before the repair, and no longer did after it."
    else:
        summary = f"The checks ran {name} {update.target}{_share(len(sites), len(untested))}."
        return Proof(name, seen.folder, True, summary, len(sites), untested)
    return Proof(name, seen.folder, False, doubt, len(sites), untested)


def _share(sites: int, untested: int) -> str:
    if sites < 2:
        return f", {'but not' if untested else 'and'} its one call site" * sites
    return f", and {f'{sites - untested:,} of' if untested else 'all'} its {count(sites, 'call site')}"


def _rewritten(use: Use, repaired: dict[str, FileChange]) -> bool:
    """Whether the repair wrote any line of the call, which goes on until its brackets close."""
    if not (change := repaired.get(use.file)):
        return False
    depth = 0
    for number, line in enumerate(lines(change.final)[use.line - 1 :][:LONGEST_CALL], use.line):
        if number in change.touched:
            return True
        depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
        if depth <= 0:
            break
    return False


def _bypassed(seen: Observation, name: str) -> list[str]:
    """Tests that pass only because the repair took the package out of their way."""
    found = []
    for pair in seen.pairs:
        tests = pair.after.tests or {}
        lost = [test for test in no_longer_run(pair.before, pair.after, name) if not tests[test].unobserved]
        # In a shuffled suite, work that is done once only moves from one test to another.
        found += lost if len(lost) > len(no_longer_run(pair.after, pair.before, name)) else []
    return found


def no_longer_run(first: CheckResult, second: CheckResult, name: str) -> list[str]:
    """Tests that pass both times, and were seen to run the package only the first time."""
    old, new = first.tests or {}, second.tests or {}
    both = passing(first) & passing(second)
    return sorted(test for test in both if name in old[test].packages - new[test].packages)
