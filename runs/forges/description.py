"""A pull request's description: what a reviewer needs first, then the evidence."""

from collections.abc import Iterable, Iterator

from runs.forges.markdown import code, details, inline, link, prose
from runs.impact.values import Impact
from runs.trial.values import Outcome
from runs.verify.api import place
from runs.verify.values import Tally, Verification
from runs.wording import count

VERDICTS = {"verified": "✅ **Verified.**", "unverified": "⚠️ **Not verified.**", "failed": "❌ **Failed.**"}
STATUSES = {"passed": "✅", "failed": "❌", "unproven": "⚠️", "skipped": "n/a"}


def describe(outcome: Outcome, url: str = "", dollars: float = 0) -> str:
    found = outcome.verification
    parts = [
        f"{VERDICTS[outcome.verdict]} {' '.join(map(inline, found.reasons[:5]))}",
        _updates(outcome),
        _section("Needs your attention", bullets(_attention(outcome))),
        _section("The repair", "\n\n".join(_repair(outcome))),
        *(_impact(impact, bool(outcome.repaired)) for impact in found.impacts),
        _evidence(found),
        _footer(outcome, url, dollars),
    ]
    return "\n\n".join(filter(None, parts))


def _updates(outcome: Outcome) -> str:
    old = {moved.name: moved.old for moved in outcome.verification.moved}
    rows = [
        (
            code(one.name),
            inline(one.current or old.get(one.name, "")),
            inline(one.target),
            one.kind,
            inline(", ".join(fix.id for fix in one.fixes)),
        )
        for one in outcome.updates
    ]
    names = {one.name for one in outcome.updates}
    along = [
        (code(one.name), inline(one.old), inline(one.new))
        for one in outcome.verification.moved
        if one.name not in names
    ]
    width = 5 if any(one.fixes for one in outcome.updates) else 4
    table = _table(("Package", "From", "To", "Kind", "Fixes")[:width], [row[:width] for row in rows])
    more = details(
        f"{count(len(along), 'other package')} moved with it", _table(("Package", "From", "To"), along)
    )
    return f"{table}\n\n{more}" if along else table


def _attention(outcome: Outcome) -> Iterator[str]:
    found = outcome.verification
    yield from map(inline, found.concerns)
    yield from (
        f"The test {code(one.path)} was changed: {inline(one.reason)}" for one in outcome.test_changes
    )
    yield from map(inline, (*outcome.report.attention, *outcome.report.questions) if outcome.report else ())
    for proof in found.proofs:
        if proof.untested:
            places = ", ".join(code(place(use)) for use in proof.untested[:8]) + ", …" * (
                len(proof.untested) > 8
            )
            yield f"No test reaches {count(len(proof.untested), 'use')} of {code(proof.name)}: {places}"


def _repair(outcome: Outcome) -> Iterator[str]:
    if outcome.codemods:
        yield f"Codemods: {', '.join(map(code, outcome.codemods))}."
    if report := outcome.report:
        told = (("What broke", report.broke), ("What changed", report.changed))
        yield from (f"**{heading}.** {prose(text)}" for heading, text in told if text)
        if report.risk:
            yield f"**Risk: {report.risk}.** {inline(report.risk_reason)}"
        yield "_This is the agent's own account. The verdict does not rest on it._"


def _impact(impact: Impact, repaired: bool) -> str:
    sites = [
        f"{code(place(one.use))}: {code(one.change.symbol)} is {one.change.kind}" for one in impact.affected
    ]
    notes = [
        f"{link(note.version, note.url) if note.url else inline(note.version)}: {inline(note.text[:400])}"
        for note in impact.notes
        if note.mentions or note.breaking
    ]
    folded = [
        details(("Before the repair, " if repaired else "") + impact.summary, bullets(sites))
        if sites
        else "",
        details(f"Release notes of {impact.package} that matter here", bullets(notes)) if notes else "",
    ]
    return "\n\n".join(filter(None, folded))


def _evidence(found: Verification) -> str:
    gates = [(STATUSES[gate.status], gate.name, inline(gate.summary)) for gate in found.gates]
    checks = [(code(one.command), _tally(one.before), _tally(one.after)) for one in found.checks]
    tables = [_table(("", "Gate", "Finding"), gates), _table(("Check", "Before", "After"), checks)]
    return details("Evidence", "\n\n".join(filter(None, [*tables, bullets(map(inline, found.notes))])))


def _footer(outcome: Outcome, url: str, dollars: float) -> str:
    cost = f" The repair cost ${dollars:.2f}." if dollars else ""
    where = f" {link('See the whole run', url)}." if url else ""
    return (
        f"Greenbump checked {(outcome.commit or outcome.base)[:10]} on a fresh checkout, "
        f"in a sandbox.{cost}{where}"
    )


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
