"""Starts the web server here, with the workers and the scheduler as child processes."""

import argparse
import os
import socket
import sys
from functools import partial

from dashboard.cli.database import open_database
from dashboard.cli.processes import QUICK_SLOTS, children, slots
from dashboard.cli.terminal import say
from runs.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--host", default="127.0.0.1", help="the address to bind (default: loopback only)")
    parser.add_argument(
        "--workers", type=slots, default=2, help="runs and sweeps at once; 0 for the web server alone"
    )


def run(args: argparse.Namespace) -> int:
    listening = _bind(args.host, args.port)
    if not os.environ.get("GREENBUMP_URL"):
        os.environ["GREENBUMP_URL"] = f"http://127.0.0.1:{listening.getsockname()[1]}"
    open_database("web")
    import uvicorn
    from django.core.management import call_command

    from dashboard.rotation import check_keys
    from runs.pipeline.upkeep import clock, presence

    check_keys()
    with children({"slow": args.workers, "quick": QUICK_SLOTS, "scheduler": 0} if args.workers else {}):
        presence.announce("web")
        clock.every(clock.HOUR, partial(call_command, "clearsessions", skip_checks=True))
        _greet()
        options = uvicorn.Config(
            "dashboard.asgi:application",
            lifespan="off",
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=1,
        )
        uvicorn.Server(options).run([listening])
    return 0


def _greet() -> None:
    from django.conf import settings

    from dashboard.accounts import first_admin_path

    say(("Greenbump is at ", "bold"), settings.PUBLIC_URL)
    if path := first_admin_path():
        say(("Create the first admin with this link, which works once: ", "bold"), settings.PUBLIC_URL + path)
    sys.stdout.flush()


def _bind(host: str, port: int) -> socket.socket:
    try:
        listening = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on {host}:{port} ({error}). Choose another with --port.") from None
    # asyncio sets this only on sockets of its own. Without it, each reply waits 40 ms for an acknowledgement.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening
