import argparse

import msgspec

from dashboard.cli.database import open_database
from dashboard.cli.terminal import print_json, progress, say
from dashboard.cli.upgrade import add_package_options
from runs.impact.values import Impact

MOST_NOTES = 10


def configure(parser: argparse.ArgumentParser) -> None:
    add_package_options(parser)
    parser.add_argument(
        "--tests", action="store_true", help="run the checks too, to see which call sites they reach"
    )


def run(args: argparse.Namespace) -> int:
    open_database()
    from runs.pipeline import inline, repositories

    repository = repositories.local_repository(args.path)
    wish = inline.Wish(args.path, args.package, args.old, args.new)
    with progress(args.verbose) as listener:
        impacts = inline.impact(repository, wish, args.tests, listener)
    if args.json:
        print_json({"impacts": [msgspec.to_builtins(one) | {"summary": one.summary} for one in impacts]})
    for impact in () if args.json else impacts:
        _show(impact)
    return 0


def _show(impact: Impact) -> None:
    say((f"\n{impact.package} {impact.old} → {impact.new}", "bold"), f"\n{impact.summary}")
    for item in impact.affected:
        change, reach = item.change, {True: "  tested", False: "  not tested", None: ""}[item.tested]
        instead = f" Try {', '.join(change.replacements)}." if change.replacements else ""
        say(
            f"  {item.use.file}:{item.use.line}  {change.symbol} ",
            (change.kind, "red" if change.kind == "removed" else "yellow"),
            (reach, "dim"),
        )
        if change.detail or instead:
            say((f"    {change.detail}{instead}", "dim"))
    for warning in impact.warnings:
        say(("  Warning: ", "yellow"), warning)
    for note in [note for note in impact.notes if note.mentions or note.breaking][:MOST_NOTES]:
        say((f"  {note.version}: ", "bold"), " ".join(note.text.split())[:300], (f" {note.url}", "dim"))
    for gap in impact.gaps:
        say(("  Not examined: ", "yellow"), gap)
