import re

import pytest

from runs.models import Group, Job, PullRequest, Run
from runs.pipeline.upkeep import presence
from runs.triage.values import Update
from tests.support import fleet

MAJOR = Update("javascript", "made-up", "1.0.0", "2.0.0", "major")


@pytest.fixture
def repositories(signed_in):
    signed_in()
    return fleet.fill(3)


def tried(repository, verdict, update=MAJOR, **fields):
    return fleet.group(
        repository, [update], verdict=verdict, reasons=["Why."], decision="escalated", **fields
    )


def buttons(client, group):
    bar = client.get(f"/groups/{group.pk}/").text.partition('class="line actions"')[2].partition("</div>")[0]
    return set(re.findall(r">(Approve|Approve anyway…|Upgrade|Recreate)</button>", bar))


def test_the_verdict_comes_first_and_proposed_test_changes_stand_apart(client, repositories):
    page = client.get(f"/groups/{fleet.repaired(repositories[0], test_change=True).pk}/").text
    headings = re.findall(r"<h[23][^>]*>([^<]+)</h[23]>", page)
    order = ["Verified", "Needs your attention", "Impact", "Changelog", "Diff", "Proposed test changes"]
    order += ["Other changes", "Installed versions"]
    assert [heading for heading in headings if heading in order] == order


def test_the_same_upgrade_in_other_repositories_is_counted_once_each(client, repositories):
    here, second, third = repositories
    group = tried(here, "failed")
    for _ in range(2):
        tried(second, "verified", state="merged")
    tried(third, "unverified")
    tried(third, "failed", Update("javascript", "made-up", "1.0.0", "3.0.0", "major"))
    tried(third, "")
    assert (
        "In other repositories: 1 verified, 1 unverified, 1 merged."
        in client.get(f"/groups/{group.pk}/").text
    )

    here.dependencies.update(ecosystem="javascript", name="made-up")
    record = client.get("/packages/javascript/made-up").context["record"]
    assert [(row["target"], row["verified"], row["failed"]) for row in record] == [
        ("3.0.0", 0, 1),
        ("2.0.0", 1, 1),
    ]


@pytest.mark.parametrize(
    ("verdict", "offered"),
    [
        ("verified", {"Approve"}),
        ("unverified", {"Approve anyway…"}),
        ("failed", {"Approve anyway…", "Upgrade"}),
        ("", {"Upgrade"}),
    ],
)
def test_each_verdict_has_its_buttons(client, repositories, verdict, offered):
    assert buttons(client, tried(repositories[0], verdict)) == offered


def test_a_bots_pull_request_offers_only_what_would_change_something(client, repositories):
    group = tried(repositories[0], "unverified", origin="bot")
    PullRequest.objects.create(
        repository=group.repository, group=group, number=1, head=group.run.commit, checks="red"
    )
    assert buttons(client, group) == {"Upgrade"}
    Run.objects.update(repaired=True, commit="a" * 40)
    assert buttons(client, group) == {"Approve anyway…"}
    PullRequest.objects.update(pushed="a" * 40)
    Group.objects.update(state="published")
    assert buttons(client, group) == {"Recreate"}


def test_waiting_says_so_when_no_worker_would_come(client, repositories):
    group, words = tried(repositories[0], ""), "no worker is running"
    assert words not in client.get("/").text
    assert words in client.post(f"/groups/{group.pk}/upgrade/", follow=True).text
    presence.beat(Job.objects.get().queue, 1)
    assert words not in client.get("/").text


def test_a_failure_with_no_model_leads_to_its_key(client, repositories, monkeypatch):
    path = f"/groups/{tried(repositories[0], 'failed').pk}/"
    assert "Enter a key" in client.get(path).text
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    assert "Enter a key" not in client.get(path).text
