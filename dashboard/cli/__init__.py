"""The `greenbump` command. Each subcommand is a module, imported only when it is called."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from dashboard.collector import collect_seldom
from runs.errors import UserError

COMMANDS = {
    "serve": "start the dashboard, a worker and the scheduler",
    "scan": "list a folder's dependencies with their updates and advisories",
    "upgrade": "upgrade one package, repair what breaks and prove the result",
    "triage": "sort every update into accepted, deferred and escalated",
    "impact": "show which code an upgrade touches",
    "eval": "replay past upgrades from a repository's history and grade them",
    "doctor": "check that this machine can run upgrades",
    "worker": "start a worker alone, on any host that reaches the database and Redis",
    "scheduler": "start the scheduler alone",
    "status": "show the workers, queues, rate limits and disks",
    "backup": "write the whole database to a file",
    "restore": "fill the database, SQLite or PostgreSQL, from a backup",
    "rotate-key": "encrypt every stored secret with a new key",
}


def main(argv: Sequence[str] | None = None) -> int:
    collect_seldom()
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="greenbump", description="Finishes dependency upgrades.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if words[:1] == [name]:
            module = import_module(f"dashboard.cli.{name.replace('-', '_')}")
            module.configure(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(words)
    try:
        return int(args.run(args))
    except UserError as error:
        print(f"greenbump: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
