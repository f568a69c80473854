import threading

import pytest

from runs.models import Group, Repository, Run
from runs.pipeline import forges
from tests.support import acme
from tests.support.installation import until
from tests.support.model import Model
from tests.support.parts import releases

pytestmark = pytest.mark.gitea


def test_scans_and_approvals_pass_a_repair_that_fills_every_slot(world, host, installation):
    """With PostgreSQL, the host that publishes shares no disk with the one that made the commits."""
    pins = {"requirements.txt": "acme==1.0.0\naa==1.0.0\nbb==1.0.0\n"}
    world.start(pins, {name: releases(name, "1.1.0") for name in ("aa", "bb")})
    asked, released = threading.Event(), threading.Event()
    model = world.stack.enter_context(Model(lambda *_: (asked.set(), released.wait(), {"text": "No."})[-1]))
    world.stack.callback(released.set)
    for name, value in model.env.items():
        world.monkeypatch.setenv(name, value)
    hosted = host()
    forges.connect_forge(None, "gitea", hosted.gitea.url, token=hosted.user.token)
    installation.start_web(slots=1)
    if installation.postgres:
        installation.start("verifier", "worker", "--slow", 1, "--quick", 0)
        installation.start("publisher", "worker", "--slow", 0)
    at = f"/repositories/{installation.click('/repositories', location=hosted.url)['id']}"
    until(Repository.objects.exclude(scanned_at=None).exists, "the first scan")
    one, two, repair = (installation.click(f"{at}/upgrade", name=name) for name in ("aa", "bb", "acme"))
    until(asked.is_set, "the repair to start")

    def approve(run):
        group = Group.objects.filter(pk=run["group_id"])
        installation.click(
            f"/groups/{run['group_id']}/approve", commit=group.get().run.commit, despite_verdict=True
        )
        return until(group.filter(state=Group.State.PUBLISHED).first, "the approval to go out")

    first = approve(one)
    moved = hosted.commit({"app.py": acme.BROKEN + "# A change.\n"})
    installation.click(f"{at}/scan")
    until(Repository.objects.filter(commit=moved).exists, "the scan")
    second = approve(two)
    assert (second.run.kind, second.run.base) == ("refresh", moved)
    assert {pull["head"]["sha"] for pull in hosted.pulls()} == {first.run.commit, second.run.commit}
    assert Run.objects.get(pk=repair["id"]).state == Run.State.RUNNING
    assert not (installation.folder / "publisher/sandboxes").exists()
