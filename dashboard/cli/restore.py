import argparse
from pathlib import Path

from dashboard import keys
from dashboard.cli.database import connected, schema_lock
from dashboard.cli.terminal import say
from runs.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=argparse.FileType("rb"), help="the backup, or - for standard input")
    parser.add_argument("--replace", action="store_true", help="discard what the database holds now")
    secrets = parser.add_mutually_exclusive_group()
    secrets.add_argument("--keys", type=Path, help="the keys file of the installation that made the backup")
    secrets.add_argument(
        "--without-secrets", action="store_true", help="leave out tokens and keys, to be entered again"
    )


def run(args: argparse.Namespace) -> int:
    with args.file, connected("web"), schema_lock():
        from dashboard.backups.restoring import restore

        own = [path for path in (keys.keys_file(), keys.retired_file()) if path.exists()]
        files = [] if args.without_secrets else [args.keys] if args.keys else own
        rows = restore(args.file, [key for path in files for key in keys.read_keys(path)], args.replace)
    say(f"Restored {count(rows, 'row')}.")
    return 0
