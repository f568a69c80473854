"""Each folder here holds what one version wrote. Every later version must open all of it.

Never remake the sample of a released version: write a migration. Its key and token open nothing else.
"""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.home import Home, tables
from tests.support.server import PASSWORD

SAMPLES = sorted(Path(__file__).parent.glob("[0-9]*/"))
USE = """
import os
from django.apps import apps
from django.test import Client

for model in apps.get_models():
    list(model._base_manager.all())  # Reads every column that today's code expects.
client = Client(headers={"Host": "localhost"})
assert client.post("/login/", {"login": "admin", "password": os.environ["PASSWORD"]}).status_code == 302
bearer = {"Authorization": f"Bearer {os.environ['TOKEN']}"}
assert Client(headers={"Host": "localhost"}).get("/api/v1/repositories", headers=bearer).json()["items"]
pages = {
    "/repositories/%s/": (models.Repository, "", "groups/", "runs/", "pulls/", "settings/"),
    "/groups/%s/": (models.Group, ""),
    "/runs/%s/": (models.Run, "", "transcript/", "log.txt"),
    "/runs/%s/patch": (models.Evidence, ""),
    "/evals/%s/": (models.Evaluation, ""),
    "/advisories/%s": (models.Advisory, ""),
}
paths = []
for start, (model, *tabs) in pages.items():
    paths += [start % row.pk + tab for row in model.objects.all() for tab in tabs]
for path in (*paths, "/", "/insights/", "/report/", "/metrics", "/settings/audit/", "/settings/people/"):
    assert client.get(path, follow=True).status_code == 200, path
assert [one.outcome.verdict for one in models.Evidence.objects.all()]
"""


def assert_whole(home, sample):
    home.env |= {"PASSWORD": PASSWORD, "TOKEN": (sample / "token").read_text().strip()}
    home.script("")
    now = tables(home.output("backup", "-"), home.folder / "keys")
    for table, rows in tables((sample / "backup.jsonl.gz").read_bytes(), sample / "keys").items():
        assert [row for row in rows if not any(row.items() <= kept.items() for kept in now[table])] == []
    home.script(USE)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda folder: folder.name)
def test_its_database_opens_whole(sample, tmp_path):
    shutil.copy(sample / "keys", tmp_path)
    with closing(sqlite3.connect(tmp_path / "greenbump.sqlite3")) as database:
        database.executescript(gzip.decompress((sample / "sqlite.sql.gz").read_bytes()).decode())
    assert_whole(Home(tmp_path), sample)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda folder: folder.name)
def test_its_backup_opens_whole_on_postgresql(sample, tmp_path, postgres_url):
    home = Home(tmp_path, GREENBUMP_DATABASE_URL=postgres_url)
    home.output("restore", sample / "backup.jsonl.gz", "--keys", sample / "keys")
    assert_whole(home, sample)
