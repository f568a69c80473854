"""The first message: all that code could find out, so that the model can start by editing."""

import posixpath
import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, zip_longest

from runs.agent.failures import Cause, causes
from runs.agent.shelf import Shelf, around, numbered
from runs.agent.text import clip, narrow, render, take, tokens
from runs.agent.values import Briefing
from runs.impact.values import Change

BUDGET = 7_200  # With the template's own words, under 8,000.
# What each section is sure of, in tokens. What one leaves unused goes to the others, in this order.
SHARES = {
    "updates": 300,
    "request": 500,
    "findings": 400,
    "failures": 1_300,
    "changes": 900,
    "source": 2_000,
    "instructions": 500,
    "notes": 500,
    "earlier": 200,
    "warnings": 150,
    "lessons": 150,
    "companions": 100,
    "gaps": 100,
    "files": 100,
}
CONTEXTS = (150, 30, 12, 6, 3, 1, 0)  # Lines around each site: the most that fits is shown.
MOST_FILES = 80
IMPORT = re.compile(r"\s*(from|import)\b|.*\brequire\(")


def first_message(briefing: Briefing, project: Shelf) -> str:
    briefing = project.redact.within(briefing)
    failing = causes(briefing.failures)
    sections = _sections(briefing, failing, project)
    room = BUDGET - sum(_cost(_fill(items, SHARES[name])) for name, items in sections.items())
    sections["source"] = _source(
        _sites(briefing, failing), briefing, project, max(room * 3 // 4, SHARES["source"])
    )
    return render("briefing", tag=f"data-{secrets.token_hex(4)}", **_share_out(sections))


def _sections(briefing: Briefing, failing: Sequence[Cause], project: Shelf) -> dict[str, list[str]]:
    impacts = briefing.impacts
    notes = [
        (not note.mentions, not note.breaking, f"{impact.package} {note.version}: {note.text}")
        for impact in impacts
        for note in impact.notes
    ]
    updates = [f"{name} {old} -> {new}" for name, old, new in briefing.updates]
    listed = sorted(islice(project.walk("."), 5_000), key=lambda name: name.count("/"))
    return {
        "updates": _short([f"{briefing.ecosystem} project in {briefing.folder}", *updates]),
        "request": _short([briefing.request], 2_000),
        "findings": _short(briefing.findings, 250),
        "failures": [cause.describe(max(900 // len(failing), 220)) for cause in failing[:40]],
        "changes": _changes(briefing),
        "instructions": _short([briefing.instructions], 1_500),
        "notes": _short([text for *_, text in sorted(notes, key=lambda note: note[:2])[:15]], 250),
        "earlier": _short([briefing.earlier], 1_200),
        "warnings": _short(list(dict.fromkeys(text for impact in impacts for text in impact.warnings))),
        "lessons": _short(briefing.lessons),
        "companions": _short(briefing.companions),
        "gaps": _short([gap for impact in impacts for gap in impact.gaps]),
        "files": take(listed, 400),
    }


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
            places[item.change][f"{_local(item.use.file, briefing)}:{item.use.line}{marks}"] = None
    order = sorted(places, key=lambda change: ("removed", "changed", "deprecated").index(change.kind))
    return [_change(change, list(places[change])) for change in order[:100]]


def _change(change: Change, places: list[str]) -> str:
    likely = f" Likely: {', '.join(change.replacements[:4])}" if change.replacements else ""
    what = clip(f"{change.symbol}: {change.kind}. {narrow(change.detail, 300)}{likely}", 250)
    shown = take(places, 120)
    more = f" and {len(places) - len(shown)} more" if len(shown) < len(places) else ""
    return f"{what}\n  at {', '.join(shown)}{more}"


def _local(file: str, briefing: Briefing) -> str:
    return posixpath.relpath(f"/{file}", f"/{briefing.folder}")


def _sites(briefing: Briefing, failing: Sequence[Cause]) -> dict[str, set[int]]:
    """Lines worth showing, by file: where each cause arose, then the affected calls, then their callers."""
    trails = [list(islice(cause.places(briefing.folder), 50)) for cause in failing[:40]]
    affected = [item for impact in briefing.impacts for item in impact.affected]
    affected.sort(key=lambda item: item.change.kind == "deprecated")
    sites: defaultdict[str, set[int]] = defaultdict(set)
    for name, line in [
        *(trail[-1] for trail in trails if trail),
        *((_local(item.use.file, briefing), item.use.line) for item in affected),
        *(place for step in zip_longest(*trails) for place in step if place),
    ]:
        sites[name].add(line)
    return sites


def _source(sites: Mapping[str, set[int]], briefing: Briefing, project: Shelf, budget: int) -> list[str]:
    texts = dict(islice(project.texts(sites), MOST_FILES))
    modules = {item.use.symbol.split(".")[0] for impact in briefing.impacts for item in impact.affected}
    modules |= {name for name, _, _ in briefing.updates}
    imports = {name: _imports(lines, modules) for name, lines in texts.items()}

    def excerpts(context: int) -> Iterator[str]:
        for name, lines in texts.items():
            numbers = sorted({*around(sites[name], context, len(lines)), *imports[name]})
            yield f"## {name} ({len(lines)} lines)"
            yield from numbered(lines, numbers)

    for context in CONTEXTS:
        shown = list(islice(excerpts(context), budget))
        if len(take(shown, budget)) == len(shown):
            break
    return shown


def _imports(lines: Sequence[str], modules: set[str]) -> list[int]:
    """Most repairs also touch the line that imports the package."""
    return [
        number
        for number, line in enumerate(lines[:200], 1)
        if any(module in line for module in modules) and IMPORT.match(line)
    ]
