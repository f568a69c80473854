import argparse
from pathlib import Path
from typing import Any

from dashboard.cli.database import open_database
from dashboard.cli.terminal import add_output_options, coloured, print_json, progress, say, summary
from runs.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="a git checkout")
    parser.add_argument(
        "--pr", action="store_true", help="open a pull request for each accepted, verified group"
    )
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    open_database()
    from runs.models import Group, Run
    from runs.pipeline import inline, repositories
    from runs.pipeline.pulls.summary import post

    repository = repositories.local_repository(args.path)
    with progress(args.verbose) as listener:
        sweep = inline.triage(repository, args.pr, listener)
    if sweep.state == Run.State.CANCELLED:
        return 130
    if sweep.state == Run.State.STOPPED and not sweep.runs.exists():
        raise UserError(sweep.error)
    decided = repository.groups.filter(state__in=Group.LIVE).exclude(decision="")
    groups = list(decided.order_by("-urgency", "pk"))
    for group in groups if args.pr else ():
        if (group.decision, group.verdict) == ("accepted", "verified") and group.run and group.run.commit:
            inline.open_pull(group)
    rows = [summary(group, inline.leave_branch(group)) for group in groups]
    warnings, unposted = inline.blind_spots(sweep), ""
    try:
        if args.pr:
            post(repository)
    except UserError as error:
        unposted = f"The summary was not posted: {error}"
    if args.json:
        print_json({"groups": rows, "warnings": [*warnings, *filter(None, [unposted])]})
    else:
        _show(rows, warnings)
        if unposted:
            say((unposted, "bold red"))
    return 1 if sweep.error or unposted else 0


def _show(rows: list[dict[str, Any]], warnings: list[str]) -> None:
    for decision in ("accepted", "escalated", "deferred"):
        if chosen := [row for row in rows if row["decision"] == decision]:
            say("\n", coloured(decision), f" ({len(chosen)})")
        for row in chosen:
            say(f"  {row['title']}  ", (row["class"], "dim"), "  ", coloured(row["verdict"] or ""))
            wake = row["wake"] and f"Wakes: {row['wake']}"
            for line in filter(None, [*row["reasons"][:3], wake, row["pull_request"] or row["branch"]]):
                say((f"    {line}", "dim"))
    for warning in warnings:
        say(("Not checked: ", "bold red"), warning)
    if not rows:
        say("No update was found." if warnings else "Everything is up to date.")
