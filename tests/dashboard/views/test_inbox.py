import pytest

from runs.models import Group, Hold, Repository
from tests.support import fleet


@pytest.fixture
def repositories(db):
    return fleet.fill(2)


def listed(client, **query):
    return [group for section in client.get("/", query).context["sections"] for group in section.groups]


def box(group):
    return f"{group.pk}:{group.run.commit}"


def test_the_most_urgent_come_first_under_each_decision(client, signed_in, repositories):
    signed_in()
    order = [
        (["escalated", "accepted", "deferred"].index(one.decision), -one.urgency) for one in listed(client)
    ]
    assert len(order) == 14 and order == sorted(order)


def test_mine_is_what_my_teams_own_and_what_nobody_does(client, signed_in, repositories):
    mine, other = repositories
    signed_in("maintainer", [mine.team])
    assert {group.repository for group in listed(client)} == {mine}
    assert {group.repository for group in listed(client, team="all")} == {mine, other}
    Repository.objects.filter(pk=other.pk).update(team=None)
    assert {group.repository for group in listed(client)} == {mine, other}


def test_search_finds_a_package_inside_a_group(client, signed_in, repositories):
    signed_in()
    group = repositories[0].groups.get(title__startswith="7 packages")
    found = listed(
        client,
        q=f"{group.updates.last().name.upper()} checkout",
        verdict="verified",
        **{"class": "safe_patch"},
    )
    assert found == [group]


def test_nonsense_in_the_address_falls_back_to_the_defaults(client, signed_in, repositories):
    signed_in()
    assert listed(client, sort="x", team="9" * 30, page="-1", show="x") == listed(client)


def test_bulk_approval_gives_a_result_for_each(client, signed_in, repositories):
    mine, other = repositories
    signed_in("maintainer", [mine.team])
    good, stale = mine.groups.filter(decision="accepted", verdict="verified")
    refused = [mine.groups.get(verdict="unverified"), mine.groups.get(category="security")]
    refused.append(other.groups.get(category="minor_feature"))
    page = client.post(
        "/groups/approve/", {"group": [box(good), f"{stale.pk}:abc", *map(box, refused)]}, follow=True
    )
    assert list(Group.objects.filter(state="approved")) == [good]
    for words in (
        "1 done, 4 not done",
        "changed since you saw it",
        "is unverified",
        "Only accepted",
        "team Web",
    ):
        assert words in page.text
    assert "not done" not in client.get("/").text


def test_the_second_step_reaches_unverified_groups_but_never_escalated_ones(client, signed_in, repositories):
    signed_in()
    chosen = repositories[0].groups.filter(verdict__in=["unverified", "failed"])
    client.post("/groups/approve/", {"group": [box(one) for one in chosen], "despite_verdict": "on"})
    assert Group.objects.get(state="approved").verdict == "unverified"


def test_a_snooze_needs_a_day_to_come(client, signed_in, repositories):
    signed_in()
    values = {"group": box(repositories[0].groups.get(category="security")), "reason": "Freeze"}
    assert "after today" in client.post("/groups/snooze/", values | {"until": "2020-01-01"}, follow=True).text
    client.post("/groups/snooze/", values | {"until": "2999-01-01"})
    assert Hold.objects.get().until.year == 2999


def test_the_count_beside_the_inbox_is_of_what_is_mine(client, signed_in, repositories):
    signed_in("maintainer", [repositories[0].team])
    assert 'Inbox<span class="number">6</span>' in client.get("/runs/").text


def test_a_link_alone_never_selects_anything(client, signed_in, repositories):
    signed_in()
    query = {"show": "accepted", "everything": "1"}
    assert '" checked' not in client.get("/", query).text.partition("<dialog")[0]
    assert client.get("/", query, headers={"HX-Request": "true"}).text.count('" checked') == 6 + 1 + 1


def test_an_upgrade_that_has_only_begun_is_listed(client, signed_in, repositories):
    signed_in()
    Group.objects.all().delete()
    own = f"/repositories/{repositories[0].pk}"
    client.post(f"{own}/upgrade/", {"name": repositories[0].dependencies.first().name})
    for path in ("/?show=working", f"{own}/groups/"):
        assert "Being tried" in client.get(path).text
