import pytest
from axe_playwright_python.sync_playwright import Axe

from dashboard import accounts
from runs.models import Forge, Group, Repository, User
from tests.support import fleet

pytestmark = pytest.mark.browser
LOOKS = pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 1280), ("dark", 390)])


@pytest.fixture
def faults(page, theme, width):
    """Looks at the page as it stands."""
    page.emulate_media(color_scheme=theme, reduced_motion="reduce")
    page.set_viewport_size({"width": width, "height": 900})

    def look():
        found = [
            (page.url, one["id"], [node["html"] for node in one["nodes"][:2]])
            for one in Axe().run(page).response["violations"]
            if one["impact"] in ("serious", "critical")
        ]
        too_wide = page.evaluate("() => document.documentElement.scrollWidth > innerWidth")
        return found + [(page.url, "overflows")] * too_wide

    return look


@LOOKS
def test_every_page(visit, repaired_group, faults, serve_index):
    Repository.objects.update(
        readiness="install", readiness_detail="It did not build.", scan_error="No route."
    )
    forge = Forge.objects.create(kind="gitea", url=serve_index().env["GREENBUMP_OSV_URL"], token="made-up")
    admin = User.objects.get()
    others = Group.objects.filter(state="waiting", verdict__in=["failed", "unverified", ""])
    paths = [*fleet.pages(repaired_group), *(f"/groups/{one.pk}/" for one in others), "/missing"]
    paths += [f"/settings/people/{admin.pk}/", f"/repositories/import/{forge.pk}/"]
    paths += [f"/evals/{fleet.evaluation(repaired_group.repository).pk}/"]
    found = []
    for path in [*paths, accounts.invite(admin, "someone", "viewer")]:
        visit(path)
        found += faults()
    assert found == []


@LOOKS
def test_first_use_dialogs_and_signing_in(page, visit, faults):
    visit("/")
    found = faults()
    [repository] = fleet.fill(1)
    review = f"/groups/{repository.groups.get(verdict='failed').pk}/"
    for path, keys in [("/", "jxa"), ("/", "?"), (review, "a"), (review, "s"), (review, "c")]:
        visit(path)
        page.keyboard.type(keys)
        assert page.get_by_role("dialog").is_visible()
        found += faults()
    page.context.clear_cookies()
    visit("/")
    assert found + faults() == []
