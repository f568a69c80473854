"""Real PostgreSQL and Redis servers on loopback, which a test may crash and start again."""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psycopg
import pytest
import redis

from tests.support.gitea import eventually

SUITE = pytest.StashKey[dict]()


def start_for_suite(config):
    """Before Django's settings load, which then name these."""
    stack = ExitStack()
    config.add_cleanup(stack.close)
    if not (Postgres.program() and Redis.program()):
        raise pytest.UsageError("--postgres needs PostgreSQL and Redis. Run: scripts/need postgres redis")
    servers = config.stash[SUITE] = {kind: stack.enter_context(kind()) for kind in (Postgres, Redis)}
    os.environ["GREENBUMP_DATABASE_URL"] = servers[Postgres].url()
    os.environ["GREENBUMP_REDIS_URL"] = servers[Redis].url()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="server-")), free_port()
        self.options = {"cwd": self.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def start(self):
        self.process = subprocess.Popen(self.command(), **self.options)
        eventually(lambda: self.process.poll() is not None or self.answers(), 120)
        assert self.process.poll() is None, f"{self.command()[0]} did not start"

    def crash(self):
        self.process.kill()
        self.process.wait()


class Postgres(Server):
    numbers = itertools.count()

    @staticmethod
    def program():
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        return found and Path(found).resolve()

    def url(self, database="postgres"):
        return f"postgresql://tests@127.0.0.1:{self.port}/{database}"

    def prepare(self):
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self.options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        choices = ["--username=tests", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run([self.program(), *choices, "data"], check=True, **self.options)

    def command(self):
        # Without fsync it still survives the death of its processes, though not the machine's.
        choices = ["--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--fsync=off"]
        return [self.program().with_name("postgres"), "-D", "data", "-p", str(self.port), *choices]

    def crash(self):
        """An immediate shutdown: no checkpoint, so the next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def answers(self):
        with suppress(psycopg.OperationalError):
            self.execute("SELECT 1")
            return True

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def create_database(self):
        name = f"fresh{next(self.numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return name


class Redis(Server):
    """It keeps nothing on disk, so a crash loses every message."""

    @staticmethod
    def program():
        return shutil.which("redis-server") or shutil.which("valkey-server")

    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        return [self.program(), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def empty(self):
        with redis.Redis.from_url(self.url()) as client:
            client.flushall()
