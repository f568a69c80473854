"""The dashboard's way through the pipeline, on a repository with no forge."""

import threading
import time
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.utils import timezone

from runs.errors import UserError
from runs.home import home
from runs.models import AuditEntry, Group, Hold, Installation, Job, Lesson, Repository, Run, Team, User
from runs.pipeline import decisions, jobs, notify, policies, repositories, schedule, upgrades
from runs.pipeline.report import morning_report
from tests.support import acme, parts
from tests.support.acme import FIXED, UNBROKEN, call, writes
from tests.support.downloads import wheelhouse
from tests.support.parts import releases
from tests.support.repos import commit, git, make_repo


@pytest.fixture
def admin(world):
    return User.objects.create(username="admin", role="admin")


def approved(world, user, group, **options):
    decisions.approve(user, group, group.run.commit, **options)
    world.work()
    return Group.objects.get(pk=group.pk)


def live(repository):
    return {group.title: group for group in repository.groups.filter(state__in=Group.LIVE)}


def test_a_new_repository_gets_a_scan_and_a_baseline_and_nothing_else(world):
    repository = world.start().model().add()
    assert repository.dependencies.get(name="acme").target == "2.0.0"
    assert (repository.readiness, repository.major_count, repository.groups.count()) == ("ready", 1, 0)
    assert "pytest" in " ".join(repository.inferred["."]) and not world.requests
    assert not list((home() / "work").iterdir())


def test_nothing_is_pushed_until_a_person_approves_the_commit_that_was_shown(world, admin):
    group = world.click_upgrade(world.start({"app.py": UNBROKEN}).add())
    assert git(world.repo, "branch", "--list", "greenbump/*") == ""
    with pytest.raises(UserError, match="changed since you saw it"):
        decisions.approve(admin, group, "0" * 40)
    assert approved(world, admin, group).state == "published"
    assert git(world.repo, "rev-parse", group.branch) == group.run.commit


def test_approving_what_is_not_verified_takes_a_second_step_and_the_right_team(world, admin):
    group = world.click_upgrade(world.start().add())
    outsider = User.objects.create(username="outsider", role="maintainer")
    group.repository.team = Team.objects.create(name="payments")
    with pytest.raises(PermissionDenied):
        decisions.approve(outsider, group, group.run.commit, despite_verdict=True)
    with pytest.raises(UserError, match="approve it anyway"):
        approved(world, admin, group)
    assert approved(world, admin, group, despite_verdict=True).state == "published"


def test_an_approval_survives_a_moved_base_when_the_same_patch_verifies_again(world, admin):
    group = world.click_upgrade(world.start().model(writes({"app.py": FIXED})).add())
    moved = commit(world.repo, {"app.py": f"# The application.\n{acme.BROKEN}"})
    group = approved(world.model(), admin, group)
    assert (group.state, group.run.base, world.requests) == ("published", moved, [])
    assert git(world.repo, "show", f"{group.branch}:app.py") == f"# The application.\n{FIXED}".strip()


def test_a_moved_base_that_breaks_the_upgrade_returns_it_to_a_person(world, admin):
    group = world.click_upgrade(world.start({"app.py": UNBROKEN}).add())
    commit(world.repo, {"app.py": acme.BROKEN})
    group = approved(world, admin, group)
    assert (group.state, group.verdict, git(world.repo, "branch", "--list", "greenbump/*")) == (
        "waiting",
        "failed",
        "",
    )


def test_requested_changes_continue_from_the_earlier_repair(world, admin):
    group = world.click_upgrade(world.start().model(writes({"app.py": FIXED})).add())
    world.model(writes({"NEWS": "acme 2\n"}))
    run = upgrades.request_changes(admin, group, "Mention it in NEWS.")
    world.work()
    assert "Mention it in NEWS." in str(world.requests[0]["messages"])
    assert Run.objects.get(pk=run.pk).evidence.outcome.repaired == ("NEWS", "app.py")


def test_an_approved_migration_teaches_the_next_repository_only_the_librarys_names(world, admin, tmp_path):
    mappings = [{"old": "acme.parse", "new": "acme.loads"}, {"old": "app.total", "new": "acme.loads"}]
    report = call("finish", broke="x", changed="y", risk="low", risk_reason="z", mappings=mappings)
    group = world.click_upgrade(world.start().model(writes({"app.py": FIXED}), {"calls": [report]}).add())
    assert not Lesson.objects.exists()
    approved(world, admin, group)
    world.click_upgrade(world.model().add(make_repo(tmp_path / "next", acme.FILES)))
    assert [str(one) for one in Lesson.objects.all()] == ["acme.parse → acme.loads"]
    assert "acme: acme.parse → acme.loads" in str(world.requests[0]["messages"])


def test_cancel_stops_a_hanging_check(world, admin):
    repository = world.start().add()
    commit(world.repo, {"tests/test_a.py": "import time\n\n\ndef test_hang():\n    time.sleep(600)\n"})
    run = upgrades.request_upgrade(admin, repository, "acme")
    assert upgrades.request_upgrade(admin, repository, "acme") == run

    def cancel():
        while not run.events.filter(kind="output", text__contains="collected").exists():
            time.sleep(0.05)
        upgrades.cancel(admin, run)
        connection.close()

    threading.Thread(target=cancel, daemon=True).start()
    world.work()
    assert (Run.objects.get(pk=run.pk).state, live(repository), list((home() / "work").iterdir())) == (
        "cancelled",
        {},
        [],
    )


def test_a_dropped_package_leaves_the_commit_and_stays_in_the_inbox(world, admin):
    repository = parts.start(world, {name: releases(name, "1.0.1") for name in ("aa", "bb")}).add()
    world.sweep(repository)
    upgrades.drop_update(admin, live(repository)["aa and bb"], "bb")
    world.work()
    groups = live(repository)
    assert "bb==1.0.1" not in groups["aa 1.0.0 → 1.0.1"].run.evidence.diff
    assert groups["bb 1.0.0 → 1.0.1"].decision == "deferred"


