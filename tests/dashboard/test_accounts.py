from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from dashboard import accounts
from dashboard.models import Invitation
from runs.models import AuditEntry, User
from tests.support.fleet import person
from tests.support.server import PASSWORD

pytestmark = pytest.mark.usefixtures("db", "quick_passwords")
NEW = {"username": "first", "password1": PASSWORD, "password2": PASSWORD}


def test_the_first_admin_link_works_once(client):
    path = accounts.first_admin_path()
    assert client.post("/welcome/guess/", NEW).status_code == 404
    assert "Your first verified upgrade" in client.post(path, NEW, follow=True).text
    assert Client().post(path, NEW | {"username": "second"}).status_code == 404
    assert User.objects.get().is_admin and accounts.first_admin_path() is None


def test_a_weak_password_does_not_spend_the_link(client):
    answer = client.post(accounts.first_admin_path(), NEW | {"password1": "short", "password2": "short"})
    assert "too short" in answer.text and accounts.first_admin_path()


def test_an_invitation_works_once_and_is_not_stored(client, signed_in):
    signed_in()
    link = client.post("/settings/people/", {"note": "someone", "role": "viewer"}).context["link"]
    assert link.split("/")[-2] not in str(Invitation.objects.values().get())
    assert Client().post(link, NEW | {"role": "admin"}).status_code == 302
    assert Client().post(link, NEW | {"username": "second"}).status_code == 404
    assert User.objects.get(username="first").role == "viewer"
    assert [entry.action for entry in AuditEntry.objects.order_by("pk")] == ["invited", "joined"]


def test_an_invitation_ends_with_its_week_or_its_sender(client):
    late = accounts.invite(person("admin", "admin"), "late", "admin")
    Invitation.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    orphan = accounts.invite(User.objects.get(), "orphan", "admin")
    assert (client.get(late).status_code, client.get(orphan).status_code) == (404, 200)
    User.objects.update(is_active=False)
    assert client.get(orphan).status_code == 404


def test_a_password_link_sets_a_password_and_ends_old_sessions(client, signed_in):
    user = signed_in("viewer")
    link = accounts.offer_password_reset(person("admin", "admin"), user)
    Client().post(link, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert client.get("/").status_code == 302
    assert client.post("/login/", {"login": "viewer", "password": PASSWORD})["Location"] == "/"


def test_changing_ones_password_needs_the_old_one(client):
    client.post(accounts.first_admin_path(), NEW)
    new = {"new_password1": "another-made-up-1", "new_password2": "another-made-up-1"}
    assert client.post("/settings/account/", new | {"old_password": "wrong"}).status_code == 200
    assert (
        "is changed" in client.post("/settings/account/", new | {"old_password": PASSWORD}, follow=True).text
    )
    assert User.objects.get().check_password("another-made-up-1")


def test_logins_are_throttled(client):
    User.objects.create_user("first", password=PASSWORD)
    for _ in range(5):
        assert "do not match" in client.post("/login/", {"login": "first", "password": "wrong"}).text
    assert "Too many failed attempts" in client.post("/login/", {"login": "FIRST", "password": PASSWORD}).text


@pytest.mark.parametrize(("wanted", "reached"), [("/runs/", "/runs/"), ("https://example.com/", "/")])
def test_signing_in_leads_only_to_our_own_pages(client, wanted, reached):
    User.objects.create_user("first", password=PASSWORD)
    assert (
        client.post("/login/", {"login": "first", "password": PASSWORD, "next": wanted})["Location"]
        == reached
    )


def test_the_last_admin_stays(client, signed_in):
    admin = signed_in()
    assert "no admin" in client.post(f"/settings/people/{admin.pk}/", {"role": "viewer", "active": "on"}).text
    assert User.objects.get().is_admin


def test_deactivating_ends_sessions_and_tokens(client, signed_in):
    user = signed_in("maintainer")
    token = accounts.create_token(user, "ci")
    assert accounts.token_owner(token) == user
    accounts.change_person(person("admin", "admin"), user, "maintainer", [], active=False)
    assert client.get("/").status_code == 302 and accounts.token_owner(token) is None
