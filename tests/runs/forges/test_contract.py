"""What every forge must do: a real Gitea, and stand-ins for GitHub and GitLab."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from runs.forges import api
from runs.forges.connect import connect
from runs.forges.values import Credentials, Proposal, RateLimited, Refused, Unavailable
from tests.support.forges.front import Front
from tests.support.forges.gitea import GiteaStage
from tests.support.forges.github import GitHubStage
from tests.support.forges.gitlab import GitLabStage
from tests.support.gitea import eventually

BUMP = Proposal("greenbump/acme-2.0+x#1", "main", "Upgrade acme", "It works.")
CREATE = "POST .*/(pulls|merge_requests)$"


@pytest.fixture(scope="module")
def people(gitea):
    reader = gitea.user("reader", ["read:repository", "read:user"])
    return gitea.user("bot"), gitea.user("owner"), gitea.user("stranger"), reader


@pytest.fixture(params=[pytest.param("gitea", marks=pytest.mark.gitea), "github", "gitlab"])
def stage(request, monkeypatch):
    monkeypatch.setattr(api, "READ_RETRIES", (0, 0))
    if request.param == "gitea":
        stage = GiteaStage(request.getfixturevalue("gitea"), request.getfixturevalue("people"))
    else:
        stage = GitHubStage() if request.param == "github" else GitLabStage()
    with stage.front:
        yield stage


def joined(stage, token):
    return closing(connect(stage.kind, stage.url, Credentials(token)))


@pytest.fixture
def forge(stage):
    with joined(stage, stage.token) as forge:
        yield forge


@pytest.fixture
def commit(stage):
    return stage.branch(BUMP.head)


@pytest.fixture
def pull(stage, forge, commit):
    return forge.open_pull(stage.repo, BUMP)


def find(forge, repo):
    return forge.find_pull(repo, BUMP.head, BUMP.base)


def test_it_knows_who_we_are_and_lists_repositories(stage, forge):
    assert forge.whoami() == stage.me
    assert stage.repo in [repo.name for repo in forge.repos()]
    assert [repo.name for repo in forge.repos(stage.organisation)] == [f"{stage.organisation}/App"]


def test_pushing_needs_a_good_token_that_may_write_to_a_live_repository(stage, forge):
    found = forge.check_push(stage.repo.lower())
    assert found.name == stage.repo
    with joined(stage, stage.reader_token) as reader, pytest.raises(Refused, match="may not push"):
        reader.check_push(stage.repo)
    with joined(stage, "wrong-token") as nobody, pytest.raises(Refused, match="valid token"):
        nobody.check_push(stage.repo)
    with pytest.raises(Refused, match="Check the name"):
        forge.check_push(f"{stage.repo}-missing")
    stage.archive()
    with pytest.raises(Refused, match="archived"):
        forge.check_push(stage.repo)


def test_a_draft_opens_with_labels_and_reviewers_and_stays_a_draft(stage, forge, commit):
    wish = replace(
        BUMP, labels=("dependencies", "python"), reviewers=("nobody-here", stage.owner), draft=True
    )
    opened = forge.open_pull(stage.repo, wish)
    assert (opened.title, opened.body, opened.author, opened.head_commit) == (
        BUMP.title,
        BUMP.body,
        stage.me,
        commit,
    )
    assert [warning.split(" was")[0] for warning in opened.warnings] == ["Review by nobody-here"]
    forge.update_pull(stage.repo, opened.number, "Upgrade\nmore", "A long line.\n" * 10_000)
    now = forge.pull(stage.repo, opened.number)
    assert (now.title, now.draft, now.labels, now.state) == ("Upgrade more", True, wish.labels, "open")
    assert len(now.body) <= 65_536 and now.merge_commit is None
    assert stage.reviewers(opened.number) == [stage.owner]


def test_a_double_click_opens_one(stage, forge, commit):
    with ThreadPoolExecutor() as pool:
        numbers = {pull.number for pull in pool.map(forge.open_pull, [stage.repo] * 3, [BUMP] * 3)}
    assert len(numbers) == len(forge.open_pulls(stage.repo)) == len(stage.front.writes()) == 1


def test_a_lost_answer_is_looked_up_and_the_write_not_repeated(stage, forge, commit):
    stage.front.fail(CREATE, 502, done=True)
    assert forge.open_pull(stage.repo, BUMP).state == "open" and len(stage.front.writes()) == 1


def test_a_write_that_failed_says_so(stage, forge, commit):
    stage.front.fail(CREATE, 502)
    with pytest.raises(Unavailable):
        forge.open_pull(stage.repo, BUMP)
    assert len(stage.front.writes()) == 1


def test_ours_is_found_in_a_busy_repository(stage, forge, pull):
    forge.close_pull(stage.repo, pull.number)
    again = forge.open_pull(stage.repo, BUMP)
    stage.crowd()
    assert (
        find(forge, stage.repo).number
        == forge.open_pull(stage.repo, BUMP).number
        == again.number
        != pull.number
    )
    assert len(forge.open_pulls(stage.repo)) == stage.crowd_size + 1


def test_the_same_branch_name_from_a_fork_or_to_another_base_is_not_ours(stage, forge, commit):
    theirs = stage.fork_pull(BUMP.head)
    stage.branch("release/1")
    other = forge.open_pull(stage.repo, replace(BUMP, base="release/1"))
    assert find(forge, stage.repo) is None and not forge.pull(stage.repo, theirs).own_branch
    assert forge.open_pull(stage.repo, BUMP).number not in (theirs, other.number)
    assert forge.find_pull(stage.repo, BUMP.head, "release/1").number == other.number


def test_a_closed_one_is_found_whatever_the_capitals_and_looking_changes_nothing(stage, forge, pull):
    forge.close_pull(stage.repo, pull.number)
    writes = stage.front.writes()
    for name in (stage.repo, stage.repo.lower(), stage.repo.upper()):
        found = find(forge, name)
        assert (found.number, found.state, found.merge_commit) == (
            pull.number,
            "closed",
            None,
        ) and found.closed
    assert stage.front.writes() == writes and forge.open_pulls(stage.repo) == []


def test_a_merge_is_reported_and_closing_afterwards_is_harmless(stage, forge, pull):
    merge = stage.merge(pull.number)
    forge.close_pull(stage.repo, pull.number)
    found = find(forge, stage.repo)
    assert (found.state, found.merge_commit) == ("merged", merge)
    assert found.closed >= found.opened


def test_a_rate_limit_is_never_absence_and_nothing_is_sent_until_it_ends(stage, forge, pull):
    stage.front.fail("GET", 403, {"message": "Slow down"}, {"Retry-After": "120"}, times=1)
    before = len(stage.front.requests)
    for look in (lambda: find(forge, stage.repo), lambda: forge.checks(stage.repo, pull.head_commit)):
        with pytest.raises(RateLimited) as caught:
            look()
        assert 60 < (caught.value.until - datetime.now(UTC)).total_seconds() <= 120
    assert len(stage.front.requests) == before + 1


def test_an_outage_or_a_hidden_repository_is_never_absence(stage, forge):
    with pytest.raises(Refused):
        find(forge, f"{stage.repo}-hidden")
    stage.front.fail("GET", 503)
    with pytest.raises(Unavailable):
        find(forge, stage.repo)


def test_our_comment_is_edited_in_place_and_an_imitation_left_alone(stage, forge, pull):
    stage.say(pull.number, stage.stranger, "<!-- greenbump -->\n\nMine")
    first = forge.put_comment(stage.repo, pull.number, "Running")
    stage.say(pull.number, stage.owner, "Thanks")
    assert forge.put_comment(stage.repo, pull.number, "Verified").id == first.id
    writes = stage.front.writes()
    forge.put_comment(stage.repo, pull.number, "Verified")
    assert stage.front.writes() == writes
    seen = [(c.author, c.body.split()[-1], c.maintainer) for c in forge.comments(stage.repo, pull.number)]
    assert seen == [
        (stage.stranger, "Mine", False),
        (stage.me, "Verified", True),
        (stage.owner, "Thanks", True),
    ]


def test_green_needs_every_expected_check_on_that_exact_commit(stage, forge, commit):
    def state(*expected):
        return forge.checks(stage.repo, commit, "main").state(expected)

    stage.status(stage.branch("other"), "tests", "passed")
    assert state() == "pending"
    stage.status(commit, "lint", "passed")
    assert (state(), state("tests")) == ("passed", "pending")
    stage.require("tests")
    assert state() == "pending"
    for reported in ("pending", "failed", "passed"):
        stage.status(commit, "tests", reported)
        assert state() == reported


def test_a_failure_on_a_later_page_of_checks_is_seen(stage, forge, commit):
    count = min(stage.crowd_size, 101)
    for number in range(count):
        stage.status(commit, f"check {number}", "failed" if number == count - 1 else "passed")
    checks = forge.checks(stage.repo, commit)
    assert (len(checks.results), checks.state()) == (count, "failed")


def test_a_failing_job_gives_its_log_and_storage_never_sees_the_token(stage):
    with Front() as storage, joined(stage, stage.log_token) as forge:
        commit = stage.failing_job("red", "collected 1 item\nE   ImportError: parse\n", storage)
        [check] = forge.checks(stage.repo, commit).results
        assert check.state == "failed" and "ImportError: parse" in forge.job_log(stage.repo, check)
    assert stage.log_token not in repr(storage.requests)


def test_a_webhook_is_installed_once_and_its_deliveries_verified(stage, forge, pull):
    with Front() as receiver:
        forge.install_webhook(stage.repo, receiver.url, "old-secret")
        forge.install_webhook(stage.repo, receiver.url, "new-secret")
        stage.say(pull.number, stage.owner, "Please retry")
        [sent] = eventually(lambda: [r for r in receiver.requests if b"Please retry" in r.body])
    event = forge.parse_webhook(sent.headers, sent.body, "new-secret")
    assert (event.kind, event.repo, event.number) == ("comment", stage.repo, pull.number)
    assert event.delivery in sent.headers.values()
    for headers, secret in ((sent.headers, "old-secret"), ({}, "new-secret"), ({}, "")):
        with pytest.raises(Refused, match="signature"):
            forge.parse_webhook(headers, sent.body, secret)


@pytest.mark.gitea
@pytest.mark.parametrize("stage", ["gitea"], indirect=True)
def test_gitea_tells_maintainers_apart_without_the_admin_role(stage, forge, pull):
    stage.boss.api("PUT", f"{stage.at}/collaborators/{stage.me}", {"permission": "write"})
    for author in (stage.owner, stage.stranger):
        stage.say(pull.number, author, "Hello")
    assert [comment.maintainer for comment in forge.comments(stage.repo, pull.number)] == [True, False]


@pytest.mark.gitea
@pytest.mark.parametrize("stage", ["gitea"], indirect=True)
def test_gitea_announces_pushes_pull_requests_and_checks(stage, forge):
    def heard():
        events = [forge.parse_webhook(sent.headers, sent.body, "secret") for sent in receiver.requests]
        return {(event.kind, event.branch) for event in events if event.commit == commit}

    with Front() as receiver:
        forge.install_webhook(stage.repo, receiver.url, "secret")
        commit = stage.branch(BUMP.head)
        forge.open_pull(stage.repo, BUMP)
        stage.status(commit, "tests", "passed")
        assert eventually(lambda: heard() == {("push", BUMP.head), ("pull", BUMP.head), ("check", "")})
