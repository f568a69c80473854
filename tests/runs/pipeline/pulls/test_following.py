from datetime import timedelta

import pytest
from django.utils import timezone

from runs.models import Group, Hold, Job, PullRequest, Repository
from runs.pipeline import decisions, policies
from tests.support import parts
from tests.support.forges.front import Response
from tests.support.gitea import PAGE
from tests.support.parts import releases

pytestmark = pytest.mark.gitea

BRANCH = "greenbump/aa-1.0.1"


@pytest.fixture
def hosted(world, host):
    parts.start(world, {"aa": releases("aa", "1.0.1"), "bb": releases("bb", "1.1.0")})
    return host()


def publish(hosted, name="aa"):
    return hosted.approve(hosted.world.click_upgrade(hosted.repository, name))


def live():
    return sorted(Group.objects.filter(state__in=Group.LIVE).values_list("updates__name", flat=True))


def test_an_old_pull_request_behind_many_pages_of_newer_ones_is_still_ours(world, hosted):
    hosted.connect()
    group = publish(hosted)
    for number in range(PAGE + 1):
        hosted.open({"notes.txt": ""}, f"theirs-{number}", hosted.user)
    PullRequest.objects.all().delete()
    Group.objects.update(state="approved")
    hosted.poll()
    assert Group.objects.get(pk=group.pk).pull.number == 1 and hosted.pulls("all")[0]["number"] == PAGE + 2


def test_a_forks_pull_request_from_a_branch_of_the_same_name_is_not_taken_for_ours(world, hosted):
    stranger = hosted.writer("stranger", "read")
    fork = hosted.api("POST", "/forks", {}, stranger)["full_name"]
    stranger.commit(fork, {"notes.txt": "Theirs"}, BRANCH, "main")
    hosted.api(
        "POST", "/pulls", {"head": f"{stranger.login}:{BRANCH}", "base": "main", "title": "Theirs"}, stranger
    )
    hosted.connect()
    assert publish(hosted).pull.number == 2 and hosted.pull(1)["title"] == "Theirs"


def test_closing_a_group_refuses_each_version_however_it_is_regrouped_and_reopening_undoes_it(world, hosted):
    policies.save_policy(None, hosted.connect(), 'group = [{name = "both", packages = ["aa", "bb"]}]')
    Repository.objects.update(full_name=hosted.name.lower())
    world.sweep(hosted.repository)
    hosted.approve(Group.objects.get())
    hosted.set_state(1, "closed")
    assert hosted.poll().group.state == "closed"
    policies.save_policy(None, hosted.repository, "pulls.auto_open = true")
    world.sweep(hosted.repository)
    assert (live(), len(hosted.pulls("all"))) == ([], 1)
    hosted.set_state(1, "open")
    assert hosted.poll().group.state == "published" and not Hold.objects.exists()


def test_one_that_we_closed_is_never_reopened_and_its_update_needs_a_new_approval(world, hosted):
    hosted.connect()
    publish(hosted)
    for version in ("1.0.1", "1.0.0"):
        hosted.commit({"requirements.txt": f"aa=={version}\nbb==1.1.0\n"})
        world.sweep(hosted.repository)
        hosted.poll()
    group = Group.objects.get(state="waiting")
    assert hosted.pulls() == [] and not Hold.objects.exists()
    assert hosted.approve(group).pull.number == 2 and hosted.pull(1)["state"] == "closed"


def test_a_conflict_is_refreshed_but_a_base_that_merely_moved_is_not(world, hosted):
    hosted.connect()
    first = publish(hosted).run.commit
    moved = hosted.commit({"notes.txt": ""})
    assert hosted.poll().head == first and hosted.repository.commit == moved
    hosted.commit({"requirements.txt": "aa==1.0.0\nbb==1.1.0\n"})
    row = hosted.poll()
    assert hosted.read("requirements.txt", BRANCH) == "aa==1.0.1\nbb==1.1.0"
    assert (row.group.state, row.conflict, len(hosted.pulls("all"))) == ("published", False, 1)


def test_a_conflict_is_still_found_after_an_outage_in_the_search_for_it(world, hosted):
    front = hosted.front()
    hosted.connect(through=front)
    publish(hosted)
    hosted.commit({"notes.txt": "By hand."}, BRANCH)
    hosted.commit({"requirements.txt": "aa==1.0.0\nbb==1.1.0\n"})
    forward, refusals = front.handle, [Response(503)]

    def fail_once(request):
        fetching = b"command=ls-refs" in request.body and BRANCH.encode() in request.body
        return refusals.pop() if fetching and refusals else forward(request)

    front.handle = fail_once
    hosted.poll()
    assert not refusals and "503" in hosted.repository.poll_error
    assert hosted.poll().conflict


def test_one_whose_upgrade_the_base_has_overtaken_is_closed_although_it_conflicts(world, hosted):
    hosted.connect()
    publish(hosted)
    hosted.commit({"requirements.txt": "aa==1.0.1  # By hand.\nbb==1.1.0\n"})
    assert hosted.poll().conflict
    world.sweep(hosted.repository)
    assert hosted.pulls() == [] and not Hold.objects.exists()


