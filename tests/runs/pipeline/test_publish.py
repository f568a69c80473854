import shutil

import pytest

from runs.home import home
from runs.models import Group, Hold
from runs.pipeline import jobs, policies
from tests.support import acme, parts
from tests.support.parts import releases
from tests.support.repos import commit, git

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


@pytest.fixture
def ci_job(world, host, monkeypatch):
    """A checkout with the forge's token in its environment, and no memory of earlier jobs."""
    parts.start(world, {"aa": releases("aa", "1.0.1", "2.0.0")})
    hosted = host()
    for name, value in {"": "gitea", "_URL": hosted.user.server.url, "_TOKEN": hosted.user.token}.items():
        monkeypatch.setenv(f"GREENBUMP_FORGE{name}", value)
    return hosted


def forget(world):
    from runs.models import Repository

    Repository.objects.all().delete()
    git(world.repo, "branch", "-D", *git(world.repo, "branch", "--list", "greenbump/*").split())


def test_a_ci_job_opens_accepted_groups_once_and_respects_a_closed_pull_request(world, ci_job):
    assert world.triage("--pr")["aa==1.0.1"]["pull_request"] == ci_job.pulls()[0]["html_url"]
    forget(world)
    world.triage("--pr")
    (pull,) = ci_job.pulls()
    ci_job.user.api("PATCH", f"/repos/{ci_job.name}/pulls/{pull['number']}", {"state": "closed"})
    forget(world)
    world.triage("--pr")
    assert (ci_job.pulls(), len(ci_job.pulls("all"))) == ([], 1)


def test_a_base_commit_that_is_not_pushed_is_refused(world, ci_job):
    commit(world.repo, {"local.txt": ""})
    result = world.upgrade("--pr", package="aa")
    assert result.code == 2 and "Push it first" in result.err
