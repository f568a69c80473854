from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runs.ecosystems.values import Advisory, Dependency, Details, Finding, Release
from runs.triage.grouping import families, propose
from runs.triage.policy import load_policy
from runs.triage.selection import Rules, select
from runs.triage.values import Hold, Update
from runs.trial.culprits import minimal

NOW = datetime(2027, 1, 2, tzinfo=UTC)
OLD, TOMORROW = NOW - timedelta(days=30), NOW + timedelta(days=1)
FLAW = (Advisory("TEST-1", fixed="1.0.2"),)


def finding(*offers, direct=True, **fields):
    releases = tuple(Release(one, OLD) if isinstance(one, str) else one for one in offers)
    declared = Dependency("python", "acme", "requirements.txt", ".", current="1.0.0", direct=direct)
    return Finding(declared, "outdated", offers=releases, **fields)


def targets(found, policy="", holds=(), **rules):
    chosen = select([found], Rules(load_policy(file=policy), NOW, holds, **rules))
    return [one.target for one in chosen.wanted], [one.updates[0].target for one in chosen.blocked]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("", (["1.1.0", "3.0.0"], [])),
        ('[[ignore]]\npackage = "AC*"\nkinds = ["major"]', (["1.1.0"], ["3.0.0"])),
        ('[[ignore]]\npackage = "acme"\nversions = ">=3"', (["1.1.0", "2.0.0"], [])),
        ('pin = {acme = "<1.1"}', (["1.0.1"], ["3.0.0"])),
        ('runtimes = {python = "3.9"}', (["1.1.0", "2.0.0"], [])),
        ("cooldown_days = 60", ([], ["1.1.0", "3.0.0"])),
    ],
)
def test_each_lane_takes_its_highest_release_that_no_rule_bars(policy, expected):
    assert targets(finding("1.0.1", "1.1.0", "2.0.0", Release("3.0.0", OLD, ">=3.10")), policy) == expected


def test_a_release_that_keeps_the_runtimes_of_ci_goes_before_a_higher_one():
    kept, dropped = Release("1.1.0", OLD, ">=3.8"), Release("1.2.0", OLD, ">=3.10")
    ci = {"tested_on": {("python", "."): ["3.7", "3.8", "3.12"]}}
    refusal = Hold("python", "acme", "1.1.0", "rejected", "No.")
    assert targets(finding(kept, dropped), **ci) == (["1.1.0"], [])
    assert targets(finding(dropped), **ci) == (["1.2.0"], [])
    assert targets(finding(kept, dropped), holds=[refusal], **ci) == (["1.2.0"], [])


def test_a_fix_skips_the_cooldown_and_aims_low_even_for_a_transitive_package():
    offers = ("1.0.1", Release("1.0.2", NOW), "1.1.0", "2.0.0")
    assert targets(finding(*offers, advisories=FLAW)) == (["1.0.2", "2.0.0"], [])
    assert targets(finding(*offers, advisories=FLAW, direct=False)) == (["1.0.2"], [])


def test_a_fix_in_the_next_major_keeps_nothing_within_this_one_away():
    late = (Advisory("TEST-2", fixed="2.0.0"),)
    offers = ("1.0.2", "1.1.0", "2.0.0", "2.1.0")
    assert targets(finding(*offers, advisories=late)) == (["1.1.0", "2.0.0"], [])
    assert targets(finding(*offers, advisories=FLAW + late)) == (["1.0.2", "2.0.0"], [])
    assert targets(finding(*offers, advisories=late, direct=False)) == (["2.0.0"], [])


def test_a_fix_that_is_ignored_or_rejected_gives_way_to_a_later_one():
    found = finding("1.0.2", "1.0.3", "1.1.0", advisories=FLAW)
    assert targets(found, '[[ignore]]\npackage = "acme"\nversions = "==1.0.2"') == (["1.0.3"], [])
    holds = [Hold("python", "acme", version, "rejected") for version in ("1.0.2", "1.1.0")]
    assert (targets(found, holds=holds[:1]), targets(found, holds=holds)) == ((["1.1.0"], []), ([], []))


def test_without_a_date_the_cooldown_counts_from_the_first_sighting():
    undated = finding(Release("1.0.1"))
    assert targets(undated, first_seen=lambda update: NOW) == ([], ["1.0.1"])
    assert targets(undated, first_seen=lambda update: OLD) == (["1.0.1"], [])
    assert select([undated], Rules(load_policy(), NOW)).undated


def test_a_rejection_holds_for_its_version_and_offers_no_lower_one():
    holds = [Hold("python", "acme", "1.0.2", "rejected")]
    assert targets(finding("1.0.1", "1.0.2"), holds=holds) == ([], [])
    assert targets(finding("1.0.2", "1.0.3"), holds=holds) == (["1.0.3"], [])


@pytest.mark.parametrize(
    ("alarm", "found", "wakes"),
    [
        ({"until": TOMORROW}, finding("1.0.1", "1.0.2"), False),
        ({"until": OLD}, finding("1.0.1"), True),
        ({"wakes_on_release": True}, finding("1.0.1"), False),
        ({"wakes_on_release": True}, finding("1.0.1", "1.0.2"), True),
        ({}, finding("1.0.2", advisories=FLAW), True),
        ({"advisories": ("TEST-1",)}, finding("1.0.2", advisories=FLAW), False),
        ({}, finding("2.0.0"), True),
    ],
)
def test_a_snooze_wakes_on_its_date_a_release_or_an_advisory(alarm, found, wakes):
    assert bool(targets(found, holds=[Hold("python", "acme", "1.0.1", "snoozed", **alarm)])[0]) == wakes


def js(name, target="2.0.0", kind="major"):
    return Update("javascript", name, "1.0.0", target, kind)


@pytest.mark.parametrize(
    ("updates", "facts", "policy", "together"),
    [
        ([js("a"), js("b")], {}, "", False),
        ([js("@x/a"), js("@types/x__a")], {}, "", True),
        ([js("a"), js("b")], {"a": Details(requires={"b": "^2"})}, "", True),
        ([js("a"), js("b")], {"a": Details(requires={"b": ">=1"})}, "", False),
        ([js("a"), js("b", "1.1.0", "minor")], {"a": Details(requires={"b": "^1.1"})}, "", False),
        ([js("a"), js("b")], {"a": Details(source="mono"), "b": Details(source="mono")}, "", True),
        ([js("a"), js("b")], {}, '[[group]]\nname = "g"\npackages = ["a", "b"]', True),
    ],
)
def test_what_must_move_together_is_one_family(updates, facts, policy, together):
    known = {(name, "2.0.0"): details for name, details in facts.items()}
    assert len(families(updates, known, load_policy(policy))) == (1 if together else 2)


def test_groups_are_capped_by_class():
    updates = [
        js(f"{kind}{n}", kind=kind)
        for kind, size in (("patch", 31), ("minor", 11), ("major", 2))
        for n in range(size)
    ]
    assert [len(one.families) for one in propose(updates, {}, load_policy())] == [30, 1, 10, 1, 1, 1]


@given(st.data(), st.integers(1, 40))
def test_halving_finds_only_sets_that_fail_and_need_every_member(data, size):
    causes = data.draw(
        st.lists(st.sets(st.integers(0, size - 1), min_size=1, max_size=3), min_size=1, max_size=3)
    )

    def fails(chosen):
        return any(cause <= set(chosen) for cause in causes)

    found = minimal(fails, [], list(range(size)))
    assert found and all(fails(one) and not any(fails(set(one) - {item}) for item in one) for one in found)
