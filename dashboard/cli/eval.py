import argparse
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Column, Table

from dashboard.cli.database import open_database
from dashboard.cli.terminal import add_output_options, coloured, print_json, progress, say
from runs.errors import UserError
from runs.wording import count

if TYPE_CHECKING:
    from runs.evaluation.values import Case, Result
    from runs.models import Evaluation

MOST = 100


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="a git checkout, or a folder in one")
    parser.add_argument("-k", type=int, default=3, help="replays of each upgrade (default: 3)")
    parser.add_argument("--cases", type=int, default=5, metavar="N", help="upgrades to replay (default: 5)")
    parser.add_argument(
        "--commit", action="append", default=[], metavar="ID", help="replay this one; may be repeated"
    )
    parser.add_argument(
        "--budget", type=float, metavar="DOLLARS", help="the most to spend (default: a sweep's budget)"
    )
    parser.add_argument("--list", action="store_true", help="only list the candidates, which is free")
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    if not (0 < args.k <= MOST and 0 < args.cases <= MOST):
        raise UserError(f"-k and --cases take a number from 1 to {MOST}.")
    if args.budget is not None and not 0 <= args.budget < math.inf:
        raise UserError("--budget takes an amount in dollars, such as 20.")
    # Old releases have gathered advisories since, which no repair could have mended on the day.
    os.environ["GREENBUMP_OSV_URL"] = "off"
    open_database()
    from runs.models import Run
    from runs.pipeline import evaluations, repositories

    repository = repositories.local_repository(args.path)
    wish = evaluations.Wish(args.path, args.cases, args.k, args.budget, tuple(args.commit))
    if args.list:
        with progress(args.verbose) as listener:
            cases = evaluations.candidates(repository, wish, listener)
        return _list(cases, args.json)
    with progress(args.verbose) as listener:
        done = evaluations.evaluate(repository, wish, listener)
    if args.json:
        facts = {"model": done.model, "k": done.k, "dollars": done.dollars, "stopped": done.run.error or None}
        print_json(facts | {"scores": done.scores, "cases": [_plain(one) for one in done.results]})
    else:
        _show(done)
    if done.run.state == Run.State.CANCELLED:
        return 130
    return 0 if done.scores and not done.run.error else 1


def _list(cases: "Sequence[Case]", as_json: bool) -> int:
    if as_json:
        print_json({"cases": [vars(case) | {"kind": case.kind} for case in cases]})
        return 0
    for case in cases:
        say((case.commit[:10], "dim"), f"  {case.kind}  {case.title}  ", (case.subject, "dim"))
    return 0


def _plain(result: "Result") -> dict[str, object]:
    replays = [vars(replay) | {"passed": replay.passed} for replay in result.replays]
    facts = {"kind": result.case.kind, "skipped": result.skipped or None, "hidden_tests": result.hidden}
    return vars(result.case) | facts | {"replays": replays}


def _show(done: "Evaluation") -> None:
    say("")
    for result in done.results:
        case, total = result.case, len(result.replays)
        word = "skipped" if result.skipped else "passed" if result.passes == total else "failed"
        mark = "skipped" if result.skipped else f"{result.passes} of {total}"
        hidden = f", {count(result.hidden, 'hidden test')}" * (not result.skipped)
        say((f"{mark:8}", coloured(word)[1]), f" {case.title} ", (f"{case.commit[:10]}{hidden}", "dim"))
        for reason in dict.fromkeys([result.skipped, *(replay.reason for replay in result.replays)]):
            if reason:
                say(f"         {reason}")
    if done.scores:
        _show_scores(done)
    elif not done.run.error:
        say("No upgrade could be graded. Try more with --cases.")
    if done.run.error:
        say(("Stopped early: ", "bold"), done.run.error)
    say(f"Spent ${done.dollars:,.2f} on {done.model}. The dashboard has each replay at /evals/{done.pk}/.")


def _show_scores(done: "Evaluation") -> None:
    headings = ("Cases", f"pass^{done.k}", "Replays passed", "Kept the rules", "Mean turns", "Mean cost")
    table = Table(
        "Kind", *(Column(heading, justify="right") for heading in headings), box=None, pad_edge=False
    )
    for one in done.scores:
        shares = (f"{share:.0%}" for share in (one.pass_k, one.pass_1, one.kept_rules))
        table.add_row(one.kind, str(one.cases), *shares, f"{one.turns:.1f}", f"${one.dollars:,.2f}")
    Console().print("", table, "")
