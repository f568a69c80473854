from datetime import timedelta

import pytest
from django.utils import timezone

from runs.models import Advisory, Dependency, PullRequest, Repository, Run, Snapshot, Spend, Update
from runs.pipeline.schedule import NEVER
from tests.support import fleet


@pytest.fixture(autouse=True)
def admin(signed_in):
    return signed_in()


def test_a_failed_scan_never_looks_healthy(client):
    _, failed = fleet.fill(2)
    Repository.objects.filter(pk=failed.pk).update(scan_error="No route.", advisory_count=0, libyears=0)
    assert client.get("/repositories/").context["rows"][0][0] == failed
    warnings = {"/repositories/": "Scan failed", f"/repositories/{failed.pk}/": "The last scan failed"}
    warnings |= {"/": "may be missing", "/advisories/": "may be incomplete", "/report/": "No route."}
    assert [path for path, words in warnings.items() if words not in client.get(path).text] == []


def test_settings_apply_to_every_repository_with_one_cause(client):
    fleet.fill(3)
    Repository.objects.exclude(name="acme/billing").update(readiness="install")
    client.post("/repositories/readiness/retry/", {"everyone": "install", "policy": 'runtime = "3.11"'})
    changed = Repository.objects.filter(policy__contains="3.11", runs__kind="first_pass")
    assert sorted(map(str, changed)) == ["acme/catalog", "acme/checkout"]


def test_a_mistyped_policy_is_named_and_kept_in_the_form(client):
    [repository] = fleet.fill(1)
    page = client.post(f"/repositories/{repository.pk}/settings/", {"policy": "coldown_days = 7"}).text
    assert "Did you mean <code>cooldown_days</code>" in page and "coldown_days = 7</textarea>" in page
    assert Repository.objects.get().policy == ""


def test_a_bots_rules_can_be_imported(client):
    [repository] = fleet.fill(1)
    Repository.objects.update(
        bot_policy={"file": "renovate.json", "policy": "cooldown_days = 9", "left_out": ["automerge"]}
    )
    assert "automerge" in client.get(f"/repositories/{repository.pk}/settings/").text
    client.post(f"/repositories/{repository.pk}/import-policy/")
    assert "cooldown_days = 9" in Repository.objects.get().policy


def test_upgrade_everywhere_starts_a_run_where_the_package_is_behind(client):
    first, second, _ = fleet.fill(3)
    Update.objects.all().delete()
    Dependency.objects.filter(name__in=["react", "pydantic"]).update(name="@acme/ui", ecosystem="javascript")
    Dependency.objects.exclude(repository__in=[first, second]).update(status="current", target="")
    client.post("/packages/upgrade/javascript/@acme/ui")
    assert {run.repository for run in Run.objects.filter(state="queued")} == {first, second}


def test_fix_everywhere_aims_at_the_fixed_version(client):
    fleet.fill(1)
    Update.objects.all().delete()
    exposure = Advisory.objects.first().exposures.get()
    Dependency.objects.update(target="99.0.0")
    client.post(f"/advisories/fix/{exposure.advisory_id}")
    assert (Update.objects.get().name, Update.objects.get().target) == (
        exposure.dependency.name,
        exposure.fixed,
    )


@pytest.mark.parametrize(
    ("fixes", "started"),
    [
        ({"a": "2.0.1", "b": "2.0.1"}, [("2.0.1", ["a", "b"])]),
        ({"a": "2.0.1", "b": "2.0.1", "spared": None}, [("2.0.1", ["a"]), ("2.0.1", ["b"])]),
        ({"a": "1.0.1", "b": "2.0.1"}, [("1.0.1", ["a"]), ("2.0.1", ["b"])]),
    ],
)
def test_fix_everywhere_reaches_each_affected_project_and_no_other(client, fixes, started):
    repository = Repository.objects.create(name="shop", location="/shop")
    advisory = Advisory.objects.create(pk="DEMO-1")
    for project, fixed in fixes.items():
        row = repository.dependencies.create(
            ecosystem="python", name="acme", project=project, status="outdated", current="1.0.0"
        )
        if fixed:
            advisory.exposures.create(dependency=row, fixed=fixed)
    client.post("/advisories/fix/DEMO-1")
    assert list(Update.objects.values_list("target", "projects")) == started
    assert Run.objects.filter(state="queued").count() == len(started)


