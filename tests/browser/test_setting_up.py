"""What an admin does before anyone reviews: people, repositories and policy."""

import httpx
import pytest
from playwright.sync_api import expect

from dashboard.models import SingleSignOn
from runs.models import Repository
from tests.support import openid
from tests.support.server import PASSWORD, button, create_account

pytestmark = pytest.mark.browser


@pytest.mark.gitea
def test_an_import_leads_to_readiness(page, visit, gitea):
    owner = gitea.user()
    names = {gitea.repo(owner, name) for name in ("shop", "blog")}
    visit("/settings/forges/")
    page.get_by_label("Forge", exact=True).select_option("gitea")
    page.get_by_label("Web address").fill(gitea.url)
    page.get_by_label("Token", exact=True).fill(owner.token)
    button(page, "Connect").click()
    page.get_by_role("link", name="Pick repositories").click()
    page.get_by_label("Select all").check()
    button(page, "Import 2 selected").click()
    expect(page.get_by_role("heading", name="Not tried yet 2")).to_be_visible()
    assert set(Repository.objects.values_list("full_name", flat=True)) == names
    Repository.objects.update(readiness="no_tests")
    expect(page.get_by_role("heading", name="No tests found 2")).to_be_visible()


def test_a_token_works_until_it_is_revoked(page, visit, site):
    visit("/settings/tokens/")
    page.get_by_label("What it is for").fill("ci")
    button(page, "Create").click()
    headers = {"Authorization": f"Bearer {page.get_by_label('Copy the token').input_value()}"}
    assert httpx.get(f"{site}/api/v1/groups", headers=headers, trust_env=False).status_code == 200
    button(page, "Revoke").click()
    button(page.get_by_role("dialog"), "Revoke").click()
    expect(page.get_by_text("Removed ci.")).to_be_visible()
    assert httpx.get(f"{site}/api/v1/groups", headers=headers, trust_env=False).status_code == 401


def test_a_policy_is_previewed_before_it_is_saved(page, visit, repaired_group):
    name = repaired_group.repository.dependencies.first().name
    visit(f"/repositories/{repaired_group.repository_id}/settings/")
    page.get_by_label("Policy, as TOML").fill("coldown_days = 0")
    button(page, "Preview the effect").click()
    expect(page.get_by_text("is not a setting")).to_be_visible()
    page.get_by_label("Policy, as TOML").fill(f'[[ignore]]\npackage = "{name}"')
    button(page, "Preview the effect").click()
    expect(page.locator("#preview")).to_contain_text(name)
    expect(page.get_by_text("is not a setting")).to_be_hidden()
    assert Repository.objects.get().policy == ""
    button(page, "Save policy").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert name in Repository.objects.get().policy


def test_readiness_settings_apply_in_bulk(page, visit, repaired_group):
    Repository.objects.update(readiness="install")
    visit("/repositories/readiness/")
    page.get_by_label("Settings to add").fill('runtime = "3.11"')
    button(page, "Apply to all and retry").click()
    expect(page.get_by_text("1 done")).to_be_visible()
    assert "3.11" in Repository.objects.get().policy


def test_someone_is_invited_joins_and_signs_in_again(page, visit, repaired_group, quick_passwords):
    visit("/settings/people/")
    page.get_by_label("Who it is for").fill("someone")
    page.get_by_label("Payments").check()
    button(page, "Make a link").click()
    link = page.get_by_label("Send them this link").input_value()
    button(page, "Sign out").click()
    expect(button(page, "Sign in")).to_be_visible()
    page.goto(link)
    create_account(page, "newcomer")
    button(page, "Sign out").click()
    page.get_by_label("User name").fill("newcomer")
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Sign in").click()
    expect(page.get_by_label("Team")).to_have_value("mine")


def test_single_sign_on(page, site):
    with openid.Provider() as provider:
        client = {"client_id": openid.CLIENT, "client_secret": openid.SECRET}
        SingleSignOn.objects.create(name="Acme", issuer=provider.url, newcomers="viewer", **client)
        page.goto(f"{site}/runs/")
        page.get_by_role("link", name="Continue with Acme").click()
        expect(page.get_by_role("heading", name="Runs", exact=True)).to_be_visible()
