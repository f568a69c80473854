"""Stores what this version writes, for later ones to open. Run it by name with pytest, at each release."""

import gzip
import hmac
import json
import os
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path

import httpx
import pytest
from django.apps import apps
from django.db import connection
from django.test import Client
from django.utils import timezone

from dashboard import accounts, keys
from runs import models
from runs.pipeline import decisions, repositories
from runs.pipeline.upkeep import presence
from tests.support import acme, openid
from tests.support.node import releases
from tests.support.server import PASSWORD

# Libraries bring these tables, and Greenbump never writes to them.
UNUSED = {
    *("auth.Group", "auth.Group_permissions", "runs.User_groups", "runs.User_user_permissions"),
    *("account.EmailAddress", "account.EmailConfirmation"),
    *("socialaccount.SocialApp", "socialaccount.SocialToken"),
}
PACKAGES = {"other": releases("1.0.0", "1.1.0"), "undated": releases("1.0.0", "1.1.0", published=None)}


def send(client, path, **fields):
    reply = client.post(path, fields)
    assert reply.status_code == 302, reply.text


def set_up(client, provider):
    """Gives an API token."""
    send(client, accounts.first_admin_path(), username="admin", password1=PASSWORD, password2=PASSWORD)
    admin = models.User.objects.get()
    send(client, "/settings/teams/", name="Shop")
    registry = {"url": "https://npm.example.com/", "token": "made-up-token", "private_names": "@shop/*"}
    send(client, "/settings/registries/", ecosystem="javascript", **registry)
    sign_on = {"issuer": provider.url, "client_id": openid.CLIENT, "client_secret": openid.SECRET}
    send(client, "/settings/sign-on/", name="Work", newcomers="invited", **sign_on)
    taken, _ = (accounts.invite(admin, note, "maintainer", models.Team.objects.all()) for note in "ab")
    newcomer = Client()
    newcomer.get(taken)
    newcomer.get(httpx.get(newcomer.get("/login/sso/")["Location"], trust_env=False).headers["Location"])
    return accounts.create_token(admin, "sample")


def upgrade(world, hosted, admin):
    mappings = [{"old": "acme.parse", "new": "acme.loads"}]
    report = acme.call("finish", broke="a", changed="b", risk="low", risk_reason="c", mappings=mappings)
    repository = hosted.connect()
    world.model(acme.writes({"app.py": acme.FIXED}), {"calls": [report]})
    group = world.click_upgrade(repository)
    assert group.verdict == "verified", "\n".join(group.run.events.values_list("text", flat=True))
    hosted.approve(group)
    hosted.poll()
    other = world.click_upgrade(repository, "other")
    decisions.snooze(admin, other, "After the sale.", until=timezone.now() + timedelta(days=7))


def deliver_webhook(client, hosted):
    forge, body = models.Forge.objects.get(), json.dumps({"repository": {"full_name": hosted.name}}).encode()
    signature = hmac.new(forge.webhook_secret.encode(), body, "sha256").hexdigest()
    headers = {"X-Gitea-Event": "status", "X-Gitea-Delivery": "one", "X-Gitea-Signature": signature}
    assert client.post(f"/hooks/{forge.pk}/", body, "application/json", headers=headers).status_code == 204


def evaluate(world, hosted):
    hosted.commit({"requirements.txt": "acme==2.0.0\nother==1.0.0\n", "app.py": acme.FIXED})
    world.model(acme.writes({"app.py": acme.FIXED}))
    assert world.cli("eval", world.repo, "-k", "1").code == 0
    os.environ.update(world.index.env)  # The command switches advisories off for its process.


def store(world, token):
    folder = Path(__file__).with_name(version("greenbump"))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    assert world.cli("backup", folder / "backup.jsonl.gz").code == 0
    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as database:
        (folder / "sqlite.sql.gz").write_bytes(gzip.compress("\n".join(database.iterdump()).encode()))
    shutil.copy(keys.keys_file(), folder / "keys")
    (folder / "token").write_text(f"{token}\n")


@pytest.mark.gitea
def test_make_the_sample(world, host, client, settings, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "host")
    settings.ENCRYPTION_KEYS = keys.load_keys()
    files = {"requirements.txt": "acme==1.0.0\nother==1.0.0\n"}
    world.start(files, pypi=PACKAGES, osv=[acme.advisory("DEMO-1", "acme", "2.0.0")])
    with openid.Provider() as provider:
        token = set_up(client, provider)
    admin, hosted = models.User.objects.get(username="admin"), host()
    upgrade(world, hosted, admin)
    evaluate(world, hosted)
    hosted.commit({"requirements.txt": "acme==1.0.0\nother==1.0.0\nundated==1.0.0\n"})
    repositories.request_scan(admin, hosted.repository)
    world.work()
    deliver_webhook(client, hosted)
    repositories.request_scan(admin, hosted.repository)  # Left owed.
    presence.beat("slow", 2)
    tables = apps.get_models(include_auto_created=True)
    assert {model._meta.label for model in tables if not model._base_manager.exists()} == UNUSED
    store(world, token)
