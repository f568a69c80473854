import argparse
import shutil
from collections.abc import Callable

from dashboard.cli.database import open_database
from dashboard.cli.terminal import MARKS, coloured, print_json, say
from runs.errors import UserError
from runs.home import home
from sandbox.values import SandboxError

LOW_DISK_GB = 2


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    open_database()
    from runs.pipeline import health

    checks: dict[str, Callable[[], str]] = {"Data": _data, **health.checks()}
    rows = [{"name": name, **_outcome(check)} for name, check in checks.items()]
    if args.json:
        print_json({"checks": rows})
    for row in () if args.json else rows:
        say((MARKS[row["status"]], coloured(row["status"])[1]), (f" {row['name']}: ", "bold"), row["detail"])
    return 1 if any(row["status"] == "failed" for row in rows) else 0


def _outcome(check: Callable[[], str]) -> dict[str, str]:
    from runs.pipeline.health import Absent

    try:
        return {"status": "passed", "detail": check()}
    except (UserError, SandboxError) as error:
        return {"status": "skipped" if isinstance(error, Absent) else "failed", "detail": str(error)}


def _data() -> str:
    free = shutil.disk_usage(home()).free / 2**30
    if free < LOW_DISK_GB:
        raise UserError(f"{home()} has {free:.1f} GB free. Make room, or point GREENBUMP_HOME elsewhere.")
    return f"{home()}, with {free:.0f} GB free"
