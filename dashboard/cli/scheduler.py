import argparse
import signal

from dashboard.cli.database import open_database
from dashboard.cli.processes import children


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "An installation needs one. A second does no harm."


def run(args: argparse.Namespace) -> int:
    open_database()
    with children({"scheduler": 0}):
        signal.pause()
    return 0
