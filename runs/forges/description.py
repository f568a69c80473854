"""A pull request's description: what a reviewer needs first, then the evidence."""

from collections.abc import Iterable, Iterator
from urllib.parse import quote

from runs.ecosystems.catalog import ECOSYSTEMS
from runs.forges.markdown import block, code, details, inline, link, prose
from runs.impact.values import Affected, Impact, Note
from runs.trial.values import Outcome
from runs.verify.api import place
from runs.verify.facts import tail
from runs.verify.values import Tally, Verification
from runs.wording import count, listed

VERDICTS = {"verified": "✅ **Verified.**", "unverified": "⚠️ **Not verified.**", "failed": "❌ **Failed.**"}
STATUSES = {"passed": "✅", "failed": "❌", "unproven": "⚠️", "skipped": "n/a"}
UNPUSHED = "🔧 **A repair is ready, but has not been pushed.** With it, the verdict would be {}."
OPEN_IMPACTS = 3  # With more packages than this, the section is folded.


def describe(outcome: Outcome, url: str = "", dollars: float = 0, pushed: bool = True) -> str:
    """No tick is shown for a commit that the pull request does not hold."""
    found = outcome.verification
    headline = VERDICTS[outcome.verdict] if pushed else UNPUSHED.format(outcome.verdict)
    reasons = [inline(reason) for reason in found.reasons]
    apart = outcome.verdict != "verified" and len(reasons) > 1
    parts = [
        f"{headline}\n\n{bullets(reasons, most=5)}" if apart else " ".join([headline, *reasons[:5]]),
        _updates(outcome),
        _section("Advisories", bullets(_advisories(outcome))),
        _section("Needs your attention", bullets(_attention(outcome))),
        _section("What breaks", "\n\n".join(_failures(found))),
        _section("The repair", "\n\n".join(_repair(outcome))),
        _impacts(outcome),
        _evidence(found),
        _footer(outcome, url, dollars),
    ]
    return "\n\n".join(filter(None, parts))


def _updates(outcome: Outcome) -> str:
    moved, updates = outcome.verification.moved, outcome.updates
    old, names = {one.name: one.old for one in moved}, {one.name for one in updates}
    rows = [
        (
            code(one.name),
            inline(one.current or old.get(one.name, "")),
            inline(one.target),
            ", ".join([one.kind, one.scope, *["transitive"] * (not one.direct)]),
            ", ".join(map(code, one.projects)),
        )
        for one in updates
        if one.ecosystem in ECOSYSTEMS
    ]
    width = 4 if all(one.projects == (".",) for one in updates) else 5
    table = _table(("Package", "From", "To", "Kind", "In")[:width], [row[:width] for row in rows])
    along = [
        (code(one.name), inline(one.old) or "_absent_", inline(one.new) or "_removed_")
        for one in moved
        if one.name not in names
    ]
    more = details(
        f"{count(len(along), 'other package')} moved with it", _table(("Package", "From", "To"), along)
    )
    return f"{table}\n\n{more}" if along else table


def _advisories(outcome: Outcome) -> Iterator[str]:
    for update in outcome.updates:
        for fix in update.fixes:
            name = link(fix.id, f"https://osv.dev/vulnerability/{quote(fix.id, safe='')}")
            severity = f" ({inline(fix.severity)})" if fix.severity else ""
            yield f"{name}{severity} in {code(update.name)}. {inline(fix.summary[:400])}".strip()


def _failures(found: Verification) -> Iterator[str]:
    # Gate 7's findings are shown under Impact.
    failed = [gate for gate in found.gates if gate.status == "failed" and gate.number != 7]
    for gate in failed[:5]:
        if gate.details:
            yield bullets((inline(line[:400]) for line in gate.details), most=10)
        if gate.output.strip():
            what = code(gate.command) if gate.command else "the output"
            yield details(f"The end of {what}", block(tail(gate.output, 3000)))


def _attention(outcome: Outcome) -> Iterator[str]:
    found = outcome.verification
    # A tool's whole tree tends to raise its runtime requirement at once, which would bury the rest.
    along = {one.name for one in found.moved} - {one.name for one in outcome.updates}
    echoes = [one for one in found.concerns if "runtime requirement" in one and one.split()[0] in along]
    echoes = echoes if len(echoes) > 2 else []
    yield from (inline(one) for one in found.concerns if one not in echoes)
    if echoes:
        names = listed((code(one.split()[0]) for one in echoes), 10)
        yield f"Packages that moved with it change their runtime requirement: {names}."
    yield from (
        f"The test {code(one.path)} was changed: {inline(one.reason)}" for one in outcome.test_changes
    )
    yield from map(inline, (*outcome.report.attention, *outcome.report.questions) if outcome.report else ())
    for proof in found.proofs:
        if proof.untested:
            places = [code(place(use)) for use in proof.untested]
            shown = ", ".join(places[:8]) + ", …" * (len(places) > 8)
            yield f"No test reaches {count(len(places), 'use')} of {code(proof.name)}: {shown}"


