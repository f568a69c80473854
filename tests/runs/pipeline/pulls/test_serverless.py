import pytest

from runs.models import Group, Hold, Repository, Run
from tests.support import parts
from tests.support.parts import releases
from tests.support.repos import commit, git

pytestmark = pytest.mark.gitea


@pytest.fixture
def ci_job(world, host, monkeypatch):
    """A checkout with the forge's token in its environment."""

    def make(policy="", **pypi):
        parts.start(world, pypi or {"aa": releases("aa", "1.0.1", "2.0.0")}, {"greenbump.toml": policy})
        hosted = host()
        for name, value in {"": "gitea", "_URL": hosted.gitea.url, "_TOKEN": hosted.user.token}.items():
            monkeypatch.setenv(f"GREENBUMP_FORGE{name}", value)
        return hosted

    return make


def forget(world):
    """The next job starts on a new machine."""
    Repository.objects.all().delete()
    for branch in git(world.repo, "branch", "--list", "greenbump/*").split():
        git(world.repo, "branch", "-D", branch)


def test_a_ci_job_opens_accepted_groups_once_and_respects_a_closed_pull_request(world, ci_job):
    hosted = ci_job(aa=releases("aa", "1.0.1"))
    url = world.triage("--pr")["aa==1.0.1"]["pull_request"]
    forget(world)
    assert world.triage("--pr")["aa==1.0.1"]["pull_request"] == url == hosted.pull(1)["html_url"]
    assert not Run.objects.filter(kind="trial").exists()
    hosted.set_state(1, "closed")
    forget(world)
    world.triage("--pr")
    assert (hosted.pulls(), len(hosted.pulls("all"))) == ([], 1)


def test_a_ci_job_supersedes_an_earlier_jobs_pull_request_and_counts_it_against_the_cap(world, ci_job):
    hosted = ci_job("pulls.max_open = 1", aa=releases("aa", "1.0.1", "1.0.2"), bb=releases("bb", "1.1.0"))
    world.upgrade("--pr", "--to", "1.0.1", package="aa")
    forget(world)
    assert "cap" in world.triage("--pr")["bb==1.1.0"]["reasons"][-1]
    assert [pull["title"] for pull in hosted.pulls()] == ["Upgrade aa to 1.0.2"]


def test_a_pull_request_stays_published_when_the_one_before_it_cannot_be_closed(world, ci_job, monkeypatch):
    hosted = ci_job()
    front = hosted.front()
    monkeypatch.setenv("GREENBUMP_FORGE_URL", front.url)
    git(world.repo, "remote", "set-url", "origin", f"{front.url}/{hosted.name}.git")
    world.upgrade("--to", "1.0.1", "--pr", package="aa")
    front.fail("PATCH .*/pulls/1", 503)
    assert "503" in world.upgrade("--pr", package="aa").reasons[-1]
    assert Group.objects.get(pull__number=2).state == "published"


def test_a_ci_job_leaves_a_bots_packages_to_it_but_a_person_may_still_upgrade_them(world, ci_job):
    hosted = ci_job(aa=releases("aa", "1.0.1"))
    hosted.open({"requirements.txt": "aa==1.0.1\n"})
    git(world.repo, "checkout", "main")
    assert world.triage("--pr")["aa==1.0.1"]["pull_request"] == hosted.pull(1)["html_url"]
    assert (len(hosted.pulls()), hosted.comments(1)) == (1, [])
    assert world.upgrade(package="aa").branch == "greenbump/aa-1.0.1"


def test_a_kept_database_learns_of_a_closing(world, ci_job):
    hosted = ci_job(aa=releases("aa", "1.0.1"))
    world.triage("--pr")
    hosted.set_state(1, "closed")
    assert world.triage("--pr") == {} and Hold.objects.get().version == "1.0.1"


def test_the_summary_is_posted_only_with_pr_and_every_job_edits_the_same_comment(world, ci_job):
    hosted = ci_job("pulls.summary_issue = 1")
    hosted.api("POST", "/issues", {"title": "Upgrades"})
    world.triage()
    assert hosted.comments(1) == []
    world.triage("--pr")
    forget(world)
    world.triage("--pr")
    (comment,) = hosted.comments(1)
    assert all(words in comment for words in ("Accepted (1)", "#2", "Escalated (1)"))


def test_a_summary_issue_that_does_not_exist_fails_the_job(world, ci_job):
    ci_job("pulls.summary_issue = 9", aa=releases("aa"))
    result = world.cli("triage", world.repo, "--pr", "--json")
    assert result.code == 1 and "`pulls.summary_issue` is 9" in result.warnings[0]


def test_a_base_commit_that_is_not_pushed_is_refused(world, ci_job):
    ci_job()
    commit(world.repo, {"local.txt": ""})
    result = world.upgrade("--pr", package="aa")
    assert result.code == 2 and "Push it first" in result.err
