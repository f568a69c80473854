import gzip
import json
import random
import sqlite3
import threading

import psycopg
import pytest
from django.apps import apps
from django.db import connection

from dashboard import keys
from dashboard.backups import saving
from runs import models
from runs.pipeline.upkeep import presence
from tests.support.home import Home, tables

DAMAGED = "not a whole Greenbump backup, so nothing was changed"


def contents():
    """Through the models, so that it shares nothing with the backup's own reading."""
    kept = [
        m for m in apps.get_models(include_auto_created=True) if m._meta.app_label in ("runs", "dashboard")
    ]
    rows = {model._meta.label: model._base_manager.order_by("pk") for model in kept}
    rows["runs.AuditEntry"] = rows["runs.AuditEntry"].exclude(action="restored")
    return {label: list(found.values()) for label, found in rows.items()}


@pytest.fixture
def backup(stocked, tmp_path):
    assert stocked.cli("backup", tmp_path / "backup.gz").code == 0
    return tmp_path / "backup.gz"


def rewrite(backup, change):
    backup.write_bytes(gzip.compress(b"".join(change(gzip.decompress(backup.read_bytes()).splitlines(True)))))


def with_header(**fields):
    return lambda lines: [json.dumps(json.loads(lines[0]) | fields).encode() + b"\n", *lines[1:]]


def test_a_restore_brings_back_every_row_and_nothing_newer(stocked, backup):
    before = contents()
    models.Repository.objects.all().delete()
    models.Team.objects.create(name="Newer")
    assert stocked.cli("restore", backup, "--replace").code == 0
    assert contents() == before
    assert models.Team.objects.create(name="Next").pk > before["runs.Team"][-1]["id"]
    assert models.AuditEntry.objects.filter(action="restored").count() == 1


def test_a_backup_is_private_and_holds_no_secret_or_key_in_clear(backup):
    text = gzip.decompress(backup.read_bytes()).decode()
    assert "git.example.com" in text and backup.stat().st_mode & 0o777 == 0o600
    assert not [one for one in ("made-up-forge-token", "made-up-sso", *keys.load_keys()) if one in text]


def test_a_backup_overwrites_nothing_and_needs_a_folder(stocked, backup):
    before = backup.read_bytes()
    assert "exists already" in stocked.cli("backup", backup).err and backup.read_bytes() == before
    assert "cannot be written" in stocked.cli("backup", backup.parent / "missing/backup.gz").err


def test_a_backup_is_of_one_moment_and_stops_no_writer(stocked, tmp_path, monkeypatch):
    def write():
        models.AuditEntry.record(None, "meanwhile", "")
        models.Team.objects.create(name="Meanwhile")
        connection.close()

    def rows_after_a_write(model, rows=saving._rows):
        if writer.ident is None:
            writer.start()
            writer.join()
        return rows(model)

    writer = threading.Thread(target=write)
    monkeypatch.setattr(saving, "_rows", rows_after_a_write)
    assert stocked.cli("backup", tmp_path / "backup.gz").code == 0
    assert models.Team.objects.filter(name="Meanwhile").exists()
    assert b"eanwhile" not in gzip.decompress((tmp_path / "backup.gz").read_bytes())


def test_a_restore_discards_nothing_unasked_or_under_a_running_server(stocked, backup):
    assert "add --replace" in stocked.cli("restore", backup).err
    presence.beat("web", 0)
    assert "still running (Web server on" in stocked.cli("restore", backup, "--replace").err
    assert not models.AuditEntry.objects.filter(action="restored").exists()


def test_a_cut_or_damaged_file_changes_nothing(stocked, backup):
    whole, rng = backup.read_bytes(), random.Random(1)
    models.Team.objects.create(name="Since the backup")
    before = contents()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]
        for at in (*rng.sample(range(10, len(whole)), 3), len(whole) - 6)
    ]
    for broken in (
        b"",
        b"some text\n",
        gzip.compress(b"{}\n"),
        whole[: len(whole) // 2],
        whole[:-1],
        *flipped,
    ):
        backup.write_bytes(broken)
        refused = stocked.cli("restore", backup, "--replace")
        assert refused.code == 2 and DAMAGED in refused.err
    assert contents() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[:-1], DAMAGED),  # Its writer failed, and closed the file properly.
        (lambda lines: [line for line in lines if b"made-up flaw" not in line], DAMAGED),
        (with_header(format=2, version="9.0"), "Greenbump 9.0 made this backup"),
        (with_header(migrations=[["runs", "0999_later"]], version="9.0"), "Greenbump 9.0 made this backup"),
    ],
    ids=["no end", "a row missing", "newer format", "newer tables"],
)
def test_an_unfinished_or_newer_backup_changes_nothing(stocked, backup, change, message):
    models.Team.objects.create(name="Since the backup")
    before = contents()
    rewrite(backup, change)
    assert message in stocked.cli("restore", backup, "--replace").err
    assert contents() == before