def _repair(outcome: Outcome) -> Iterator[str]:
    if outcome.repaired:
        yield f"It changes {listed(map(code, outcome.repaired), 10)}."
    if outcome.codemods:
        yield f"Codemods: {', '.join(map(code, outcome.codemods))}."
    if report := outcome.report:
        told = (("What broke", report.broke), ("What changed", report.changed))
        yield from (f"**{heading}.** {prose(text)}" for heading, text in told if text)
        if report.risk:
            yield f"**Risk: {report.risk}.** {inline(report.risk_reason)}"
        yield "_This is the agent's own account. The verdict does not rest on it._"


def _impacts(outcome: Outcome) -> str:
    """Finding nothing is news too, but only beside what could not be examined."""
    impacts = outcome.verification.impacts
    body = "\n\n".join(_impact(impact, bool(outcome.repaired)) for impact in impacts)
    if len(impacts) > OPEN_IMPACTS:
        noted = sum(bool(one.affected or one.warnings or _notes(one)) for one in impacts)
        partly = sum(bool(one.gaps) for one in impacts)
        summary = f"Something to read for {noted} of {len(impacts)} packages"
        body = details(summary + f", and {partly} not fully examined" * bool(partly), body)
    return _section("Impact", body)


def _impact(impact: Impact, repaired: bool) -> str:
    finding = "Before the repair, " * (repaired and bool(impact.affected)) + inline(impact.summary)
    if not impact.uses:
        head = f"**{code(impact.package)}** is not imported by this code."
    else:
        head = f"**{code(impact.package)}** is used in {count(impact.uses, 'place')}. {finding}"
    notes = [
        f"Release notes of {link(note.version, note.url)}: {inline(note.text[:400])}"
        for note in _notes(impact)
    ]
    lists = [
        bullets(map(_site, impact.affected), most=10),
        bullets(notes, most=10),
        bullets((f"New warning: {inline(text[:400])}" for text in impact.warnings), most=5),
        bullets((f"Not examined: {inline(gap[:400])}" for gap in impact.gaps), most=5),
    ]
    return f"{head}\n\n" + "\n".join(filter(None, lists))


def _notes(impact: Impact) -> list[Note]:
    return [note for note in impact.notes if note.mentions or note.breaking]


def _site(one: Affected) -> str:
    instead = f" Perhaps {listed(map(code, one.change.replacements))} replaces it."
    return (
        f"{code(place(one.use))}: {code(one.change.symbol)} is {one.change.kind}."
        f"{instead * bool(one.change.replacements)}"
    )


def _evidence(found: Verification) -> str:
    gates = [(STATUSES[gate.status], gate.name, inline(gate.summary)) for gate in found.gates]
    checks = [(code(one.command), _tally(one.before), _tally(one.after)) for one in found.checks]
    tables = [_table(("", "Gate", "Finding"), gates), _table(("Check", "Before", "After"), checks)]
    return details("Evidence", "\n\n".join(filter(None, [*tables, bullets(map(inline, found.notes))])))


def _footer(outcome: Outcome, url: str, dollars: float) -> str:
    cost = f" The repair cost ${dollars:.2f}." if dollars else ""
    where = f" {link('See the whole run', url)}." if url else ""
    return f"{checked(outcome.commit or outcome.base)} on a fresh checkout, in a sandbox.{cost}{where}"


def checked(commit: str) -> str:
    """By these words a job with no database knows which commit of a pull request was ours."""
    return f"Greenbump checked {commit[:10]}"


def _tally(tally: Tally) -> str:
    if tally.passed is not None:
        return f"{tally.passed:,} passed" + f", {tally.failed:,} failed" * bool(tally.failed)
    return count(tally.findings, "finding") if tally.findings else f"exit {tally.exit_code}"


def _section(heading: str, body: str) -> str:
    return f"### {heading}\n\n{body}" if body else ""


def bullets(items: Iterable[str], most: int = 20) -> str:
    rows = list(items)
    more = [f"and {len(rows) - most:,} more"] * (len(rows) > most)
    return "\n".join(f"- {row}" for row in [*rows[:most], *more])


def _table(head: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    body = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"| {' | '.join(head)} |", "|---" * len(head) + "|", *body]) if body else ""
