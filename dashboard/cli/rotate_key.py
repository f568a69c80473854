import argparse

from dashboard.cli.database import open_database, schema_lock
from dashboard.cli.terminal import say
from dashboard.keys import keys_file, retired_file
from runs.wording import count


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Stop Greenbump first. Everyone will have to sign in again; API tokens keep working."


def run(args: argparse.Namespace) -> int:
    open_database("web")
    from dashboard.rotation import rotate

    with schema_lock():  # Two rotations at once could each drop the key that the other encrypted with.
        moved = rotate()
    say(f"Encrypted {count(moved, 'secret')} with a new key. Copy {keys_file()} to every other host.")
    say(f"Older backups need the old key, which is now in {retired_file()}.")
    return 0
