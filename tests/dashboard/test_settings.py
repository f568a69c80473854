import os
import re
import subprocess
import sys

import pytest


def manage(url, *words):
    command = [sys.executable, "manage.py", *words]
    return subprocess.run(command, env=os.environ | {"GREENBUMP_URL": url}, capture_output=True, text=True)


def test_the_deployment_check_is_clean_behind_tls():
    done = manage("https://greenbump.example.com", "check", "--deploy")
    assert "no issues (0 silenced)" in done.stdout, done.stderr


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
