"""The first message: all that code could find out, so that the model can start by editing."""

import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from runs.agent.excerpts import excerpts
from runs.agent.failures import Cause, causes
from runs.agent.shelf import Shelf
from runs.agent.text import clip, narrow, render, take, tokens
from runs.agent.values import Briefing
from runs.impact.notes.gather import rank
from runs.impact.values import Change

BUDGET = 7_200  # With the template's own words, under 8,000.
# What each section is sure of, in tokens. What one leaves unused goes to the others, in this order.
SHARES = {
    "updates": 300,
    "request": 500,
    "findings": 400,
    "failures": 1_300,
    "changes": 900,
    "source": 1_900,
    "instructions": 500,
    "notes": 500,
    "earlier": 200,
    "warnings": 150,
    "lessons": 150,
    "companions": 100,
    "users": 100,
    "gaps": 100,
    "files": 100,
}
LINK = re.compile(r"\[([^][]{1,200})\]\([^()\s]{1,500}\)")
CREDIT = re.compile(r" by @[\w-]+ in (#\d+|https://\S+)")


def first_message(briefing: Briefing, project: Shelf) -> str:
    briefing = project.redact.within(briefing)
    failing = causes(briefing.failures)
    sections = _sections(briefing, failing, project)
    room = BUDGET - sum(_cost(_fill(items, SHARES[name])) for name, items in sections.items())
    sections["source"] = excerpts(briefing, failing, project, max(room * 7 // 8, SHARES["source"]))
    return render("briefing", tag=f"data-{secrets.token_hex(4)}", **_share_out(sections))


def _sections(briefing: Briefing, failing: Sequence[Cause], project: Shelf) -> dict[str, list[str]]:
    impacts = briefing.impacts
    notes = sorted(
        ((impact.package, note) for impact in impacts for note in impact.notes), key=lambda one: rank(one[1])
    )
    updates = [f"{name} {old} -> {new}" for name, old, new in briefing.updates]
    users = Counter(file for file, _ in briefing.uses)
    listed = sorted(islice(project.walk("."), 5_000), key=lambda name: name.count("/"))
    return {
        "updates": _short([f"{briefing.ecosystem} project in {briefing.folder}", *updates, *briefing.ranges]),
        "request": _short([briefing.request], 2_000),
        "findings": _short(briefing.findings, 250),
        "failures": [cause.describe(max(900 // len(failing), 220)) for cause in failing[:40]],
        "changes": _changes(briefing),
        "instructions": _short([briefing.instructions], 1_500),
        "notes": _short([f"{name} {note.version}: {_plain(note.text)}" for name, note in notes[:15]], 250),
        "earlier": _short([briefing.earlier], 1_200),
        "warnings": _short(list(dict.fromkeys(text for impact in impacts for text in impact.warnings))),
        "lessons": _short(briefing.lessons),
        "companions": _short(briefing.companions),
        "users": _short([f"{briefing.local(file)} ({uses})" for file, uses in users.most_common()]),
        "gaps": _short([gap for impact in impacts for gap in impact.gaps]),
        "files": take(listed, 200),
    }


def _plain(note: str) -> str:
    """The model cannot follow a link."""
    return CREDIT.sub("", LINK.sub(r"\1", note))


def _short(items: Sequence[str], each: int = 90) -> list[str]:
    return [clip(item, each) for item in items[:200] if item.strip()]


def _cost(items: Iterable[str]) -> int:
    return sum(tokens(item) + 1 for item in items)


def _fill(items: Sequence[str], budget: int) -> list[str]:
    """Whole items, then the start of the next if a useful amount of it fits."""
    kept = take(items, budget)
    left = budget - _cost(kept) - 10
    return kept + [clip(item, left) for item in items[len(kept) :][:1] if left > 60]


def _share_out(sections: Mapping[str, list[str]]) -> dict[str, str]:
    kept = {name: _fill(sections[name], share) for name, share in SHARES.items()}
    for name in SHARES:
        others = sum(_cost(items) for other, items in kept.items() if other != name)
        kept[name] = _fill(sections[name], max(BUDGET - others, _cost(kept[name]) + 10))
    return {
        name: "\n".join(items + (["[More is left out.]"] if len(items) < len(sections[name]) else []))
        for name, items in kept.items()
    }


def _changes(briefing: Briefing) -> list[str]:
    places: defaultdict[Change, dict[str, None]] = defaultdict(dict)
    for impact in briefing.impacts:
        for item in impact.affected:
            marks = " (guarded)" * item.use.guarded + " (untested)" * (item.tested is False)
            places[item.change][f"{briefing.local(item.use.file)}:{item.use.line}{marks}"] = None
    order = sorted(places, key=lambda change: ("removed", "changed", "deprecated").index(change.kind))
    return [_change(change, list(places[change])) for change in order[:100]]


def _change(change: Change, places: list[str]) -> str:
    likely = f" Likely: {', '.join(change.replacements[:4])}" if change.replacements else ""
    what = clip(f"{change.symbol}: {change.kind}. {narrow(change.detail, 300)}{likely}", 250)
    shown = take(places, 120)
    more = f" and {len(places) - len(shown)} more" if len(shown) < len(places) else ""
    return f"{what}\n  at {', '.join(shown)}{more}"
