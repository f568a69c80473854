import argparse
import socket

from dashboard.cli.database import connected, require_tables
from dashboard.cli.terminal import print_json, say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument(
        "--here", action="store_true", help="a health check: succeed if a process on this host is reporting"
    )


def run(args: argparse.Namespace) -> int:
    with connected("base"):
        from runs.pipeline.upkeep import presence, status

        require_tables()
        if args.here:
            return 0 if presence.alive().filter(host=socket.gethostname()).exists() else 1
        now = status.read()
    if args.json:
        print_json(now)
        return 1 if now.problems else 0
    for one in now.processes:
        facts = [
            f"{one.busy} of {one.slots} busy" * bool(one.slots),
            one.sandbox,
            f"{one.disk_free >> 30} GB free",
        ]
        say((f"{one.name}: ", "bold"), ", ".join(filter(None, facts)))
    for queue in now.queues:
        facts = [f"{queue.running} running", f"{queue.waiting} waiting", f"{queue.postponed} put off"]
        say((f"The {queue.name} queue: ", "bold"), ", ".join(facts))
    for delay in (*now.rate_limits, *now.retries):
        say((f"{delay.subject}: ", "bold"), f"{delay.reason} The next try is at {delay.until:%H:%M:%S} UTC.")
    for problem in [*now.problems, *["Greenbump is paused."] * now.paused]:
        say((problem, "red"))
    return 1 if now.problems else 0
