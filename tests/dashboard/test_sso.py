import httpx
import pytest

from dashboard import accounts
from dashboard.models import SingleSignOn
from runs.models import Team, User
from tests.support import openid
from tests.support.fleet import person


@pytest.fixture
def provider(db):
    with openid.Provider() as running:
        SingleSignOn.objects.create(
            name="Acme", issuer=running.url, client_id=openid.CLIENT, client_secret=openid.SECRET
        )
        yield running


def sign_on(client, query=""):
    there = client.get(f"/login/sso/{query}")["Location"]
    return client.get(httpx.get(there, trust_env=False).headers["Location"], follow=True)


def who(client):
    return User.objects.filter(pk=client.session.get("_auth_user_id")).first()


def test_a_stranger_is_turned_away(client, provider):
    assert "Ask an admin for an invitation" in sign_on(client).text
    assert not User.objects.exists()


def test_an_invitation_gives_its_role_and_teams_once(client, provider):
    link = accounts.invite(
        person("admin", "admin"), "someone", "maintainer", [Team.objects.create(name="Web")]
    )
    assert "Continue with Acme" in client.get(link).text
    sign_on(client)
    user = who(client)
    assert (user.username, user.role, user.teams.get().name) == ("newcomer", "maintainer", "Web")
    assert client.get(link).status_code == 404
    client.logout()
    sign_on(client)
    assert who(client) == user


def test_an_open_door_never_leads_into_an_existing_account(client, provider):
    SingleSignOn.objects.update(newcomers="viewer")
    admin = User.objects.create(username="newcomer", email="one@example.com", role="admin")
    sign_on(client)
    assert who(client) not in (None, admin) and who(client).role == "viewer"


def test_an_account_can_be_linked_and_a_deactivated_one_stays_out(client, signed_in, provider):
    user = signed_in("maintainer")
    assert "You can sign in with Acme" in sign_on(client, "?process=connect").text
    client.logout()
    sign_on(client)
    assert who(client) == user
    client.logout()
    User.objects.update(is_active=False)
    assert "deactivated" in sign_on(client).text and who(client) is None


def test_a_token_for_another_client_is_refused(client, provider):
    SingleSignOn.objects.update(newcomers="viewer")
    provider.audience = "another"
    assert "did not finish" in sign_on(client).text and who(client) is None


def test_a_provider_that_is_down_gives_a_message(client, provider):
    provider.__exit__()
    assert "no usable answer" in client.get("/login/sso/", follow=True).text


def test_links_do_not_carry_over_to_another_issuer(client, signed_in, provider):
    signed_in()
    sign_on(client, "?process=connect")
    with openid.Provider() as other:
        values = {"name": "Other", "issuer": other.url, "client_id": openid.CLIENT, "newcomers": "invited"}
        client.post("/settings/sign-on/", values | {"client_secret": openid.SECRET})
        client.logout()
        assert "no account here" in sign_on(client).text
