import pytest

from runs.models import AuditEntry, Installation, Registry, Repository, User
from tests.support import fleet
from tests.support.repos import make_repo


@pytest.fixture
def call(client, signed_in):
    signed_in()
    token = client.post("/settings/tokens/", {"name": "ci"}).context["secret"]
    client.logout()

    def send(method, path, **body):
        headers = {"Authorization": f"Bearer {token}"}
        return getattr(client, method)(
            f"/api/v1{path}", body, content_type="application/json", headers=headers
        )

    return send


def test_an_approval_is_bound_to_the_commit_that_was_read(call):
    fleet.fill(1)
    group = call("get", "/groups", decision="accepted", limit=9).json()["items"]
    group = next(one for one in group if one["verdict"] == "verified")
    stale = call("post", f"/groups/{group['id']}/approve", commit="abc")
    assert stale.status_code == 400 and "has changed" in stale.json()["detail"]
    assert (
        call("post", f"/groups/{group['id']}/approve", commit=group["commit"]).json()["state"] == "approved"
    )
    assert AuditEntry.objects.get(action="approved").actor == "admin"


def test_a_repository_is_added_configured_and_removed(call, tmp_path):
    added = call("post", "/repositories", location=str(make_repo(tmp_path / "shop", {"a": ""})))
    assert (added.status_code, added.json()["name"], added.json()["team"]) == (201, "shop", None)
    path = f"/repositories/{added.json()['id']}"
    assert call("put", path, team=None, branch="next", bot_mode="fix").json()["bot_mode"] == "fix"
    assert call("put", f"{path}/policy", policy="cooldown_days = 1").status_code == 204
    assert call("get", path).json()["policy"] == "cooldown_days = 1"
    assert call("delete", path).status_code == 204 and not Repository.objects.exists()


def test_bulk_gives_a_result_for_each(call):
    group = fleet.fill(1)[0].groups.first()
    assert [one["ok"] for one in call("post", "/groups/reject", ids=[group.pk, 0]).json()] == [True, False]


@pytest.mark.parametrize(
    "body",
    [
        {"reason": "a", "untill": "2999-01-01T00:00Z"},
        {"reason": "\0"},
        {"reason": "a", "until": "2999-01-01T00:00"},
    ],
)
def test_a_doubtful_body_is_refused(call, body):
    assert call("post", "/groups/1/snooze", **body).status_code == 422


def test_a_change_of_settings_leaves_the_rest_and_never_gives_a_secret_back(call):
    call("patch", "/settings/model", model_key="made-up-key", model_name="small")
    changed = call("patch", "/settings/model", monthly_dollars=7)
    assert (changed.json()["model_name"], changed.json()["monthly_dollars"]) == ("small", 7)
    assert Installation.get().model_key == "made-up-key"
    assert "made-up-key" not in changed.text + call("get", "/audit").text
    assert call("get", "/audit").json()["items"][-1]["detail"] == "monthly_dollars = 7.0"
    call("patch", "/settings/model", model_key="")
    assert Installation.get().model_key == ""


def test_settings_are_checked_as_on_their_pages(call):
    assert "23" in call("patch", "/settings/general", report_hour=24).json()["detail"]
    assert call("patch", "/settings/general", paused=True).status_code == 422
    assert "required" in call("post", "/registries", ecosystem="python").json()["detail"]
    added = call("post", "/registries", ecosystem="python", url="https://a.example.com", token="made-up")
    assert added.status_code == 201 and "made-up" not in added.text
    moved = call("patch", f"/registries/{added.json()['id']}", url="https://b.example.com")
    assert "never sent to a new address" in moved.json()["detail"]
    assert Registry.objects.get().url == "https://a.example.com"


def test_people_and_teams(call):
    team, person = call("post", "/teams", name="Data").json(), fleet.person("someone", "viewer")
    changed = call("put", f"/people/{person.pk}", role="maintainer", teams=["Data"], active=True).json()
    assert (changed["role"], changed["teams"], changed["active"]) == ("maintainer", ["Data"], True)
    admin = User.objects.get(role="admin")
    assert "no admin" in call("put", f"/people/{admin.pk}", role="viewer", teams=[], active=True).text
    assert call("delete", f"/teams/{fleet.fill(1)[0].team_id}").status_code == 400
    assert call("delete", f"/teams/{team['id']}").status_code == 204


def test_a_token_can_revoke_itself(call):
    [token] = call("get", "/tokens").json()
    assert call("delete", f"/tokens/{token['id']}").status_code == 204
    assert call("get", "/tokens").status_code == 401


def test_a_mistyped_setting_retries_no_repository(call):
    ids = [one.pk for one in fleet.fill(2)]
    assert "`runtime`" in call("post", "/repositories/retry", ids=ids, policy='runtim = "3.11"').text
    assert call("get", "/runs", state="queued").json()["count"] == 0
    call("post", "/repositories/retry", ids=ids, policy='runtime = "3.11"')
    assert call("get", "/runs", state="queued").json()["count"] == 2


def test_a_number_too_large_for_the_database_is_refused(call):
    assert call("get", f"/runs/{2**63}/outcome").status_code == 404
    for name in ("repository", "group", "offset"):
        assert call("get", "/runs", **{name: 2**63}).status_code == 422
        assert call("get", "/runs", **{name: 2**63 - 1}).json()["items"] == []
