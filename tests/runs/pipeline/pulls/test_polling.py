import hmac
import json
from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.bulk import import_from
from runs.forges.values import Refused
from runs.models import Forge, Job, Repository
from runs.models.groups import Lookout
from runs.pipeline import forges, webhooks
from runs.pipeline.pulls import polling
from tests.support.gitea import PAGE


@pytest.fixture
def hosted(world, host):
    world.start({"notes.txt": ""}, base={})
    return host()


def deliver(forge, name, delivery="one", secret=None):
    body = json.dumps({"repository": {"full_name": name}, "pull_request": {"number": 7}}).encode()
    signature = hmac.new((secret or forge.webhook_secret).encode(), body, "sha256").hexdigest()
    headers = {"X-Gitea-Event": "pull_request", "X-Gitea-Delivery": delivery, "X-Gitea-Signature": signature}
    webhooks.receive(forge, headers, body)


def wait():
    return round((Lookout.objects.get().due_at - timezone.now()) / timedelta(minutes=1))


def test_a_webhook_counts_once_and_only_when_signed(transactional_db):
    forge = Forge.objects.create(kind="gitea", url="http://127.0.0.1:1", token="made-up-token")
    Repository.objects.create(name="Shop", location="x", forge=forge, full_name="Acme/Shop")
    with pytest.raises(Refused):
        deliver(forge, "acme/shop", secret="another")
    assert not Job.objects.exists()
    deliver(forge, "acme/shop")
    assert Job.objects.filter(kind="poll").delete()[0] == 1
    deliver(forge, "acme/shop")
    assert not Job.objects.exists()


def test_a_forge_elsewhere_is_not_given_a_loopback_address(transactional_db, settings):
    settings.PUBLIC_URL = "http://localhost:8000"
    forge = Forge.objects.create(kind="gitea", url="https://forge.invalid")  # No token, so no request.
    repository = Repository.objects.create(name="Shop", location="x", forge=forge)
    webhooks.install(repository, forge, Lookout.objects.create(repository=repository))
    assert "set GREENBUMP_URL" in Lookout.objects.get().hook_note


@pytest.mark.gitea
def test_polls_are_frequent_until_a_webhook_arrives_and_spread_out_for_a_large_fleet(hosted):
    forge = hosted.connect().forge
    hosted.poll()
    assert wait() == 1
    Repository.objects.bulk_create(
        Repository(location=str(n), forge=forge, scheduled=False) for n in range(199)
    )
    hosted.poll()
    assert wait() == 10
    deliver(forge, hosted.name)
    hosted.poll()
    assert wait() == 30


@pytest.mark.gitea
def test_a_poll_is_due_at_first_and_on_a_change_of_mode_and_a_quiet_one_asks_for_one_list(world, hosted):
    front = hosted.front()
    hosted.open({"notes.txt": "New."}, test="failure")
    hosted.connect(through=front)
    for mode, polled in (("watch", True), ("watch", False), ("comment", True)):
        Repository.objects.update(bot_mode=mode)
        polling.enqueue_due()
        assert Job.objects.filter(kind="poll").exists() == polled
        world.work()
    for _ in range(2):  # The first sees our own comment.
        front.requests.clear()
        Lookout.objects.update(due_at=timezone.now())
        polling.enqueue_due()
        world.work()
    assert [one.path for one in front.requests if "/api/" in one.path] == [
        f"/api/v1/repos/{hosted.name}/pulls"
    ]


@pytest.mark.gitea
def test_a_whole_organisation_is_imported_once_across_pages_without_its_archives(transactional_db, gitea):
    owner = gitea.user("owner")
    name = owner.api("POST", "/orgs", {"username": f"{owner.login}-org"})["username"]
    for number in range(PAGE + 2):
        owner.api("POST", f"/orgs/{name}/repos", {"name": f"app{number}"})
    owner.api("PATCH", f"/repos/{name}/app0", {"archived": True})
    forge = forges.connect_forge(None, "gitea", gitea.url, token=owner.token)
    forge.repositories.create(name="app1", location="/checkout", full_name=f"{name}/app1", scheduled=False)
    assert [len(import_from(None, forge, name, None, None)) for _ in range(2)] == [PAGE + 1, 0]
