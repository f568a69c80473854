"""The status page, the command that prints the same, and the metrics."""

import socket
from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from dashboard.accounts import create_token
from runs.models import Forge, Job, Process, Repository, Spend
from runs.pipeline.upkeep import status
from tests.support import fleet
from tests.support.home import Home
from tests.support.servers import free_port

GB = 2**30


def after(seconds):
    return timezone.now() + timedelta(seconds=seconds)


@pytest.fixture
def healthy(db):
    """The dates lie ahead, so that nothing expires on a slow machine."""
    for number, (role, slots) in enumerate({"web": 0, "scheduler": 0, "quick": 4, "slow": 2}.items()):
        facts = {
            "host": "one",
            "key": "k",
            "disk_free": 50 * GB,
            "disk_total": 80 * GB,
            "seen_at": after(900),
        }
        Process.objects.create(name=f"one:{number}", role=role, slots=slots, **facts)
    Process.objects.filter(role="slow").update(sandbox="docker")


@pytest.fixture
def busy(healthy):
    [repository] = fleet.fill(1)
    Repository.objects.update(forge=Forge.objects.create(kind="gitea", url="https://git.example.com"))
    for number, (queue, fields) in enumerate(
        [
            ("slow", {"worker": "one:3:a", "lease_until": after(900)}),
            ("slow", {"not_before": after(-600)}),
            ("slow", {"worker": "gone:1:a", "lease_until": after(-1)}),
            ("quick", {"not_before": after(900), "problem": "Slow down.", "limited": True}),
            ("quick", {"not_before": after(900), "problem": "<b>The index</b> answered 503."}),
        ]
    ):
        Job.objects.create(key=number, kind="scan", subject=1, repository=repository, queue=queue, **fields)


def samples(response):
    families = text_string_to_metric_families(response.text)
    return {
        (one.name.removeprefix("greenbump_"), *(one.labels[name] for name in sorted(one.labels))): one.value
        for family in families
        for one in family.samples
    }


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"seen_at": after(-60)}, "No worker takes runs and sweeps."),
        ({"key": "another"}, "The hosts have different keys."),
        ({"problem": "Docker does not answer."}, "one has no sandbox. Docker does not answer."),
        ({"disk_free": GB}, "one has under 2 GB of disk free."),
    ],
)
def test_each_problem_is_named(healthy, change, problem):
    assert status.read().problems == []
    Process.objects.filter(role="slow").update(**change)
    [found] = status.read().problems
    assert found.startswith(problem)


def test_redis_is_asked_whether_it_is_there(healthy, settings, redis_url):
    settings.REDIS_URL = redis_url
    assert status.read().problems == []
    settings.REDIS_URL = f"redis://127.0.0.1:{free_port()}"
    [found] = status.read().problems
    assert found.startswith("Redis does not answer")


def test_the_page_shows_workers_sandbox_disk_limits_and_retries(busy, signed_in, client):
    signed_in()
    page = client.get("/settings/status/").text
    shown = ["none reports a problem", "Slow worker on one", "docker", "1 of 2", "50.0\xa0GB"]
    for words in (*shown, "https://git.example.com", "limiting our requests", "&lt;b&gt;The index"):
        assert words in page


def test_the_command_prints_the_same_and_fails_on_a_problem(busy, world):
    shown = world.cli("status")
    assert shown.code == 0 and "Slow worker on one: 1 of 2 busy, docker, 50 GB free" in shown.out
    assert "The slow queue: 1 running, 2 waiting, 0 put off" in shown.out
    Process.objects.filter(role="scheduler").delete()
    shown = world.cli("status", "--json")
    assert shown.code == 1 and shown.problems[0].startswith("No scheduler")


def test_the_health_check_counts_only_live_processes_of_this_host(healthy, world):
    assert world.cli("status", "--here").code == 1
    Process.objects.update(host=socket.gethostname())
    assert world.cli("status", "--here").code == 0
    Process.objects.update(seen_at=after(-60))
    assert world.cli("status", "--here").code == 1


def test_the_command_names_a_database_that_is_down(tmp_path):
    url = f"postgresql://me:made-up-password@127.0.0.1:{free_port()}/greenbump"
    done = Home(tmp_path, GREENBUMP_DATABASE_URL=url).run("status")
    [line] = done.stderr.decode().splitlines()
    assert done.returncode == 2 and "Check GREENBUMP_DATABASE_URL" in line and "made-up" not in line


def test_metrics_need_an_active_account_or_its_token(healthy, client):
    def read(token=None):
        return client.get("/metrics", headers={"Authorization": f"Bearer {token}"} if token else {})

    viewer = fleet.person("prometheus", "viewer")
    token = create_token(viewer, "metrics")
    assert samples(read(token))[("processes", "slow")] == 1
    viewer.is_active = False
    viewer.save()
    for refused in (read(), read("gb_mistyped"), read(token)):
        assert refused.status_code == 401 and "greenbump_" not in refused.text


def test_metrics_give_the_numbers(busy, signed_in, client):
    signed_in("viewer")
    Spend.objects.create(dollars=1.25)
    Spend.objects.create(dollars=9, at=after(-40 * 24 * 3600))
    found = samples(client.get("/metrics"))
    expected = {
        ("problems",): 0,
        ("paused",): 0,
        ("slots", "slow"): 2,
        ("jobs", "slow", "running"): 1,
        ("jobs", "slow", "waiting"): 2,
        ("jobs", "quick", "postponed"): 2,
        ("disk_free_bytes", "one"): 50 * GB,
        ("runs", "trial", "finished", "verified"): 4,
        ("groups", "escalated", "waiting"): 3,
        ("repositories", "ready"): 1,
        ("month_spent_dollars",): 1.25,
        ("month_limit_dollars",): 100,
    }
    assert {key: found[key] for key in expected} == expected
    assert found[("queue_wait_seconds", "slow")] >= 600
    assert found[("rate_limit_end_timestamp_seconds", "https://git.example.com")] > timezone.now().timestamp()
