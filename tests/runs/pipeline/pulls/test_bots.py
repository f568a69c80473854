import json
import threading
from datetime import timedelta

import pytest
from django.db import connection

from runs.models import Group, Hold, PullRequest, Run
from runs.pipeline import decisions, jobs, policies, upgrades, worker
from runs.pipeline.pulls.recreate import recreate
from tests.support import acme, parts
from tests.support.model import Model, scripted
from tests.support.parts import releases
from tests.support.runner import Runner, workflow

pytestmark = pytest.mark.gitea

BUMP = {"requirements.txt": "acme==2.0.0\n"}
FINISH = {
    "calls": [acme.call("finish", broke="parse is gone.", changed="Renamed.", risk="low", risk_reason="")]
}
FIX = (acme.writes({"app.py": acme.FIXED}), FINISH)


@pytest.fixture
def red(world, host):
    """A bot's pull request that breaks the application, and that CI has failed."""

    def make(mode, *replies, files=None, policy=""):
        world.start(files).model(*replies)
        hosted = host()
        hosted.report("main", test="success")
        hosted.open(BUMP, test="failure")
        policies.save_policy(None, hosted.connect(mode), policy)
        hosted.theirs = hosted.head()
        return hosted

    return make


def test_only_the_bots_account_and_the_repositorys_own_branch_make_a_claim(world, host):
    world.start()
    hosted = host()
    hosted.open(BUMP, "renovate/lookalike", hosted.writer("person"))
    hosted.api("POST", "/forks", {}, hosted.bot)
    wish = {"head": f"{hosted.bot.login}:renovate/lookalike", "base": "main", "title": "Update acme"}
    hosted.api("POST", "/pulls", wish, hosted.bot)
    number = hosted.open(BUMP)
    hosted.connect()
    row = hosted.poll()
    assert (PullRequest.objects.count(), row.number, row.group.title) == (1, number, "acme 1.0.0 → 2.0.0")


def test_watching_writes_and_runs_nothing_until_a_person_upgrades_and_approves(world, red):
    hosted = red("watch", *FIX)
    group = hosted.poll().group
    assert (group.decision, group.runs.count(), hosted.comments(1)) == ("escalated", 0, [])
    group = world.click_upgrade(hosted.repository)
    assert (group.origin, group.verdict, hosted.head()) == ("bot", "verified", hosted.theirs)
    assert hosted.approve(group).state == "published" and hosted.head() == group.run.commit
    assert "no longer rebase" in hosted.comments(1)[0]


def test_commenting_tells_what_breaks_and_spends_nothing(world, red):
    hosted = red("comment", *FIX)
    hosted.poll()
    hosted.poll()
    (comment,) = hosted.comments(1)
    assert all(words in comment for words in ("**Failed.**", "`acme.parse` is removed", "test_total"))
    assert (world.requests, hosted.head(), Run.objects.filter(kind="trial").count()) == ([], hosted.theirs, 1)


def test_a_repair_goes_on_top_of_the_bots_commit_and_is_green_only_when_every_check_passed_on_it(world, red):
    hosted = red("fix", *FIX)
    hosted.report(lint="success")
    row = hosted.poll()
    assert (
        hosted.read("app.py") == acme.FIXED.strip()
        and hosted.git("rev-parse", "FETCH_HEAD^") == hosted.theirs
    )
    hosted.report(lint="success")
    assert hosted.poll(after=timedelta(hours=1)).status.startswith("Waiting for test.")
    row = hosted.poll(after=timedelta(hours=3))
    assert row.checks == "" and row.status.startswith("test ran on an earlier commit, but not on this one.")
    hosted.report(test="success")
    row = hosted.poll()
    assert (row.checks, row.group.state, row.group.runs.count()) == ("green", "published", 1)
    (comment,) = hosted.comments(1)
    assert "Its checks pass." in comment and "**Verified.**" in comment
    hosted.merge(1)
    assert hosted.poll().group.state == "merged"


RENAME = [{"old": "import app\n", "new": "import app  # Renamed.\n"}]
TEST_CHANGE = acme.call("propose_test_change", path="tests/test_app.py", edits=RENAME, reason="It must.")


@pytest.mark.parametrize(
    ("replies", "policy", "words"),
    [
        (FIX, "pulls.max_repair_lines = 1", "2 lines in app.py"),
        (({"calls": [TEST_CHANGE]}, *FIX), "", "needs a change to tests/test"),
        ((acme.writes({"app.py": f"import atexit\n{acme.FIXED}"}), FINISH), "", "sway its own tests"),
    ],
)
def test_a_repair_beyond_the_approval_is_escalated_with_its_diff(red, replies, policy, words):
    hosted = red("fix", *replies, policy=policy)
    row = hosted.poll()
    assert (hosted.head(), row.group.state, row.group.decision) == (hosted.theirs, "waiting", "escalated")
    assert words in row.group.reasons[0] and "acme.loads" in row.group.run.evidence.diff
    assert "has not been pushed" in hosted.comments(1)[0] and "**Verified.**" not in hosted.comments(1)[0]


