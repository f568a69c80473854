"""From a trial's outcome to accepted, deferred or escalated, with the rule that decided."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runs.triage.grouping import category
from runs.triage.selection import worst_kind
from runs.triage.values import Category, Decision, Update
from runs.trial.values import Outcome
from runs.wording import count, listed

NEXT_TIME = "The next sweep, in which it goes first."


@dataclass(frozen=True)
class Ruling:
    category: Category
    decision: Decision
    reasons: tuple[str, ...]  # The first is the headline.
    wake: str = ""


def rule(outcome: Outcome, way_out: str = "") -> Ruling:
    """`way_out` says whether upgrading the packages that cap this one would free it."""
    kind, evidence = category(outcome.updates), outcome.verification.reasons
    stopped = (outcome.stopped,) if outcome.stopped else ()
    if outcome.conflicts and kind != "security":
        holders = listed(outcome.conflicts)
        cap = f"{holders} does not allow this version. {way_out}".strip()
        return Ruling("blocked", "deferred", (cap, *evidence), f"When {holders} allows it.")
    if outcome.out_of_budget and outcome.verdict == "failed" and kind != "security":
        return Ruling("blocked", "deferred", (*stopped, *evidence), NEXT_TIME)
    if outcome.verdict == "failed":
        unmended = f"{count(outcome.attempts, 'repair attempt')} did not mend it."
        ending = (unmended,) if outcome.attempts and not stopped else stopped
        questions = outcome.report.questions if outcome.report else ()
        rules = [*_security(outcome.updates), *outcome.verification.concerns]
        return Ruling(kind, "escalated", (*evidence, *ending, *rules, *questions))
    if grounds := tuple(_grounds(outcome)):
        return Ruling(kind, "escalated", (*grounds, *evidence, *stopped))
    rules = [
        *_security(outcome.updates),
        f"A {worst_kind(outcome.updates)} update is accepted when no gate fails.",
    ]
    return Ruling(kind, "accepted", (*evidence, *rules))


def _grounds(outcome: Outcome) -> Iterator[str]:
    """Why a person should look although no gate failed."""
    if any(update.fixes and update.scope == "runtime" for update in outcome.updates):
        yield from _security(outcome.updates)
        yield from _reach(outcome)
    yield from outcome.verification.concerns
    if tests := [change.path for change in outcome.test_changes]:
        yield f"A change to {listed(tests)} is proposed."
    if edited := [path for path in outcome.repaired if path not in tests]:
        yield f"The repair changed {listed(edited)}."
    if worst_kind(outcome.updates) == "major":
        touched = [impact.summary for impact in outcome.verification.impacts if impact.affected]
        yield " ".join(["A major update always goes to a person.", *touched[:1]])


def _security(updates: Sequence[Update]) -> Iterator[str]:
    for update in updates:
        if update.fixes:
            ids = listed(f"{fix.id} ({fix.severity})" if fix.severity else fix.id for fix in update.fixes)
            use = "which the product uses at run time" if update.scope == "runtime" else "a development tool"
            yield f"Fixes {ids} in {update.name}, {use}."


def _reach(outcome: Outcome) -> Iterator[str]:
    """Advisories for Python and npm name no functions, so the call sites are the most that can be said."""
    sites = {proof.name: proof.sites for proof in outcome.verification.proofs}
    for update in outcome.updates:
        if update.fixes:
            places = sites.get(update.name)
            use = (
                f"The code uses it in {count(places, 'place')}" if places else "No direct use of it was found"
            )
            yield f"{use}; whether the affected part is reached is unknown."
