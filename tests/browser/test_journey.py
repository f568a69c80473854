"""From nothing to a pull request, against `greenbump serve` with its own workers and sandbox."""

import os
from pathlib import Path
from threading import Event

import pytest
from playwright.sync_api import expect

from tests.support import acme
from tests.support.downloads import wheelhouse
from tests.support.model import Model, scripted
from tests.support.repos import git, make_repo
from tests.support.server import create_account, serving

pytestmark = pytest.mark.browser
LONG = 300_000
SLOW_TEST = (
    "import time\n\nimport acme\n\n\ndef test_slow():\n    time.sleep(0 if hasattr(acme, 'parse') else 600)\n"
)


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click(timeout=LONG)


def create_admin(page, server):
    page.goto(server.link)
    create_account(page, "admin")


def add(page, server, location):
    page.goto(f"{server.url}/repositories/add/")
    page.get_by_label("Clone URL or local path").fill(str(location))
    click(page, "Add")


@pytest.mark.gitea
def test_a_broken_upgrade_is_repaired_reviewed_and_opened(page, gitea, serve_index):
    serve_index({"pypi": {"acme": acme.RELEASES}, "wheelhouse": wheelhouse()})
    owner = gitea.user("owner")
    repo = gitea.repo(owner, "shop", acme.FILES)
    report = acme.call(
        "finish", broke="`parse` is gone.", changed="Calls `loads`.", risk="low", risk_reason="A rename."
    )
    script, reloaded = scripted([acme.writes({"app.py": acme.FIXED}), {"calls": [report]}]), Event()

    def answer(request, turn):
        """The run stands still here, so the reload is sure to come in the middle of it."""
        reloaded.wait(LONG / 1000)
        return script(request, turn)

    with Model(answer) as model, serving() as server:
        create_admin(page, server)
        click(page, "Connect a forge", "link")
        page.get_by_label("Forge", exact=True).select_option("gitea")
        page.get_by_label("Web address").fill(gitea.url)
        page.get_by_label("Token", exact=True).fill(owner.token)
        click(page, "Connect")
        click(page, "Model", "link")
        page.get_by_label("API key").fill("stand-in-key-4f1c9a")
        page.get_by_label("Endpoint").fill(model.url)
        click(page, "Save")
        add(page, server, f"{gitea.url}/{repo}.git")
        expect(page.get_by_role("row", name="acme")).to_contain_text(
            "1.0.0 2.0.0 Major", timeout=LONG, use_inner_text=True
        )

        click(page, "Upgrade acme")
        expect(page.get_by_role("region", name="Log")).to_contain_text("pytest", timeout=LONG)
        page.reload()
        expect(page.get_by_role("button", name="Cancel")).to_be_visible()
        reloaded.set()
        expect(page.get_by_role("link", name="Review the result")).to_be_visible(timeout=LONG)
        streamed = page.locator("#lines > div").all_text_contents()
        page.reload()
        assert streamed == page.locator("#lines > div").all_text_contents()
        click(page, "Review the result", "link")
        expect(page.get_by_role("heading", name="Verified", exact=True)).to_be_visible()
        expect(page.locator("#diff")).to_contain_text("acme.loads(text)")
        expect(page.get_by_text("A rename.")).to_be_visible()
        page.get_by_text("with the model").click()
        expect(page.locator("#conversation")).to_contain_text("write_file")
        shown = page.locator(".head .mono").get_attribute("title")

        page.get_by_role("button", name="Approve").dblclick()
        expect(page.get_by_text("Pull request #1 is open")).to_be_visible(timeout=LONG)
        assert "Traceback" not in server.output()
    [pull] = owner.api("GET", f"/repos/{repo}/pulls?state=all")
    assert pull["head"]["sha"] == shown
    stored = b"".join(path.read_bytes() for path in Path(os.environ["GREENBUMP_HOME"]).glob("*.sqlite3*"))
    assert owner.token.encode() not in stored and b"stand-in-key" not in stored


def test_the_sample_reaches_a_verified_branch_and_a_patch(page, serve_index):
    """The index offers small stand-ins under the names and versions that the sample pins."""
    size = {"humanize/__init__.py": "def naturalsize(size):\n    return f'{size / 1e6} MB'\n"}
    slug = {"slugify/__init__.py": "def slugify(text):\n    return text.lower().replace(' ', '-')\n"}
    versions = """class LegacyVersion(str): ...
class Version(tuple):
    def __str__(self): return ".".join(map(str, self))
def parse(tag): return Version(map(int, tag.split("."))) if tag[0].isdigit() else LegacyVersion(tag)
"""
    packages = {
        "humanize": [{"version": version, "files": size} for version in ("4.9.0", "4.10.0")],
        "python-slugify": [{"version": "8.0.1", "files": slug}],
        "packaging": [
            {"version": "21.3", "files": {"packaging/__init__.py": "", "packaging/version.py": versions}}
        ],
    }
    serve_index({"pypi": packages})
    with serving() as server:
        create_admin(page, server)
        click(page, "Add the sample")
        click(page, "Upgrade humanize")
        click(page, "Review the result", "link")
        expect(page.get_by_role("heading", name="Verified", exact=True)).to_be_visible()
        with page.expect_download() as download:
            click(page, "Download the patch", "link")
        assert '+    "humanize==4.10.0",' in download.value.path().read_text()
        page.keyboard.press("a")
        expect(page.get_by_text("is ready")).to_be_visible(timeout=LONG)
        branch = page.locator(".notice code").first.inner_text()
    assert "humanize==4.10.0" in git(
        Path(os.environ["GREENBUMP_HOME"], "sample"), "show", f"{branch}:pyproject.toml"
    )


def test_cancel_stops_a_run_that_hangs(page, serve_index, tmp_path):
    serve_index({"pypi": {"acme": acme.RELEASES}, "wheelhouse": wheelhouse()})
    repo = make_repo(tmp_path / "shop", acme.FILES | {"tests/test_slow.py": SLOW_TEST})
    with serving() as server:
        create_admin(page, server)
        add(page, server, repo)
        click(page, "Upgrade acme")
        expect(page.get_by_role("region", name="Log")).to_contain_text("acme==2.0.0", timeout=LONG)
        click(page, "Cancel")
        expect(page.locator("#summary")).to_contain_text("Cancelled", timeout=LONG)
        cancelled = page.url
        click(page, "Try again")
        expect(page).not_to_have_url(cancelled)
        click(page, "Cancel")
        expect(page.locator("#summary")).to_contain_text("Cancelled", timeout=LONG)