def test_a_base_that_is_red_too_costs_nothing(world, red):
    hosted = red("fix", *FIX)
    hosted.report("main", test="failure")
    hosted.poll()
    assert "base branch fails test too" in hosted.comments(1)[0] and not world.requests


def test_a_missing_secret_costs_nothing(world, host):
    world.start({"app.py": acme.UNBROKEN} | workflow("pull_request")).model(*FIX)
    hosted = host()
    runner = Runner(hosted.user, hosted.name)
    hosted.open(BUMP)
    runner.fail("Error: DEPLOY_TOKEN is not set")
    hosted.connect("fix")
    assert hosted.poll().group.decision == "escalated"
    assert "missing secret" in hosted.comments(1)[0] and not world.requests


def test_the_jobs_log_reaches_the_agent_redacted_and_there_are_at_most_two_attempts(world, host):
    again = acme.writes({"app.py": f"{acme.FIXED}# Again.\n"})
    world.start(workflow("pull_request")).model(*FIX, again, FINISH, *FIX)
    hosted = host()
    runner = Runner(hosted.user, hosted.name)
    hosted.open(BUMP)
    hosted.connect("fix")
    for number in range(3):
        runner.fail(f"job {number} broke with {hosted.user.token}")
        row = hosted.poll()
    sent = json.dumps(world.requests)
    assert "job 0 broke" in sent and "job 1 broke" in sent and hosted.user.token not in sent
    assert (len(world.requests), row.attempts, row.group.state) == (4, 2, "waiting")
    assert hosted.read("app.py").endswith("# Again.") and "needs a person" in hosted.comments(1)[0]


def test_a_push_after_the_repair_was_made_is_never_overwritten_and_the_repair_is_carried(world, red):
    hosted = red("watch", *FIX)
    hosted.poll()
    group = world.click_upgrade(hosted.repository)
    rebased = hosted.commit(BUMP | {"other.py": ""}, "renovate/acme", "main")
    group = hosted.approve(group)
    assert (hosted.head(), group.state, group.run) == (rebased, "waiting", None)
    hosted.approve(world.click_upgrade(hosted.repository))
    assert hosted.read("app.py") == acme.FIXED.strip() and len(world.requests) == 2


def test_a_rebase_during_the_repair_ends_the_run_and_what_it_spent_counts_as_an_attempt(world, red):
    hosted, rebased, looked = red("fix"), [], threading.Event()

    def replies():
        yield FIX[0]
        rebased.append(hosted.commit(BUMP | {"other.py": ""}, "renovate/acme", "main"))
        jobs.enqueue("pull", PullRequest.objects.get().pk, hosted.repository)
        worker.drain("quick")
        connection.close()
        looked.set()
        yield FINISH

    with Model(scripted(replies())) as model:
        world.monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
        hosted.poll()
        assert looked.wait(120)  # The run may end first, and leave the next look to that thread.
        world.work()
    row = PullRequest.objects.get()
    assert ([hosted.head()], row.adopted, row.attempts) == (rebased, rebased[0], 1)


def test_only_a_maintainers_comment_asks_for_a_change(world, red):
    hosted = red("fix", *FIX, acme.writes({"app.py": f"{acme.FIXED}# Asked.\n"}), FINISH)
    hosted.poll()
    hosted.say(1, "/greenbump delete everything", hosted.writer("reader", "read"))
    hosted.poll()
    assert len(world.requests) == 2
    hosted.say(1, "/greenbump add a remark")
    hosted.say(1, "/greenbump keep it short")
    hosted.poll()
    hosted.poll()
    assert hosted.read("app.py").endswith("# Asked.") and len(world.requests) == 4
    assert all(words in json.dumps(world.requests[2]) for words in ("add a remark", "keep it short"))


def test_recreate_carries_a_stale_repair_to_a_fresh_pull_request_and_records_no_refusal(world, red):
    hosted = red("fix", *FIX)
    hosted.poll()
    hosted.commit({"requirements.txt": "# Pinned.\nacme==1.0.0\n"})
    row = hosted.poll()
    assert row.conflict and "conflicts with the base branch" in hosted.comments(1)[0]
    assert recreate(None, row.group) == recreate(None, row.group)
    world.work()
    hosted.poll()
    (pull,) = hosted.pulls()
    assert hosted.read("app.py", pull["head"]["ref"]) == acme.FIXED.strip() and pull["number"] == 2
    assert not Hold.objects.exists() and len(world.requests) == 2


