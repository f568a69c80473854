"""From a trial's outcome to accepted, deferred or escalated, with the rule that decided."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runs.triage.grouping import category
from runs.triage.selection import worst_kind
from runs.triage.values import Category, Decision, Update
from runs.trial.values import Outcome
from runs.wording import count, listed


@dataclass(frozen=True)
class Ruling:
    category: Category
    decision: Decision
    reasons: tuple[str, ...]  # The first is the headline.
    wake: str = ""


def rule(outcome: Outcome, freed_by: Sequence[str] = ()) -> Ruling:
    """`freed_by` holds the upgrades of other packages that would lift their cap on this one."""
    kind, evidence = category(outcome.updates), outcome.verification.reasons
    stopped = (outcome.stopped,) if outcome.stopped else ()
    if outcome.conflicts and kind != "security":
        cap = f"{listed(outcome.conflicts)} does not allow this version."
        way = (
            f"Upgrading {listed(freed_by)} first would free it." if freed_by else "No release of it does yet."
        )
        return Ruling(
            "blocked", "deferred", (f"{cap} {way}", *evidence), f"When {listed(outcome.conflicts)} allows it."
        )
    if outcome.out_of_budget and outcome.verdict == "failed" and kind != "security":
        return Ruling("blocked", "deferred", (*stopped, *evidence), "The next sweep, in which it goes first.")
    if outcome.verdict == "failed":
        tries = [f"{count(outcome.attempts, 'repair attempt')} did not mend it."] * bool(
            outcome.attempts and not stopped
        )
        questions = outcome.report.questions if outcome.report else ()
        rules = [*_security(outcome.updates), *outcome.verification.concerns]
        return Ruling(kind, "escalated", (*evidence, *stopped, *tries, *rules, *questions))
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
            direct = (
                f"The code uses it in {count(sites[update.name], 'place')}" if sites.get(update.name) else ""
            )
            yield (
                f"{direct or 'No direct use of it was found'}; whether "
                "the affected part is reached is unknown."
            )