def test_a_rejected_update_does_not_come_back_in_another_group(world, admin):
    repository = parts.start(world, {"aa": releases("aa", "1.0.1"), "bb": releases("bb")}).add()
    world.sweep(repository)
    decisions.reject(admin, *live(repository).values(), "Not this one.")
    world.serve_index(
        {"pypi": {name: releases(name, "1.0.1") for name in ("aa", "bb")}, "wheelhouse": wheelhouse()}
    )
    world.sweep(repository)
    assert list(live(repository)) == ["bb 1.0.0 → 1.0.1"]


def test_a_snooze_outlasts_a_sweep_and_wakes_on_its_date(world, admin):
    repository = parts.start(world, {"aa": releases("aa", "1.0.1")}).add()
    world.sweep(repository)
    (group,) = live(repository).values()
    decisions.snooze(admin, group, "Release week.", until=timezone.now() + timedelta(days=7))
    world.sweep(repository)
    assert [(one, one.reasons) for one in live(repository).values()] == [(group, ["Snoozed: Release week."])]
    Hold.objects.update(until=timezone.now())
    schedule.tick()
    assert Group.objects.get().decision == "accepted"


@pytest.mark.parametrize(("audit", "state"), [(True, "published"), (False, "waiting")])
def test_automatic_opening_takes_only_verified_audited_patches(world, monkeypatch, audit, state):
    pypi = {"aa": releases("aa", "1.0.1"), "bb": releases("bb", "1.0.1"), "cc": releases("cc", "1.1.0")}
    repository = parts.start(world, pypi, {"greenbump.toml": "pulls.auto_open = true"}, untested=["bb"]).add()
    if not audit:
        monkeypatch.setenv("GREENBUMP_OSV_URL", "off")
    world.sweep(repository)
    assert {title[:2]: group.state for title, group in live(repository).items()} == {
        "aa": state,
        "bb": "waiting",
        "cc": "waiting",
    }


def test_the_schedule_and_a_new_advisory_each_start_one_sweep(world):
    repository = parts.start(world, {"aa": releases("aa", "1.0.1")}).add()
    sweeps = Run.objects.filter(kind="sweep")
    schedule.tick()
    assert not sweeps.exists()
    Repository.objects.update(next_sweep_at=timezone.now())
    schedule.tick()
    schedule.tick()
    world.work()
    assert sweeps.count() == 1
    world.index.catalogue.advisories["TEST-1"] = acme.advisory("TEST-1", "aa", "1.0.1")
    repositories.request_scan(None, repository)
    world.work()
    assert (sweeps.count(), [group.category for group in live(repository).values()]) == (2, ["security"])


def test_an_interrupted_sweep_resumes_and_keeps_what_it_had_finished(world):
    repository = parts.start(world, {"aa": releases("aa", "1.0.1", "2.0.0")}).add()
    sweep = world.sweep(repository)
    finished, unfinished = (
        repository.groups.get(category=name) for name in ("safe_patch", "major_migration")
    )
    # As a worker leaves them that dies during the second group.
    Group.objects.filter(pk=unfinished.pk).update(state="working", decision="", run=None)
    Run.objects.filter(pk__in=[sweep.pk, unfinished.run_id]).update(state="running", verdict="")
    jobs.enqueue("sweep", repository.pk, repository)
    world.work()
    groups = live(repository)
    assert groups[finished.title].run == finished.run and groups[unfinished.title].verdict == "verified"
    assert not Run.objects.filter(state__in=Run.ACTIVE).exists() and not Job.objects.exists()


def test_a_sweep_leaves_a_running_evaluation_alone(world):
    repository = parts.start(world, {"aa": releases("aa")}).add()
    evaluation = repository.runs.create(kind="evaluation", state="running")
    repository.runs.create(kind="replay", state="running", sweep=evaluation)
    world.sweep(repository)
    assert repository.runs.filter(state="running").count() == 2


def test_a_preview_shows_what_a_rule_would_hold_back_and_saves_nothing(world):
    repository = world.start().add()
    (effect,) = policies.preview_policy(repository, '[[ignore]]\npackage = "acme"')
    assert (effect.update, effect.before) == (
        "acme 1.0.0 → 2.0.0",
        "Tried.",
    ) and "`ignore` rule" in effect.after
    assert Repository.objects.get().policy == ""


def test_the_morning_report_is_sent_once_and_a_failed_scan_leads_it(world, serve_web):
    world.sweep(world.start().add())
    Repository.objects.create(name="gone", location="/gone", scan_error="@channel it moved.")
    bodies = []
    chat = serve_web({"/hook": lambda request: bodies.append(request.body) or (200, {}, b"{}")})
    Installation.objects.filter(pk=1).update(
        notify_urls=chat.url.replace("http", "json") + "/hook", report_hour=0
    )
    for _ in range(2):
        notify.enqueue_if_due()
        world.work()
    (sent,) = bodies
    assert b"1 repository NOT CHECKED" in sent and b"test_total" in sent and b"@channel" not in sent
    assert len(morning_report(timezone.now() - timedelta(hours=1)).escalated) == 1
    assert not AuditEntry.objects.filter(action="could not send").exists()


@pytest.mark.parametrize(
    ("location", "words"),
    [
        ("/no/such/folder", "neither a clone URL"),
        ("https://user:made-up@git.invalid/a/b", "credentials"),
        ("--help", "neither"),
    ],
)
def test_a_bad_location_is_refused(world, location, words):
    with pytest.raises(UserError, match=words):
        repositories.add_repository(None, location)
