import pytest

from runs.models import AuditEntry, Repository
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
