"""The pages in Chromium, over a made-up fleet with no worker."""

import re

import pytest
from playwright.sync_api import expect

from runs.models import Event, Evidence, Group, Hold, Repository, Run
from tests.support import fleet
from tests.support.server import button

pytestmark = pytest.mark.browser


@pytest.fixture
def group(repaired_group):
    return repaired_group


def waiting(**fields):
    return Group.objects.filter(state="waiting", **fields)


def test_the_inbox_is_cleared_from_the_keyboard(page, visit, group):
    visit("/?show=accepted&verdict=verified")
    first, second = waiting(decision="accepted", verdict="verified").order_by("-urgency", "pk")
    for key in "jjk":
        page.keyboard.press(key)
    expect(page.get_by_role("link", name=first.title)).to_be_focused()
    page.keyboard.press("a")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 done")).to_be_visible()
    assert Group.objects.get(state="approved") == first

    page.wait_for_load_state()
    for key in "js":
        page.keyboard.press(key)
    page.keyboard.type("After the release\n")
    expect(page.get_by_text("Snoozed.")).to_be_visible()
    assert {hold.name for hold in Hold.objects.all()} == {update.name for update in second.updates.all()}


def test_search_is_kept_in_the_address_and_enter_opens(page, visit, group):
    visit("/")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    page.keyboard.type("pydantic 2.9.2")
    expect(page).to_have_url(re.compile(r"q=pydantic(\+|%20)2.9.2"))
    expect(page.locator("[data-row]")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(group.title)


def test_bulk_rejection(page, visit, group):
    visit("/")
    page.get_by_label("Select all shown under escalated").check()
    page.get_by_role("toolbar").get_by_role("button", name="Reject").click()
    expect(page.get_by_role("heading", name="Reject 4 selected")).to_be_visible()
    page.get_by_role("dialog").get_by_role("button", name="Reject").click()
    expect(page.get_by_text("4 done")).to_be_visible()
    assert Group.objects.filter(state="rejected", decision="escalated").count() == 4


def test_every_verified_upgrade_of_a_fleet_is_approved_at_once(page, visit, group):
    fleet.fill(26)
    visit("/?verdict=verified")
    page.get_by_role("region", name="Accepted").get_by_role("button", name="Select all 54").click()
    expect(page.get_by_role("toolbar")).to_contain_text("54 selected")
    page.keyboard.press("a")
    page.keyboard.press("Enter")
    expect(page.get_by_text("54 done")).to_be_visible()
    assert {one.verdict for one in waiting(decision="accepted")} == {"unverified"}
    expect(page.get_by_role("toolbar")).to_be_hidden()


@pytest.mark.parametrize(
    ("section", "action"), [("Packages", "Upgrade everywhere"), ("Advisories", "Fix everywhere")]
)
def test_one_click_reaches_every_repository(page, visit, group, section, action):
    fleet.fill(2)
    Group.objects.all().delete()
    visit("/")
    page.get_by_role("link", name=section).click()
    page.get_by_role("searchbox").fill("react")
    expect(page.locator("[data-row]")).to_have_count(1)
    page.locator("[data-open]").click()
    button(page, action).click()
    button(page.get_by_role("dialog"), action).click()
    users = set(Repository.objects.filter(dependencies__name="react"))
    expect(page.get_by_text(f"{len(users)} done")).to_be_visible()
    assert {run.repository for run in Run.objects.filter(state="queued")} == users != set()


def test_a_chart_has_its_numbers_as_a_table_and_a_download(page, visit, group):
    visit("/insights/")
    page.get_by_text("As a table").first.click()
    debt = f"{group.repository.libyears:.1f}".removesuffix(".0")
    expect(page.get_by_role("row").last).to_contain_text(debt)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 1 + 12


def test_approving_what_is_not_verified_takes_a_second_step(page, visit, group):
    visit(f"/groups/{Group.objects.get(verdict='unverified').pk}/")
    page.keyboard.press("a")
    button(page, "Approve anyway").click()
    assert not Group.objects.filter(state="approved").exists()
    page.get_by_label("I have read the diff").check()
    button(page, "Approve anyway").click()
    expect(page.get_by_text("Publishing this commit")).to_be_visible()
    Group.objects.filter(state="approved").update(state="waiting", problem="The forge refused the token.")
    expect(page.get_by_text("The forge refused the token.")).to_be_visible()


def test_a_refused_request_for_changes_keeps_its_text(page, visit, group):
    visit(f"/groups/{group.pk}/")
    page.keyboard.press("c")
    page.keyboard.type("Keep the old name as an alias.")
    Group.objects.update(state="superseded")
    button(page, "Send to the agent").click()
    expect(page.get_by_role("dialog")).to_contain_text("is superseded now")
    Group.objects.update(state="waiting")
    button(page, "Send to the agent").click()
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    assert Run.objects.get(state="queued").request == "Keep the old name as an alias."


def test_a_package_is_dropped_from_its_group(page, visit, group):
    patches = Group.objects.get(title__startswith="7 packages")
    visit(f"/groups/{patches.pk}/")
    for answer in ("Cancel", "Drop"):
        assert patches.updates.count() == 7
        button(page, f"Drop {patches.updates.first().name}").click()
        button(page.get_by_role("dialog"), answer).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("6")


def test_a_long_diff_and_its_lockfile_load_as_they_come_into_view(page, visit, group):
    source = fleet.diff_of("big.py", "", "".join(f"line_{number} = 1\n" for number in range(700)))
    Evidence.objects.update(diff=source + fleet.diff_of("uv.lock", "old-pin\n", "new-pin\n"))
    visit(f"/groups/{group.pk}/?diff=split")
    assert "line_699" not in page.content()
    for last in ("line_498", "line_699"):
        page.locator(".waiting").first.evaluate("piece => piece.scrollIntoView()")
        expect(page.locator(".pair", has_text=last)).to_be_attached()
    assert "new-pin" not in page.content()
    page.get_by_text("uv.lock").click()
    expect(page.get_by_text("new-pin")).to_be_visible()


def test_the_log_is_live_resumes_after_a_reload_and_can_be_searched(page, visit, group):
    run = Run.objects.create(repository=group.repository, group=group, kind="upgrade")
    visit(f"/runs/{run.pk}/")
    Run.objects.filter(pk=run.pk).update(state="running")
    Event.objects.create(run=run, kind="step", text="Baseline")
    Event.objects.create(run=run, kind="output", text="\x1b[31mone\x1b[0m\n")
    expect(page.locator(".ansi-red")).to_have_text("one")
    expect(page.get_by_role("navigation", name="Steps")).to_contain_text("Baseline")
    expect(page.get_by_text("Waiting for a worker")).to_be_hidden()
    expect(page.locator("[data-seconds]")).to_have_text(re.compile(r"^[1-9]\d*s$"))
    page.reload()
    Event.objects.create(run=run, kind="output", text="two\n")
    Event.objects.create(run=run, kind="turn", text=group.run.events.last().text)
    expect(page.locator(".log-output")).to_have_text(["one", "two"])
    expect(page.get_by_text("The checks pass now.")).to_be_visible()
    Run.objects.filter(pk=run.pk).update(state="finished", verdict="verified")
    expect(page.get_by_role("link", name="Review the result")).to_be_focused()
    page.get_by_label("Search the log").fill("TWO")
    expect(page.locator(".log-output")).to_have_text(["two"])


def test_the_chosen_theme_lasts(page, visit):
    visit("/")
    button(page, "Switch between light and dark").click()
    visit("/runs/")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