def test_another_installation_needs_the_key_or_goes_without_secrets(stocked, backup, settings, tmp_path):
    old = keys.keys_file().rename(tmp_path / "old-keys")
    settings.ENCRYPTION_KEYS = keys.load_keys()
    assert "need another key" in stocked.cli("restore", backup, "--replace").err
    assert stocked.cli("restore", backup, "--replace", "--keys", old).code == 0
    forge = models.Forge.objects.get()
    assert forge.token == "made-up-forge-token"
    assert stocked.cli("restore", backup, "--replace", "--without-secrets").code == 0
    bare = models.Forge.objects.get()
    assert bare.token == "" and bare.webhook_secret not in ("", forge.webhook_secret)


def test_an_installation_moves_to_postgresql_and_back(backup, postgres_url, tmp_path):
    original = tables(backup.read_bytes(), keys.keys_file())
    server, laptop = Home(tmp_path / "server", GREENBUMP_DATABASE_URL=postgres_url), Home(tmp_path / "laptop")
    moving, key = backup.read_bytes(), keys.keys_file()
    for home in (server, laptop):
        home.output("restore", "-", "--keys", key, stdin=moving)
        moving, key = home.output("backup", "-"), home.folder / "keys"
        arrived = tables(moving, key)
        arrived["runs.auditentry"] = [
            one for one in arrived["runs.auditentry"] if one["action"] != "restored"
        ]
        assert arrived == original

    assert DAMAGED.encode() in server.run("restore", "-", "--replace", stdin=moving[:-200]).stderr
    with psycopg.connect(postgres_url) as database:
        assert database.execute("SELECT data FROM runs_baseline").fetchall() == [(bytes(range(256)),)]
        added = database.execute("INSERT INTO runs_team (name, notify_urls) VALUES ('Next', '') RETURNING id")
        assert added.fetchone()[0] > original["runs.team"][-1]["id"]


def test_what_only_sqlite_can_hold_is_mended_or_named(postgres_url, tmp_path):
    laptop = Home(tmp_path / "laptop")
    server = Home(tmp_path / "server", GREENBUMP_DATABASE_URL=postgres_url)
    laptop.script(r"models.Repository.objects.create(name='x' * 301, policy='a\0b', flaky_tests=['\udc80'])")
    refused = server.run("restore", "-", stdin=laptop.output("backup", "-"))
    assert b"A row of runs_repository does not fit" in refused.stderr

    with sqlite3.connect(laptop.folder / "greenbump.sqlite3") as database:
        database.execute("UPDATE runs_repository SET name = 'short'")
    server.output("restore", "-", stdin=laptop.output("backup", "-"))
    with psycopg.connect(postgres_url) as database:
        found = database.execute("SELECT policy, flaky_tests FROM runs_repository").fetchall()
    assert found == [("a\ufffdb", ["?"])]


def test_an_empty_database_is_not_backed_up(tmp_path):
    refused = Home(tmp_path / "mistyped").run("backup", tmp_path / "backup.gz")
    assert b"This database is empty" in refused.stderr and not list(tmp_path.glob("*backup*"))


def test_a_database_that_a_newer_version_wrote_is_left_alone(stocked, tmp_path):
    from django.db.migrations.recorder import MigrationRecorder

    recorder = MigrationRecorder(connection)
    recorder.record_applied("runs", "0999_later")
    try:
        for words in (["backup", tmp_path / "backup.gz"], ["rotate-key"]):
            assert "A newer Greenbump has written" in stocked.cli(*words).err
    finally:
        recorder.record_unapplied("runs", "0999_later")