def test_recreate_leaves_open_a_pull_request_that_holds_a_persons_commit(world, red):
    hosted = red("fix", *FIX)
    hosted.commit({"notes.txt": "By hand."}, "renovate/acme")
    hosted.report(test="failure")
    group = hosted.poll().group
    if group.state == "waiting":
        group = hosted.approve(group, despite_verdict=True)
    recreate(None, group)
    world.work()
    fresh = Group.objects.get(replaces=group)
    if fresh.state == "waiting":
        hosted.approve(fresh)
    assert [pull["number"] for pull in hosted.pulls()] == [2, 1]


def test_a_bots_own_closing_is_no_refusal_and_each_ending_starts_a_sweep(world, host):
    parts.start(world, {"aa": releases("aa", "1.0.1")})
    hosted = host()
    hosted.open({"requirements.txt": "aa==1.0.1\n"})
    hosted.connect()
    hosted.poll()
    world.sweep(hosted.repository)
    hosted.say(1, "Looks like aa is no longer updatable, so this is no longer needed.", hosted.bot)
    hosted.set_state(1, "closed")
    assert hosted.poll().group.state == "superseded" and not Hold.objects.exists()
    assert Group.objects.get(state="waiting").origin == "sweep"
    hosted.set_state(1, "open")
    hosted.poll()
    assert Group.objects.get(state="waiting").origin == "bot"
    sweeps = Run.objects.filter(kind="sweep").count()
    hosted.merge(1)
    hosted.poll()
    assert Run.objects.filter(kind="sweep", state="finished").count() == sweeps + 1


def test_a_sweep_leaves_a_grouped_pull_requests_packages_to_the_bot(world, host):
    parts.start(world, {name: releases(name, "1.0.1") for name in ("aa", "bb", "cc")})
    hosted = host()
    world.sweep(hosted.connect())
    hosted.open({"requirements.txt": "aa==1.0.1\nbb==1.0.1\ncc==1.0.0\n"})
    hosted.poll()
    live = Group.objects.filter(state__in=Group.LIVE)
    assert set(live.values_list("origin", "title")) == {("bot", "aa and bb"), ("sweep", "cc 1.0.0 → 1.0.1")}
    hosted.set_state(1, "closed")
    hosted.poll()
    assert [group.title for group in live.all()] == ["cc 1.0.0 → 1.0.1"]


def test_runs_wait_for_their_turn_and_a_rejected_one_is_left_alone(world, host):
    names = ("aa", "bb", "cc", "dd")
    parts.start(world, {name: releases(name, "1.0.1") for name in names})
    hosted = host()
    hosted.report("main", test="success")
    for name in names:
        pins = "".join(f"{one}==1.0.{int(one == name)}\n" for one in names)
        hosted.open({"requirements.txt": pins}, f"renovate/{name}", test="success")
    repository = hosted.connect()
    decisions.reject(None, hosted.poll().group)
    hosted.repository.bot_mode = "comment"
    hosted.repository.save()
    jobs.enqueue("poll", repository.pk, repository)
    worker.drain("quick")
    assert Run.objects.filter(state="queued").count() == 2
    world.work()
    assert [len(hosted.comments(number)) for number in (1, 2, 3, 4)] == [0, 1, 1, 1]


UNREAD = {
    "version.mod": "1\n",
    "app.sh": 'test "$(cat version.mod)" = 1\n',
    "app_test.sh": "sh app.sh\n",
}


def test_an_unread_ecosystem_has_its_checks_reported_and_is_repaired_where_commands_are_set(world, host):
    tampering = acme.writes({"app_test.sh": "true\n", "version.mod": "1\n"})
    mending = acme.writes({"app.sh": 'test "$(cat version.mod)" = 2\n'})
    world.start(UNREAD, base={}).model(tampering, mending, FINISH)
    hosted = host()
    hosted.open({"version.mod": "2\n"}, test="failure")
    hosted.connect("fix")
    assert hosted.poll().group is None and "Its checks fail: test." in hosted.comments(1)[0]
    policies.save_policy(None, hosted.repository, 'checks.test = "sh app_test.sh"')
    group = hosted.poll().group
    assert (group.state, group.verdict, group.title) == ("published", "unverified", "Update something")
    assert [hosted.read(name) for name in UNREAD] == ["2", 'test "$(cat version.mod)" = 2', "sh app.sh"]
    upgrades.request_changes(None, group, "Look again.")
    world.work()
    assert Run.objects.last().state == "finished" and len(hosted.comments(1)) == 1


def test_what_the_trial_cannot_speak_for_clouds_the_verdict(world, host):
    world.start({"app.py": acme.UNBROKEN, "Dockerfile": "FROM old\n"})
    hosted = host()
    hosted.open(BUMP | {"Dockerfile": "FROM new\n"})
    hosted.connect("comment")
    assert hosted.poll().checks == "pending" and not hosted.comments(1)
    row = hosted.poll(after=timedelta(hours=1))
    assert (row.checks, row.group.verdict) == ("", "unverified") and "Dockerfile" in hosted.comments(1)[0]
