import os
import re
import subprocess
import sys

import pytest

from dashboard.settings import environment
from runs.errors import UserError
from tests.support.home import Home
from tests.support.source import ROOT

PUBLIC = "https://greenbump.example.com"


def test_the_deployment_check_is_clean_behind_tls():
    command = [sys.executable, "manage.py", "check", "--deploy"]
    done = subprocess.run(command, env=os.environ | {"GREENBUMP_URL": PUBLIC}, capture_output=True, text=True)
    assert "no issues (0 silenced)" in done.stdout, done.stderr


def test_behind_tls_only_the_health_check_is_served_in_clear(tmp_path):
    script = f"""
from django.test import Client
client = Client(enforce_csrf_checks=True, headers={{"Host": "greenbump.example.com"}})
assert client.get("/login/")["Location"] == "{PUBLIC}/login/"
assert client.get("/healthz", headers={{"Host": "127.0.0.1:8000"}}).status_code == 200

models.User.objects.create_user("ada", password="made-up-password-1")
proxied = {{"X-Forwarded-Proto": "https", "X-Forwarded-For": "203.0.113.7", "Origin": "{PUBLIC}"}}
proof = client.get("/login/", headers=proxied).cookies["greenbump_csrf"]
form = {{"login": "ada", "password": "made-up-password-1", "csrfmiddlewaretoken": proof.value}}
assert client.post("/login/", form, headers=proxied | {{"Origin": "https://x.example"}}).status_code == 403
reply = client.post("/login/", form, headers=proxied)
print(reply.cookies["greenbump_session"]["secure"], proof["secure"], reply["Strict-Transport-Security"])
"""
    assert (
        Home(tmp_path, GREENBUMP_URL=PUBLIC).script(script).stdout.startswith(b"True True max-age=31536000")
    )


@pytest.mark.parametrize(
    ("value", "read"),
    [
        ("greenbump.example.com", environment.origin),
        (f"{PUBLIC}/made-up", environment.origin),
        ("https://me:made-up@example.com", environment.origin),
        ("https://:8000", environment.origin),
        ("mysql://me:made-up@db/app", lambda name: environment.address(name, "postgresql")),
        ("postgresql://me:made-up/1@db/app", lambda name: environment.address(name, "postgresql")),
        ("xml", lambda name: environment.choice(name, "text", "json")),
        *((days, lambda name: environment.days(name, 1)) for days in ("0", "-1", "1.5", "36501")),
    ],
)
def test_a_bad_variable_is_named_and_no_address_is_repeated(monkeypatch, value, read):
    monkeypatch.setenv("SETTING", value)
    with pytest.raises(UserError, match=r"^SETTING ") as refused:
        read("SETTING")
    assert "made-up" not in str(refused.value)


def test_an_address_may_come_from_a_file_which_must_hold_one(monkeypatch, tmp_path):
    monkeypatch.setenv("SETTING_FILE", str(tmp_path / "url"))
    with pytest.raises(UserError, match="cannot be read"):
        environment.origin("SETTING")
    (tmp_path / "url").touch()
    with pytest.raises(UserError, match="is empty"):
        environment.origin("SETTING")
    (tmp_path / "url").write_text(f"{PUBLIC}/\r\n")
    assert environment.origin("SETTING") == PUBLIC


def test_the_reference_lists_the_variables_that_are_read_and_no_others():
    def named(*paths):
        text = "".join(path.read_text() for path in paths)
        return set(re.findall(r"\b(?:GREENBUMP|ANTHROPIC)_[A-Z_]*[A-Z]\b", text))

    source = [path for name in ("dashboard", "runs", "sandbox") for path in (ROOT / name).rglob("*.py")]
    for_sandboxes = {"GREENBUMP_REPORTER", "GREENBUMP_TEST"}  # Greenbump sets these itself.
    assert named(ROOT / "docs/settings.md") == named(*source, ROOT / "compose.yaml") - for_sandboxes


def test_pages_allow_nothing_inline_and_nothing_from_elsewhere(client, db):
    policy = client.get("/login/")["Content-Security-Policy"]
    assert "default-src 'none'" in policy and set(re.findall(r" ([^-\s;]+)(?=;|$)", policy)) == {
        "'none'",
        "'self'",
    }


def test_static_files_need_no_login_and_are_cached_by_content(client, db):
    for address in re.findall(r'"(/static/[^"]+)"', client.get("/login/").text):
        response = client.get(address)
        assert re.search(r"\?v=\w{12}$", address) and "max-age=31536000" in response["Cache-Control"]
        assert response.content


@pytest.mark.parametrize(
    ("path", "host", "status"),
    [
        ("/healthz", "localhost", 200),
        ("/login/", "other.example", 400),
        ("/login/?q=%00", "localhost", 400),
        ("/missing", "localhost", 404),
    ],
)
def test_odd_requests(client, db, path, host, status):
    assert client.get(path, headers={"Host": host}).status_code == status


def test_htmx_is_sent_to_the_login_page_and_not_given_it(client, db):
    assert client.get("/", headers={"HX-Request": "true"})["HX-Redirect"].startswith("/login/")
