import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dashboard.cli.database import open_database
from dashboard.cli.terminal import MARKS, add_output_options, coloured, print_json, progress, say, summary

if TYPE_CHECKING:
    from runs.trial.values import Outcome


def configure(parser: argparse.ArgumentParser) -> None:
    add_package_options(parser)
    parser.add_argument("--pr", action="store_true", help="open the pull request, unless a gate fails")


def add_package_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="a project's folder in a git checkout")
    parser.add_argument("package", metavar="PACKAGE")
    parser.add_argument("--from", dest="old", metavar="V", help="the old version, where no file pins it")
    parser.add_argument("--to", dest="new", metavar="V", help="the target (default: the newest on offer)")
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    open_database()
    from runs.models import Evidence, Group, Run
    from runs.pipeline import inline, repositories

    repository = repositories.local_repository(args.path)
    wish = inline.Wish(args.path, args.package, args.old, args.new)
    with progress(args.verbose) as listener:
        done = inline.upgrade(repository, wish, args.pr, listener)
    if done.state == Run.State.CANCELLED:
        return 130
    group, evidence = Group.objects.get(runs=done), Evidence.objects.filter(run=done).first()
    if evidence and args.pr and done.commit and done.verdict != "failed":
        inline.open_pull(group)
    result = summary(group, inline.leave_branch(group) if evidence else None)
    outcome = evidence.outcome if evidence else None
    reasons = [*outcome.verification.reasons, *result["reasons"]] if outcome else done.error.splitlines()
    result |= {"verdict": done.verdict or "unverified", "reasons": list(dict.fromkeys(reasons))}
    if args.json:
        print_json(result | {"dollars": Run.objects.get(pk=done.pk).dollars, "outcome": outcome})
    else:
        _show(result, outcome)
    return 0 if done.verdict == "verified" and not group.problem else 1


def _show(result: dict[str, Any], outcome: "Outcome | None") -> None:
    say("\n", coloured(result["verdict"]), f"  {result['title']}")
    gates = outcome.verification.gates if outcome else ()
    for gate in gates:
        say("  ", (MARKS[gate.status], coloured(gate.status)[1]), f" {gate.name}: ", (gate.summary, "dim"))
    for reason in result["reasons"]:
        if not any(reason.endswith(gate.summary) for gate in gates):
            say(f"  {reason}")
    if outcome and (report := outcome.report):
        told = [
            ("What broke", report.broke),
            ("What changed", report.changed),
            ("Risk", f"{report.risk}. {report.risk_reason}" * bool(report.risk)),
        ]
        for heading, text in [*told, *(("Needs your attention", item) for item in report.attention)]:
            if text:
                say((f"  {heading}: ", "bold"), text)
    for heading, place in (("Branch", result["branch"]), ("Pull request", result["pull_request"])):
        if place:
            say((f"{heading}: ", "bold"), place)
