"""From a bot's red pull request to green, driven only by a real Gitea's webhooks."""

import json
import subprocess

import pytest
from django.conf import settings

from runs.models import Job, PullRequest
from runs.models.groups import Lookout
from runs.pipeline.pulls import polling
from tests.support import acme, eslint
from tests.support.gitea import eventually
from tests.support.repos import commit, lay

pytestmark = pytest.mark.gitea

RULES = {"eqeqeq": "error", "no-var": "error"}
FLAT = f"module.exports = [{{ rules: {json.dumps(RULES)} }}];\n"
FILES = {
    ".gitignore": "node_modules\n",
    ".eslintrc.json": json.dumps({"root": True, "env": {"es2022": True}, "rules": RULES}),
    "src/total.js": 'const plain = require("plain");\n\nexports.total = (a, b) => plain.add(a, b);\n',
    "test/total.test.js": (
        'const { total } = require("../src/total.js");\n'
        'require("node:test")("total", () => require("node:assert").equal(total(1, 2), 3));\n'
    ),
}
PLAIN = [
    {"version": one, "files": {"index.js": "exports.add = (a, b) => a + b;\n"}} for one in ("1.0.0", "1.0.1")
]
MIGRATION = [
    acme.call("write_file", path="eslint.config.js", content=FLAT),
    acme.call("delete_file", path=".eslintrc.json"),
    acme.call("finish", broke="No flat config.", changed="Added one.", risk="low", risk_reason="Same rules."),
]


def npm(folder, *words):
    return subprocess.run(
        ["npm", *words, "--cache", folder.parent / "npm-cache"], cwd=folder, capture_output=True, text=True
    )


def locked(folder, lint, plain):
    package = {
        "name": "shop",
        "scripts": {"test": "node --test", "lint": "eslint src"},
        "dependencies": {"plain": plain},
        "devDependencies": {"eslint": lint},
    }
    lay(folder, {"package.json": json.dumps(package, indent=2)})
    assert npm(folder, "install", "--package-lock-only", "--no-audit").returncode == 0
    return {name: (folder / name).read_text() for name in ("package.json", "package-lock.json")}


def test_a_red_eslint_upgrade_is_repaired_and_a_green_one_only_commented_on(
    world, host, live_server, monkeypatch
):
    monkeypatch.setattr(settings, "PUBLIC_URL", live_server.url.replace("localhost", "127.0.0.1"))
    catalogue = eslint.catalogue()
    catalogue.packages["npm"]["plain"] = PLAIN
    world.start(FILES, base={}).model({"calls": MIGRATION})
    world.index.catalogue = catalogue
    commit(world.repo, locked(world.folder / "base", eslint.OLD, "1.0.0"))
    hosted = host()
    hosted.report("main", ci="success")
    hosted.connect("fix")
    polling.enqueue_due()
    world.work()
    assert Lookout.objects.get().hook_note == ""

    def until(**facts):
        eventually(lambda: world.work() or PullRequest.objects.filter(**facts).exists(), seconds=600)
        world.work()
        return PullRequest.objects.get(**facts)

    red = hosted.open(locked(world.folder / "red", eslint.NEW, "1.0.0"), "renovate/eslint", ci="pending")
    assert until(number=red, checks="pending").group.title == f"eslint {eslint.OLD} → {eslint.NEW}"
    assert not Job.objects.filter(queue="slow").exists()
    theirs = hosted.head("renovate/eslint")
    hosted.report("renovate/eslint", ci="failure")
    row = until(number=red, group__run__isnull=False)
    assert hosted.head("renovate/eslint") == row.pushed, row.group.reasons

    hosted.git("fetch", "origin", "renovate/eslint")
    hosted.git("checkout", "--force", "--detach", "FETCH_HEAD")
    assert hosted.git("rev-parse", "HEAD^") == theirs
    assert [npm(world.repo, *words).returncode for words in (["ci", "--no-audit"], ["run", "lint"])] == [0, 0]
    lay(world.repo, {"src/total.js": "var same = 1 == 2;\n"})
    assert all(rule in npm(world.repo, "run", "lint").stdout for rule in RULES)
    hosted.report("renovate/eslint", ci="success")
    until(number=red, checks="green")
    (comment,) = hosted.comments(red)
    assert all(words in comment for words in ("Its checks pass.", "no longer rebase", "**Verified.**"))
    assert "same 2 rules in force" in comment

    green = hosted.open(locked(world.folder / "green", eslint.OLD, "1.0.1"), "renovate/plain", ci="success")
    row = until(number=green, group__run__isnull=False)
    (comment,) = hosted.comments(green)
    assert "**Verified.**" in comment and (row.pushed, hosted.head("renovate/plain")) == ("", row.adopted)
    assert len(world.requests) == 1

    hosted.merge(red)
    assert until(number=red, state="merged").group.state == "merged" and len(hosted.comments(red)) == 1
