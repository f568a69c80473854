import json

import pytest
from django.utils import timezone

from runs.models import Evaluation, Installation, Job, Lesson, Run, Spend, User
from runs.pipeline import jobs, repositories
from tests.support import acme
from tests.support.acme import FIXED, call, writes
from tests.support.repos import commit, git

HIDDEN = "import app\n\n\ndef test_negative_numbers():\n    assert app.total('1,-3') == -2\n"
NARROW = acme.APP.format("sum(map(abs, acme.loads(text)))")  # Passes the visible tests only.
DONE = {"text": "Done."}
# Fails wherever a check can read the real commit, or an earlier replay's repair, from git.
SNOOP = """import subprocess


def test_git_holds_no_answer():
    held = subprocess.run("git cat-file --batch-all-objects --batch", shell=True, capture_output=True).stdout
    assert b"import acme" in held
    assert b"replay-" + b"one" not in held or b"replay-" + b"one" in open("app.py", "rb").read()
    assert b"negative_" + b"numbers" not in held, "leaked"
"""


@pytest.fixture
def past(world):
    world.start({"greenbump.toml": "[budget]\nattempts = 1\n"})
    commit(world.repo, {"requirements.txt": "acme==2.0.0\n", "app.py": FIXED, "tests/test_more.py": HIDDEN})
    return world


def evaluate(world, *options):
    return world.cli("eval", world.repo, "--json", *options)


def test_a_repair_that_passes_only_the_visible_tests_fails_its_case(past, client):
    past.model(writes({"app.py": FIXED}), DONE, writes({"app.py": NARROW}), DONE)
    result = evaluate(past, "-k", "2")
    [case] = result.cases
    assert [(one["verdict"], one["passed"], one["turns"]) for one in case["replays"]] == [
        ("verified", True, 2),
        ("verified", False, 2),
    ]
    assert (case["hidden_tests"], case["replays"][1]["missed"]) == (
        1,
        ["tests/test_more.py::test_negative_numbers"],
    )
    assert [(one["kind"], one["pass_k"], one["pass_1"]) for one in result.scores] == [
        ("major", 0, 0.5),
        ("all", 0, 0.5),
    ]
    assert result.code == 0 and "at most $10.00" in result.err
    assert result.dollars == pytest.approx(sum(Spend.objects.values_list("dollars", flat=True))) != 0
    assert git(past.repo, "branch") == "* main" and not Job.objects.exists()

    client.force_login(User.objects.create(username="viewer"))
    assert '<b>0%</b><div class="muted">pass^2</div>' in client.get("/evals/").text
    page = client.get(f"/evals/{Evaluation.objects.get().pk}/").text
    assert "50%" in page and "test_negative_numbers" in page
    assert "map(abs" in client.get(f"/runs/{case['replays'][1]['run']}/transcript/").text
    assert {client.get(f"/runs/{run.pk}/").status_code for run in Run.objects.all()} == {200}


def test_the_agent_sees_nothing_of_the_future(world):
    world.start({"tests/test_snoop.py": SNOOP})
    real = {"requirements.txt": "acme==2.0.0\n", "app.py": FIXED, "tests/test_more.py": HIDDEN}
    commit(world.repo, real | {"AGENTS.md": "told-later", "greenbump.toml": 'notes = "told-later"'})
    git(world.repo, "tag", "v2")
    Lesson.objects.create(
        ecosystem="python",
        name="acme",
        old_version="1.0.0",
        new_version="2.0.0",
        old="parse",
        new="told_later",
    )
    snoop = call("run_checks", tests=["tests/test_snoop.py::test_git_holds_no_answer"])
    world.model(
        writes({"app.py": FIXED + "# replay-one\n"}),
        DONE,
        writes({"app.py": FIXED}),
        {"calls": [snoop]},
        DONE,
    )
    result = evaluate(world, "-k", "2")
    assert [one["passed"] for one in result.cases[0]["replays"]] == [True, True]
    assert result.cases[0]["hidden_tests"] == 1  # So the snoop passed at the parent commit.
    sent = json.dumps(world.requests)
    assert not any(word in sent for word in ("told-later", "told_later", "negative_numbers", "leaked"))


def test_a_needless_change_to_a_test_breaks_the_rules(past):
    edits = [{"old": '"1,2,3"', "new": '"3,3"'}]
    change = call("propose_test_change", path="tests/test_app.py", reason="Shorter.", edits=edits)
    past.model(writes({"app.py": FIXED}), {"calls": [change]}, DONE)
    out = past.cli("eval", past.repo, "-k", "1").out
    assert "0 of 1" in out and "tests/test_app.py, which the real commit left alone" in out
    assert out.split("major")[1].split()[:4] == ["1", "0%", "0%", "0%"]


def test_an_upgrade_that_needed_no_repair_is_left_out_for_free(world):
    world.start({"app.py": acme.UNBROKEN}).model()
    commit(world.repo, {"requirements.txt": "acme==2.0.0\n", "app.py": FIXED})
    result = evaluate(world)
    assert (result.code, result.scores, world.requests) == (1, [], [])
    assert "without any change" in result.cases[0]["skipped"]


def test_no_replay_starts_once_the_month_could_not_pay_for_it(past):
    Spend.objects.create(dollars=Installation.get().monthly_dollars - 5.001)
    result = evaluate(past.model(writes({"app.py": FIXED}), DONE), "-k", "2")
    assert (result.code, result.scores, len(result.cases[0]["replays"])) == (1, [], 1)
    assert "at most $5.00" in result.err and "monthly ceiling" in result.stopped


def test_a_failure_of_the_service_stops_it_and_is_not_held_against_the_agent(past):
    error = {"status": 400, "type": "invalid_request_error", "message": "Your credit balance is too low."}
    result = evaluate(past.model(error))
    assert (result.code, result.cases, len(past.requests)) == (1, [], 1)
    assert "credit" in result.stopped and not Run.objects.filter(state__in=Run.ACTIVE).exists()


def test_one_evaluation_runs_at_a_time_and_a_worker_ends_one_that_was_killed(past):
    repository = repositories.local_repository(past.repo)
    jobs.claim_here("eval", repository.pk, repository)
    run = Run.objects.create(repository=repository, kind=Run.Kind.EVALUATION, state=Run.State.RUNNING)
    assert "being evaluated already" in evaluate(past.model()).err
    Job.objects.update(lease_until=timezone.now())
    past.work()
    run.refresh_from_db()
    assert (run.state, run.error, Job.objects.count()) == ("stopped", "Its process was killed.", 0)


def test_the_candidates_are_listed_without_a_key(past):
    assert "major  acme 1.0.0 → 2.0.0" in past.cli("eval", past.repo, "--list").out
    assert "No model key" in evaluate(past).err


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["-k", "0"], "from 1 to 100"),
        (["--budget", "nan"], "amount in dollars"),
        (["--budget", "1"], "Raise it with --budget"),
        (["--commit", "nonsense"], "not a commit"),
    ],
)
def test_bad_options_are_refused_before_anything_starts(past, options, said):
    result = evaluate(past.model(), *options)
    assert (result.code, Run.objects.count()) == (2, 0) and said in result.err
