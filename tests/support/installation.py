"""Greenbump as real processes, on the test's database, with a person who uses its API."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

import httpx
import psutil
from django.conf import settings
from django.db import Error, connection

from dashboard.keys import save_keys
from dashboard.models import Token, digest
from runs.models import Process
from runs.pipeline.upkeep import presence
from tests.support.fleet import person
from tests.support.servers import Postgres, Redis, free_port

GREENBUMP = [sys.executable, "-c", "import sys; from dashboard.cli import main; sys.exit(main())"]
TOKEN = "made-up-api-token"
PATIENCE = 600


def ask(question):
    """From any thread, and even while the database restarts."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return question()
        except Error:
            connection.close()
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def until(question, what, pause=1.0):
    deadline = time.monotonic() + PATIENCE
    while not (answer := ask(question)):
        assert time.monotonic() < deadline, f"Waited in vain for {what}."
        time.sleep(pause)
    return answer


class Installation:
    """Each host is one `greenbump` command with a GREENBUMP_HOME of its own."""

    def __init__(self, folder, servers):
        self.folder, self.postgres, self.redis = folder, servers.get(Postgres), servers.get(Redis)
        self.port, self.commands, self.hosts = free_port(), {}, {}
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{self.port}/api/v1",
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=PATIENCE,
            trust_env=False,
        )
        self._changing = threading.Lock()

    def __enter__(self):
        self.folder.mkdir()
        save_keys(self.folder / "keys", settings.ENCRYPTION_KEYS)
        Token.objects.create(digest=digest(TOKEN), name="tests", user=person("operator", "admin"))
        return self

    def __exit__(self, *_):
        self.http.close()
        for name in list(self.hosts):
            self.kill(name)
        print(self.log()[-20_000:])

    def start_web(self, slots):
        """With SQLite the workers are part of it. With PostgreSQL they are still to be started."""
        self.start("web", "serve", "--port", self.port, "--workers", 0 if self.postgres else slots)
        if self.postgres:
            self.start("scheduler", "scheduler")

    def start_all(self, slots):
        """With SQLite, one command. With PostgreSQL and Redis, four hosts that share no disk."""
        self.start_web(slots)
        if self.postgres:
            for name in ("one", "two"):
                self.start(name, "worker", "--slow", slots, "--quick", 2)
        until(lambda: presence.alive().count() == (6 if self.postgres else 4), "every process to start")

    def start(self, name, *words):
        self.commands[name] = words
        (home := self.folder / name).mkdir(exist_ok=True)
        env = {"GREENBUMP_HOME": home, "GREENBUMP_KEYS_FILE": self.folder / "keys"}
        database = connection.settings_dict["NAME"]
        if self.postgres:
            env["GREENBUMP_DATABASE_URL"] = self.postgres.url(database)
        elif not (home / "greenbump.sqlite3").exists():
            (home / "greenbump.sqlite3").symlink_to(database)
        with (self.folder / "log").open("ab") as log:
            self.hosts[name] = subprocess.Popen(
                [*GREENBUMP, *map(str, words)], env=os.environ | env, stdout=log, stderr=log
            )

    def kill(self, name):
        host = self.hosts.pop(name)
        host.kill()
        host.wait()

    def restart(self, name):
        with self._changing:
            self.kill(name)
            self.start(name, *self.commands[name])

    def revive(self):
        """What Compose or systemd does for a command that started while the database was down."""
        with self._changing:
            for name in [name for name, host in self.hosts.items() if host.poll() is not None]:
                self.start(name, *self.commands[name])

    def host_of(self, pid):
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid).ppid()
            return next((name for name, host in list(self.hosts.items()) if host.pid == parent), None)

    def pids(self, role):
        """Of its own living processes only."""
        names = ask(lambda: list(Process.objects.filter(role=role).values_list("name", flat=True)))
        return [pid for name in sorted(names) if self.host_of(pid := int(name.split(":")[1]))]

    def log(self):
        path = self.folder / "log"
        return path.read_text() if path.exists() else ""

    def click(self, path, **body):
        """Again and again, as a person would, while the server or its database is away."""

        def answered():
            self.revive()
            with suppress(httpx.TransportError):
                response = self.http.post(path, json=body)
                return response.status_code < 500 and response

        response = until(answered, f"an answer to {path}")
        assert response.is_success, f"{path}: {response.status_code} {response.text}"
        return response.json() if response.content else None
