"""Chooses the lines of the project that go into the first message."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest

from runs.agent.failures import Cause
from runs.agent.shelf import Shelf, around, numbered
from runs.agent.text import take
from runs.agent.values import Briefing

# Lines to show around each kind of site. Each step is taken if it still fits, in this order.
WIDENINGS = (
    ("broken", 1),
    ("broken", 3),
    ("caller", 1),
    ("broken", 6),
    ("other", 1),
    ("caller", 3),
    ("broken", 12),
    ("other", 6),
    ("other", 30),
    ("broken", 30),
    ("broken", 150),
    ("other", 150),
    ("caller", 12),
)
MOST_FILES = 80
IMPORT = re.compile(r"\s*(from|import)\b|.*\brequire\(")

Sites = Mapping[str, Mapping[str, set[int]]]  # By file, then by kind.


def excerpts(briefing: Briefing, failing: Sequence[Cause], project: Shelf, budget: int) -> list[str]:
    sites = _sites(briefing, failing)
    texts = dict(islice(project.texts(sites), MOST_FILES))
    modules = {item.use.symbol.split(".")[0] for impact in briefing.impacts for item in impact.affected}
    modules |= {name for name, _, _ in briefing.updates}
    imports = {name: _imports(lines, modules) for name, lines in texts.items()}

    def shown(widths: Mapping[str, int]) -> Iterator[str]:
        for name, lines in texts.items():
            near = (around(sites[name].get(kind, ()), width, len(lines)) for kind, width in widths.items())
            if numbers := {number for found in near for number in found}:
                yield f"## {name} ({len(lines)} lines)"
                yield from numbered(lines, sorted({*numbers, *imports[name]}))

    widths = {"broken": 0}
    for kind, width in WIDENINGS:
        wider = list(islice(shown(widths | {kind: width}), budget))
        if len(take(wider, budget)) == len(wider):
            widths[kind] = width
    return list(islice(shown(widths), budget))


def _sites(briefing: Briefing, failing: Sequence[Cause]) -> Sites:
    """Other uses count too: one failure hides the next, and not every change shows in a signature."""
    trails = [list(islice(cause.places(briefing.folder), 50)) for cause in failing[:40]]
    affected = [item for impact in briefing.impacts for item in impact.affected]
    affected.sort(key=lambda item: item.change.kind == "deprecated")
    kinds = {
        "broken": [
            *(trail[-1] for trail in trails if trail),
            *((briefing.local(item.use.file), item.use.line) for item in affected),
        ],
        "other": [(briefing.local(file), line) for file, line in briefing.uses],
        "caller": [place for step in zip_longest(*trails) for place in step if place],
    }
    sites: defaultdict[str, dict[str, set[int]]] = defaultdict(dict)
    for kind, places in kinds.items():
        for name, line in places:
            sites[name].setdefault(kind, set()).add(line)
    return sites


def _imports(lines: Sequence[str], modules: set[str]) -> list[int]:
    """Most repairs also touch the line that imports the package."""
    return [
        number
        for number, line in enumerate(lines[:200], 1)
        if any(module in line for module in modules) and IMPORT.match(line)
    ]
