import pytest

from runs.models import AuditEntry, Installation, Registry, Team
from tests.support import fleet

KEY = "made-up-key-123"
MODEL = {"monthly_dollars": 50, "model_key": KEY}


@pytest.fixture(autouse=True)
def admin(signed_in):
    return signed_in()


def test_a_secret_is_never_shown_or_logged_and_an_empty_field_keeps_it(client):
    page = client.post("/settings/model/", MODEL, follow=True).text
    client.post("/settings/model/", MODEL | {"model_key": "", "monthly_dollars": 60})
    assert (Installation.get().model_key, Installation.get().monthly_dollars) == (KEY, 60)
    details = [entry.detail for entry in AuditEntry.objects.order_by("pk")]
    assert KEY not in page and details == ["model_key; monthly_dollars = 50.0", "monthly_dollars = 60.0"]
    client.post("/settings/model/", MODEL | {"model_key": "", "forget_model_key": "on"})
    assert Installation.get().model_key == ""


def test_a_stored_secret_is_not_sent_to_a_new_address(client):
    client.post("/settings/model/", MODEL)
    page = client.post(
        "/settings/model/", MODEL | {"model_key": "", "model_url": "https://other.example.com"}
    )
    assert "Enter it again" in page.text and Installation.get().model_url == ""


@pytest.mark.parametrize(
    "url", ["example.com", "ftp://example.com", "https://user:password@example.com", "http://["]
)
def test_addresses_are_plain(client, url):
    assert (
        "Write an http or https address"
        in client.post("/settings/registries/", {"ecosystem": "python", "url": url}).text
    )
    assert not Registry.objects.exists()


@pytest.mark.parametrize(
    "wrong", [{"report_hour": 24}, {"sandbox_cpus": 0}, {"hosts": "https://a/b"}, {"notify_urls": "chat"}]
)
def test_general_settings_are_checked(client, wrong):
    values = {
        "report_hour": 6,
        "sandbox_cpus": 4,
        "sandbox_memory_mb": 512,
        "sandbox_processes": 64,
        "sandbox_minutes": 5,
    }
    assert list(client.post("/settings/general/", values | wrong).context["form"].errors) == list(wrong)
    client.post("/settings/general/", values)
    assert Installation.get().sandbox_cpus == 4


def test_the_pause_shows_on_every_page(client):
    client.post("/settings/pause/")
    assert "Greenbump is paused" in client.get("/runs/").text
    client.post("/settings/resume/")
    assert "Greenbump is paused" not in client.get("/runs/").text


def test_a_team_that_owns_repositories_stays(client):
    [repository] = fleet.fill(1)
    for team in Team.objects.all():
        client.post(f"/settings/teams/{team.pk}/remove/")
    assert Team.objects.get() == repository.team
