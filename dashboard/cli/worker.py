import argparse
import signal

from dashboard.cli.database import open_database
from dashboard.cli.processes import QUICK_SLOTS, children, slots
from runs.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--slow", type=slots, default=2, help="runs and sweeps at once (default: 2)")
    parser.add_argument(
        "--quick",
        type=slots,
        default=QUICK_SLOTS,
        help=f"scans, polls and pushes at once (default: {QUICK_SLOTS})",
    )


def run(args: argparse.Namespace) -> int:
    if not (roles := {role: count for role in ("slow", "quick") if (count := getattr(args, role))}):
        raise UserError("This worker would do nothing. Give --slow or --quick at least one slot.")
    open_database()
    from django.conf import settings

    from dashboard.rotation import check_keys

    if not settings.REDIS_URL and "sqlite" not in str(settings.DATABASES["default"]["ENGINE"]):
        raise UserError("A worker on another host is woken through Redis. Set GREENBUMP_REDIS_URL.")
    check_keys()
    with children(roles):
        signal.pause()
    return 0
