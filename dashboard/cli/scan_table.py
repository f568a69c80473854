"""A scan as a table for the terminal."""

from collections import Counter
from datetime import UTC, datetime
from itertools import groupby

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from dashboard.cli.scan import plain
from runs.ecosystems.values import Advisory, Finding, Scan
from runs.wording import count

COLOURS = {"patch": "green", "minor": "cyan", "major": "yellow", "unknown": "magenta"}
ORDER = ("major", "minor", "patch", "unknown", "current", "unmanaged")


def show(found: Scan, everything: bool) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 200
    if not found.projects:
        console.print("No Python or JavaScript project is in this folder.")
        return
    notable = [finding for finding in found.findings if everything or _notable(finding)]
    notable.sort(key=_place)
    for file, findings in groupby(notable, key=lambda finding: finding.dependency.file):
        console.print(Text(plain(file), style="bold"), _table(list(findings)), "", sep="\n")
    console.print(_summary(found))


def _notable(finding: Finding) -> bool:
    return bool(finding.target or finding.error or finding.advisories or finding.notice or finding.held)


def _place(finding: Finding) -> tuple[str, bool, int, str]:
    dependency, rank = finding.dependency, ORDER.index(finding.kind or finding.status)
    return dependency.file, not finding.advisories, rank, dependency.name


def _table(findings: list[Finding]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="dim", border_style="dim")
    for heading in ("Package", "Current", "Target", "Kind", "Released"):
        table.add_column(heading, overflow="fold")
    table.add_column("Notes", overflow="fold")
    for finding in findings:
        dependency, state = finding.dependency, finding.kind or finding.status
        scope = " dev" if dependency.scope == "development" else ""
        table.add_row(
            Text.assemble(plain(dependency.name), (scope, "dim")),
            Text(plain(dependency.current or dependency.spec or dependency.unmanaged or "any")),
            Text(plain(finding.target or ""), style=f"bold {COLOURS.get(state, '')}"),
            Text(state, style=COLOURS.get(state, "dim")),
            Text(_age(finding.offers[-1].published) if finding.offers else "", style="dim"),
            Text("\n").join(_notes(finding)),
        )
    return table


def _age(published: datetime | None) -> str:
    if published is None:
        return "unknown"
    days = (datetime.now(UTC) - published).days
    for unit, length in (("year", 365), ("month", 30), ("day", 1)):
        if days >= length:
            return f"{count(days // length, unit)} ago"
    return "today"


def _notes(finding: Finding) -> list[Text]:
    via = " > ".join(finding.dependency.via)
    safer = {"minor": finding.patch, "patch": None}.get(finding.kind or "", finding.minor or finding.patch)
    notes = [
        *((_advisory(advisory), "red") for advisory in finding.advisories),
        (finding.notice, "yellow"),
        (via and f"via {via}", "dim"),
        (f"or {safer}" if safer else "", "dim"),
        (finding.held, "dim"),
    ]
    return [Text(plain(note)[:200], style=style) for note, style in notes if note]


def _advisory(advisory: Advisory) -> str:
    rating = "malicious" if advisory.malicious else advisory.severity
    facts = filter(None, [rating, f"fixed in {advisory.fixed}" if advisory.fixed else "no fix"])
    return f"{advisory.id}: {', '.join(facts)}"


def _summary(found: Scan) -> Text:
    direct = [finding for finding in found.findings if finding.dependency.direct]
    states: Counter[str] = Counter(finding.kind or finding.status for finding in direct)
    parts = [
        Text(f"{states[state]} {state}", style=COLOURS.get(state, "")) for state in ORDER if states[state]
    ]
    if affected := sum(bool(finding.advisories) for finding in found.findings):
        parts.append(Text(f"{affected} with advisories", style="bold red"))
    if years := round(sum(finding.libyears or 0 for finding in direct), 1):
        parts.append(Text(f"{years} libyears behind"))
    counts = f"{len(direct)} direct and {len(found.findings) - len(direct)} transitive"
    heading = Text(f"{counts} in {count(len(found.projects), 'project')}", style="bold")
    return Text(" · ").join([heading, *parts])
