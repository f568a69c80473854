"""Starts the web server here, with the workers and the scheduler as child processes."""

import argparse
import os
import signal
import socket
import sys
from contextlib import suppress

from dashboard.cli.database import open_database
from dashboard.cli.processes import Children, celery
from dashboard.cli.terminal import say
from runs.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--host", default="127.0.0.1", help="the address to bind (default: loopback only)")
    parser.add_argument(
        "--workers", type=int, default=2, help="runs and sweeps at once; 0 for the web server alone"
    )


def run(args: argparse.Namespace) -> int:
    listening = _bind(args.host, args.port)
    url = os.environ.setdefault("GREENBUMP_URL", f"http://127.0.0.1:{listening.getsockname()[1]}")
    open_database("web")
    import uvicorn

    from dashboard.accounts import first_admin_path

    commands = [celery("slow", args.workers), celery("quick", 2), celery(None)] if args.workers else []
    with Children(commands):
        say(("Greenbump is at ", "bold"), url)
        if path := first_admin_path():
            say(
                ("Create the first admin with this link, which works once: ", "bold"),
                f"{url.rstrip('/')}{path}",
            )
        sys.stdout.flush()
        options = uvicorn.Config(
            "dashboard.asgi:application", lifespan="off", log_level="warning", timeout_graceful_shutdown=1
        )
        with suppress(KeyboardInterrupt):
            # Uvicorn raises the signal again once it has stopped, and SIGTERM must not skip the children.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            uvicorn.Server(options).run([listening])
    return 0


def _bind(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on {host}:{port} ({error}). Choose another with --port.") from None