def test_the_package_list_follows_a_scan(client):
    fleet.fill(1)
    assert client.get("/packages/").context["page"][0].outdated == 1
    Dependency.objects.update(status="current")
    Repository.objects.update(scanned_at=timezone.now())
    assert client.get("/packages/").context["page"][0].outdated == 0


def test_insights(client):
    now, (one, two) = timezone.now(), fleet.fill(2, weeks=0)
    Snapshot.objects.create(repository=one, day=now - timedelta(weeks=30), libyears=5)
    Snapshot.objects.create(repository=two, day=now, libyears=2)
    pulls = [("merged", 2, None), ("merged", 4, now), ("merged", 9, None), ("closed", 50, None)]
    for number, (state, hours, reverted) in enumerate(pulls):
        times = {"opened_at": now - timedelta(hours=hours), "ended_at": now, "reverted_at": reverted}
        PullRequest.objects.create(repository=one, number=number, state=state, **times)
    PullRequest.objects.create(repository=one, number=9, state="closed", ended_at=now, by_bot=True)
    Spend.objects.create(dollars=1.5)
    charts = client.get("/insights/").context["charts"]
    assert [chart.headline for chart in charts] == ["7", "75%", "4", "$0.50", "1"]
    assert [chart.bars[0].value for chart in charts] == [5, None, None, None, 0]


def test_insights_count_each_ending_in_its_own_week(client):
    [one], now = fleet.fill(1, weeks=0), timezone.now()
    monday = now.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=now.weekday())
    for number, ended in enumerate([monday - timedelta(seconds=1), monday, monday + timedelta(weeks=2)]):
        times = {"opened_at": ended - timedelta(hours=number + 1), "ended_at": ended, "reverted_at": ended}
        PullRequest.objects.create(repository=one, number=number, state="merged", **times)
    Spend.objects.bulk_create(Spend(dollars=3, at=monday - timedelta(days=days)) for days in (0, 1, 2))
    _, _, *charts = client.get("/insights/").context["charts"]
    assert [[bar.value for bar in chart.bars[-2:]] for chart in charts] == [[1, 2.5], [6, 1.5], [1, 2]]


def test_the_report_sums_the_time_of_sweeps(client):
    [one], now = fleet.fill(1), timezone.now()
    for seconds in (90, 30.5):
        one.runs.create(kind="sweep", started_at=now - timedelta(seconds=seconds), finished_at=now)
    wall_time = client.get("/report/").context["report"].wall_time
    assert wall_time.total_seconds() == pytest.approx(120.5, abs=0.01)


@pytest.mark.gitea
def test_repositories_are_picked_from_a_forges_list(client, gitea):
    owner = gitea.user()
    wanted, _ = (gitea.repo(owner, name) for name in ("shop", "blog"))
    page = client.post(
        "/settings/forges/", {"kind": "gitea", "url": gitea.url, "token": owner.token}, follow=True
    )
    assert owner.token not in page.text
    address = f"/repositories/import/{page.context['rows'][0][0].pk}/"
    assert f"{owner.login}/blog" in client.get(address, headers={"HX-Request": "true"}).text
    assert client.post(address, {"name": wanted})["Location"] == "/repositories/readiness/"
    assert Repository.objects.get().full_name == wanted


@pytest.mark.parametrize(
    "trouble",
    [
        {"scan_error": "No route."},
        {"audit_error": "No route."},
        {"unknown_count": 1},
        {"problems": [{"file": "package.json", "line": 1, "message": "Not JSON."}]},
        {"scanned_at": None, "created_at": timezone.now() - timedelta(days=3)},
        {"scanned_at": timezone.now() - timedelta(days=3)},
    ],
)
def test_the_report_leads_with_each_kind_of_trouble(client, trouble):
    _, troubled = fleet.fill(2)
    Repository.objects.filter(pk=troubled.pk).update(**trouble)
    assert [alarm.repository for alarm in client.get("/report/").context["report"].alarms] == [troubled]


def test_a_teams_report_holds_only_its_own(client):
    ours, _ = fleet.fill(2)
    sections = client.get("/report/", {"team": ours.team_id}).context["sections"]
    assert [section.total for section in sections] == [3, 3, 1]
    assert {group.repository for section in sections for group in section.groups} == {ours}


@pytest.mark.parametrize(("ahead", "words"), [(timedelta(hours=5.5), "in 5h"), (NEVER, "no schedule")])
def test_the_next_sweep(client, ahead, words):
    [repository] = fleet.fill(1)
    Repository.objects.update(next_sweep_at=timezone.now() + ahead)
    assert words in client.get(f"/repositories/{repository.pk}/").text
