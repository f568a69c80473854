import shutil

import pytest

from runs.home import home
from runs.models import Group, Hold
from runs.pipeline import decisions, jobs, policies, publish
from tests.support import acme, parts
from tests.support.parts import releases

pytestmark = pytest.mark.gitea


def test_approving_twice_and_retrying_opens_one_pull_request_with_exactly_that_commit(world, host):
    report = acme.call(
        "finish", broke="Ask @someone. Closes #1", changed="Renamed.", risk="low", risk_reason="Small."
    )
    world.start().model(acme.writes({"app.py": acme.FIXED}), {"calls": [report]})
    hosted = host()
    group = world.click_upgrade(hosted.connect())
    shutil.rmtree(home() / "repositories")  # Another host has only the database.
    hosted.approve(hosted.approve(group))
    Group.objects.update(state="approved")  # As if the worker had died before it could say so.
    jobs.enqueue("publish", group.pk, group.repository)
    world.work()
    (pull,) = hosted.pulls()
    assert (pull["head"]["sha"], pull["title"]) == (group.run.commit, "Upgrade acme to 2.0.0")
    assert "**Verified.**" in pull["body"] and "Risk: low" in pull["body"] and "Closes #1" not in pull["body"]
    assert Group.objects.get().state == "published"


def test_a_branch_that_someone_made_after_the_trial_is_left_alone(world, host):
    world.start({"app.py": acme.UNBROKEN})
    hosted = host()
    group = world.click_upgrade(hosted.connect())
    hosted.push(f"main:refs/heads/{group.branch}")
    group = hosted.approve(group)
    assert (group.state, hosted.pulls()) == ("waiting", []) and "someone's work" in group.problem


def test_a_token_that_the_forge_refuses_stops_the_run_before_anything_is_spent(world, host):
    world.start().model()
    repository = host().connect()
    repository.forge.token = "made-up-token"
    repository.forge.save()
    group = world.click_upgrade(repository)
    assert (group.runs.get().state, world.requests) == ("stopped", []) and "token" in group.reasons[0]


def test_a_newer_release_closes_the_older_pull_request_and_the_cap_holds_others_back(world, host):
    parts.start(world, {"aa": releases("aa", "1.0.1", "2.0.0"), "bb": releases("bb", "1.1.0")})
    hosted = host()
    repository = hosted.connect()
    policies.save_policy(None, repository, "pulls.max_open = 1")
    hosted.approve(world.click_upgrade(repository, "aa", target="1.0.1"))
    assert "cap" in hosted.approve(world.click_upgrade(repository, "bb")).problem
    hosted.approve(world.click_upgrade(repository, "aa"))
    assert [pull["title"] for pull in hosted.pulls()] == ["Upgrade aa to 2.0.0"] and not Hold.objects.exists()
    publish.withdraw(Group.objects.get(state="published"), "No longer needed.")
    world.work()
    assert [pull["title"] for pull in hosted.pulls()] == ["Upgrade bb to 1.1.0"]


def test_the_cap_holds_for_a_group_whose_earlier_pull_request_was_closed(world, host):
    parts.start(world, {"aa": releases("aa", "1.0.1"), "bb": releases("bb", "1.1.0")})
    hosted = host()
    policies.save_policy(None, hosted.connect(), "pulls.max_open = 1")
    group = hosted.approve(world.click_upgrade(hosted.repository, "aa"))
    hosted.set_state(1, "closed")
    hosted.poll()
    hosted.approve(world.click_upgrade(hosted.repository, "bb"))
    decisions.reconsider(None, group)
    assert "cap" in hosted.approve(group).problem and len(hosted.pulls()) == 1


def test_the_policy_sets_labels_reviewers_and_style_and_an_unverified_one_is_a_draft(world, host):
    parts.start(world, {"aa": releases("aa", "1.0.1"), "bb": releases("bb")}, untested=["aa"])
    hosted = host()
    reviewer = hosted.writer("reviewer").login
    rules = f'pulls = {{labels = ["deps"], reviewers = ["{reviewer}"], commit_style = "conventional"}}'
    policies.save_policy(None, hosted.connect(), rules)
    group = hosted.approve(world.click_upgrade(hosted.repository, "aa"), despite_verdict=True)
    (pull,) = hosted.pulls()
    assert (pull["draft"], pull["title"]) == (True, "WIP: chore(deps): upgrade aa to 1.0.1")
    assert (pull["labels"][0]["name"], pull["requested_reviewers"][0]["login"]) == ("deps", reviewer)
    hosted.git("fetch", "origin", group.branch)
    assert hosted.git("log", "-1", "--format=%s", "FETCH_HEAD") == "chore(deps): upgrade aa to 1.0.1"