@pytest.mark.parametrize("closed", [False, True])
def test_superseding_survives_an_outage_and_is_never_taken_for_a_refusal(world, host, closed):
    parts.start(world, {"aa": releases("aa", "1.0.1", "1.0.2")})
    hosted = host()
    front = hosted.front()
    hosted.approve(world.click_upgrade(hosted.connect(through=front), "aa", target="1.0.1"))
    front.fail("PATCH .*/pulls/1", 503, times=1, done=closed)
    hosted.approve(world.click_upgrade(hosted.repository, "aa"))
    assert hosted.poll().group.state == "superseded" and 503 in front.statuses
    assert [pull["number"] for pull in hosted.pulls()] == [2] and not Hold.objects.exists()


def test_a_persons_commit_is_kept_even_under_one_that_looks_like_ours(world, hosted):
    hosted.connect()
    publish(hosted)
    hosted.commit({"notes.txt": "By hand."}, BRANCH)
    hosted.git("commit", "--allow-empty", "-m", "Format", "--author", "Greenbump <greenbump@noreply.invalid>")
    hosted.push(f"HEAD:refs/heads/{BRANCH}")
    theirs = hosted.head(BRANCH)
    hosted.commit({"requirements.txt": "aa==1.0.0\nbb==1.1.0\n"})
    row = hosted.poll()
    assert row.conflict and "leaves the branch alone" in row.status and hosted.head(BRANCH) == theirs


def test_a_force_push_between_our_look_and_our_push_wins(world, hosted):
    front = hosted.front()
    hosted.connect(through=front)
    publish(hosted)
    hosted.commit({"requirements.txt": "aa==1.0.0\nbb==1.1.0\n"})
    forward, theirs = front.handle, []

    def race(request):
        refreshed = Group.objects.filter(run__kind="refresh")
        if request.query.get("service") == "git-receive-pack" and not theirs and refreshed.exists():
            theirs.append(hosted.commit({"notes.txt": "By hand."}, BRANCH, "main"))
        return forward(request)

    front.handle = race
    assert "Someone else has pushed" in hosted.poll().group.problem and [hosted.head(BRANCH)] == theirs


def test_a_registry_outage_closes_nothing(world, hosted):
    hosted.connect()
    publish(hosted)
    with hosted.front() as down:
        down.fail("", 503)
        world.monkeypatch.setenv("UV_DEFAULT_INDEX", f"{down.url}/simple/")
        world.sweep(hosted.repository)
    assert Repository.objects.get().unknown_count >= 2
    assert hosted.poll().group.state == "published" and len(hosted.pulls()) == 1


def test_a_secondary_rate_limit_defers_the_work_and_closes_nothing(world, hosted):
    front = hosted.front()
    hosted.connect(through=front)
    publish(hosted)
    front.fail(
        "/pulls", 403, {"message": "You have exceeded a secondary rate limit."}, {"Retry-After": "600"}
    )
    row = hosted.poll()
    assert (row.state, row.group.state) == (
        "open",
        "published",
    ) and "limiting" in hosted.repository.poll_error
    assert Job.objects.get(kind="poll").not_before > timezone.now() + timedelta(minutes=9)


def test_one_quick_check_is_not_green_while_the_usual_ones_are_not_listed(world, hosted):
    hosted.report("main", licence="success", test="success")
    hosted.connect()
    publish(hosted)
    hosted.report(BRANCH, licence="success")
    assert hosted.poll().status == "Waiting for test."
    hosted.report(BRANCH, test="success")
    assert hosted.poll().checks == "green"
    other = publish(hosted, "bb")
    hosted.report(other.branch, licence="success")
    hosted.poll(after=timedelta(hours=1))
    assert PullRequest.objects.get(group=other).checks == "pending"


@pytest.mark.parametrize("message", ["Revert\n\nThis reverts commit {}.", "Go back"])
def test_a_merge_lets_the_next_one_open_and_a_revert_is_recorded_and_not_proposed_again(
    world, hosted, message
):
    policies.save_policy(None, hosted.connect(), "pulls.max_open = 1")
    publish(hosted)
    assert publish(hosted, "bb").state == "approved"
    hosted.merge(1)
    row = hosted.poll()
    assert (row.state, row.group.state, row.merge_commit) == ("merged", "merged", hosted.head("main"))
    assert [pull["title"] for pull in hosted.pulls()] == [
        "Upgrade bb to 1.1.0"
    ] and not hosted.poll().reverted_at
    hosted.commit({"requirements.txt": "aa==1.0.0\nbb==1.0.0\n"}, message=message.format(row.merge_commit))
    assert bool(hosted.poll().reverted_at) == ("reverts" in message) and hosted.poll().reverted_at
    world.sweep(hosted.repository)
    assert live() == ["bb"]


def test_the_summary_is_one_comment_that_follows_the_decisions(world, hosted):
    issue = hosted.api("POST", "/issues", {"title": "Upgrades"})["number"]
    policies.save_policy(None, hosted.connect(), f"pulls.summary_issue = {issue}")
    world.sweep(hosted.repository)
    hosted.poll()
    assert "Accepted (2)" in hosted.comments(issue)[0]
    decisions.snooze(None, Group.objects.first(), "Ask @someone")
    hosted.poll()
    (comment,) = hosted.comments(issue)
    assert "Accepted (1)" in comment and "Deferred (1)" in comment and "@someone" not in comment
