"""An installation in a folder of its own, which real `greenbump` processes work on."""

import gzip
import json
import os
import subprocess
import sys

from tests.support.source import ROOT

PROGRAM = "import sys; from dashboard.cli import main; sys.exit(main())"


class Home:
    """On SQLite, whichever database the suite is using, unless `env` names another."""

    def __init__(self, folder, **env):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        own = {"GREENBUMP_HOME": folder, "GREENBUMP_DATABASE_URL": "", "GREENBUMP_REDIS_URL": ""}
        self.env = os.environ | {name: str(value) for name, value in (own | env).items()}

    def python(self, source, *words, stdin=b""):
        command = [sys.executable, "-c", source, *map(str, words)]
        return subprocess.run(command, env=self.env, cwd=ROOT, input=stdin, capture_output=True)

    def run(self, *words, stdin=b""):
        return self.python(PROGRAM, *words, stdin=stdin)

    def output(self, *words, stdin=b""):
        done = self.run(*words, stdin=stdin)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def script(self, source):
        """Runs with the database open and `models` imported."""
        start = "from dashboard.cli.database import open_database as o; o('web'); from runs import models\n"
        done = self.python(start + source)
        assert done.returncode == 0, done.stderr.decode()
        return done


def tables(backup, keys):
    """Each table's rows as dicts, with secrets decrypted, read without the code that restores them."""
    from cryptography.fernet import Fernet

    cipher, found = Fernet(keys.read_text().split()[0]), {}

    def opened(value):
        return cipher.decrypt(value).decode() if str(value).startswith("gAAAA") else value

    for line in map(json.loads, gzip.decompress(backup).splitlines()[1:-1]):
        if isinstance(line, dict):
            columns, rows = line["columns"], found.setdefault(line["model"], [])
        else:
            rows.append(dict(zip(columns, map(opened, line), strict=True)))
    return found
