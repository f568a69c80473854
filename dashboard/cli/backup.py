import argparse
import sys
from contextlib import nullcontext
from pathlib import Path

from dashboard.cli.database import connected, require_tables
from dashboard.cli.terminal import say
from dashboard.keys import keys_file
from dashboard.private import private_file
from runs.errors import UserError
from runs.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a new file, such as greenbump.jsonl.gz, or - for standard output")


def run(args: argparse.Namespace) -> int:
    if args.file == "-" and sys.stdout.isatty():
        raise UserError("A backup is not text. Name a file, or with `docker compose exec` add -T.")
    if args.file != "-" and Path(args.file).exists():
        raise UserError(f"{args.file} exists already. Choose another name.")
    target = nullcontext(sys.stdout.buffer) if args.file == "-" else private_file(Path(args.file))
    with connected("web"), target as file:
        from dashboard.backups.saving import save

        require_tables()
        rows = save(file)
    say(f"Saved {count(rows, 'row')}. Its secrets need {keys_file()}: keep a copy apart.", stderr=True)
    return 0
