"""A real Gitea on SQLite, with helpers to make users and repositories. Webhooks may go to loopback."""

import base64
import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx

PASSWORD = "made-up-password-1"
PAGE = 3  # Short pages, so that a few items are enough to need paging.
SETTINGS = """
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = {page}
[webhook]
ALLOWED_HOST_LIST = loopback
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


def eventually(look, seconds=60):
    """The first true answer. Gitea does much of its work in queues."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return found


@dataclass(frozen=True)
class User:
    login: str
    token: str
    server: "Gitea"

    def api(self, method, path, body=None):
        """The decoded answer of /api/v1 + path. An error status raises."""
        return self.server.call(method, path, body, headers={"Authorization": f"token {self.token}"})

    def commit(self, repo, files, branch="main", start=None):
        """Commits text files to `branch`, which is made from `start` if that is given. Returns the commit."""
        tree = self.api("GET", f"/repos/{repo}/git/trees/{quote(start or branch, safe='')}?recursive=true")[
            "tree"
        ]
        known = {entry["path"]: {"operation": "update", "sha": entry["sha"]} for entry in tree}
        changes = [
            {"path": path, "content": base64.b64encode(text.encode()).decode(), "operation": "create"}
            | known.get(path, {})
            for path, text in files.items()
        ]
        where = {"branch": start, "new_branch": branch} if start else {"branch": branch}
        return self.api("POST", f"/repos/{repo}/contents", {"files": changes, **where})["commit"]["sha"]


class Gitea:
    def __init__(self, url):
        self.url = url
        self.client = httpx.Client(base_url=f"{url}/api/v1", timeout=60, trust_env=False)
        self.numbers = itertools.count(1)

    def call(self, method, path, body=None, **options):
        response = self.client.request(method, path, json=body, **options)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def user(self, name="user", scopes=("all",)):
        """A new account. Its login is `name` with a number, since the server outlives a test."""
        login = f"{name}{next(self.numbers)}"
        account = {"username": login, "email": f"{login}@example.com", "password": PASSWORD}
        self.call("POST", "/admin/users", account | {"must_change_password": False}, auth=("root", PASSWORD))
        wish = {"name": "tests", "scopes": scopes}
        return User(
            login, self.call("POST", f"/users/{login}/tokens", wish, auth=(login, PASSWORD))["sha1"], self
        )

    def repo(self, owner, name, files=None, private=True, writers=()):
        """A repository with a README.md and `files` on main. Returns its full name."""
        wish = {"name": name, "private": private, "auto_init": True, "default_branch": "main"}
        repo = owner.api("POST", "/user/repos", wish)["full_name"]
        if files:
            owner.commit(repo, files)
        for writer in writers:
            owner.api("PUT", f"/repos/{repo}/collaborators/{writer.login}", {"permission": "write"})
        return repo

    def answers(self):
        try:
            return self.client.get("/version").is_success
        except httpx.TransportError:
            return False


@contextmanager
def running(program):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="gitea-") as home:
        settings = Path(home, "app.ini")
        settings.write_text(SETTINGS.format(port=port, page=PAGE))
        options = {"cwd": home, "env": {"HOME": home, "PATH": os.environ["PATH"], "GITEA_WORK_DIR": home}}
        if os.geteuid() == 0:  # Gitea refuses to run as root, and root's folders may be closed to others.
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            program = shutil.copy(program, home)
            for path in (home, settings):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        command = [program, "--config", settings]
        admin = ["--username", "root", "--password", PASSWORD, "--email", "root@example.com", "--admin"]
        for step in (["migrate"], ["admin", "user", "create", *admin, "--must-change-password=false"]):
            subprocess.run([*command, *step], check=True, stdout=subprocess.DEVNULL, **options)
        server = Gitea(f"http://127.0.0.1:{port}")
        with (
            subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL, **options) as process,
            server.client,
        ):
            try:
                eventually(lambda: process.poll() is not None or server.answers(), 300)
                assert process.poll() is None, "gitea did not start"
                yield server
            finally:
                process.kill()
