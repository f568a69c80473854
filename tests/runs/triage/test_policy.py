from datetime import UTC, datetime

import pytest

from runs.errors import UserError
from runs.triage.importing import offer
from runs.triage.policy import load_policy
from runs.triage.schedule import next_sweep
from tests.support.repos import lay

NOW = datetime(2027, 1, 2, 12, tzinfo=UTC)


def test_a_later_layer_wins_and_is_named():
    policy = load_policy(
        "cooldown_days = 7\n[budget]\nattempts = 3", "cooldown_days = 1", "[budget]\nturns = 9"
    )
    assert (policy.cooldown_days, policy.budget.attempts, policy.budget.turns) == (1, 3, 9)
    assert [policy.source(key) for key in ("cooldown_days", "budget.attempts", "schedule")] == [
        "greenbump.toml",
        "the fleet's policy",
        "the defaults",
    ]


def test_a_repository_adds_to_the_fleets_rules():
    policy = load_policy('[[ignore]]\npackage = "a"', '[[ignore]]\npackage = "b"')
    assert [policy.source("ignore", rule) for rule in policy.ignore] == [
        "the fleet's policy",
        "greenbump.toml",
    ]


def test_a_project_overrides_the_shared_settings():
    policy = load_policy(
        file='runtime = "3.11"\nenv = {A = "1"}\n[projects."./web/"]\nruntime = "20"\nenv = {B = "2"}'
    )
    assert (policy.overrides("web").runtime, policy.overrides("web").env) == ("20", {"A": "1", "B": "2"})
    assert policy.overrides(".").runtime == "3.11"


def test_a_file_saved_on_windows_reads_the_same():
    assert load_policy(file="\ufeffcooldown_days = 5\r\n[budget]\r\nattempts = 1\r\n").budget.attempts == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[budget]\natempts = 1", "`budget.atempts` is not a setting. Did you mean `attempts`?"),
        ("cooldown_days = -1", "`cooldown_days`"),
        ('schedule = "sometimes"', "cron line"),
        ('timezone = "Mars/Olympus"', "Europe/Berlin"),
        ('services = ["mysql"]', "'postgres' or 'redis'"),
        ('[pin]\ndjango = "below five"', "`pin.django`"),
        ('[[ignore]]\npackage = "a"\nversions = "the new ones"', "`ignore.0.versions`"),
        ("a = ", "line 1|end of document"),
        ("a = " + "[" * 5000, "Correct the TOML"),
        ("#" * 300_000, "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_file(text, words):
    with pytest.raises(UserError, match=words.replace("?", r"\?")) as raised:
        load_policy(file=text)
    assert "greenbump.toml" in str(raised.value)


def test_weekly_sweeps_are_spread_over_weekday_nights():
    times = [next_sweep(load_policy(), f"repository-{number}", NOW) for number in range(200)]
    assert {time.isoweekday() for time in times} == {1, 2, 3, 4, 5}
    assert max(time.hour for time in times) == 5 and len(set(times)) > 180


def test_a_cron_line_follows_its_time_zone():
    policy = load_policy('schedule = "0 3 * * *"\ntimezone = "Asia/Tokyo"')
    assert next_sweep(policy, "", NOW) == datetime(2027, 1, 2, 18, tzinfo=UTC)
    assert next_sweep(load_policy('schedule = "off"'), "", NOW) is None


DEPENDABOT = """version: 2
updates:
  - package-ecosystem: pip
    directory: /
    schedule: {interval: daily}
    cooldown: {default-days: 5}
    ignore:
      - {dependency-name: django, versions: ["5.x"]}
      - {dependency-name: "boto*", update-types: ["version-update:semver-patch"]}
    groups:
      tests: {patterns: ["pytest*"]}
  - {package-ecosystem: docker, directory: /}
"""
RENOVATE = """{ // JSON5
  extends: ["config:recommended"], minimumReleaseAge: "2 weeks", ignoreDeps: ["left-pad"],
  packageRules: [
    {matchPackageNames: ["react"], allowedVersions: "<19"},
    {matchPackageNames: ["@babel/**"], groupName: "babel"},
    {matchDepTypes: ["devDependencies"], enabled: false},
  ],
}"""


def test_dependabots_rules_carry_over(tmp_path):
    found = offer(lay(tmp_path, {".github/dependabot.yml": DEPENDABOT}))
    policy = load_policy(page=found["policy"])
    assert [(rule.package, rule.versions, rule.kinds) for rule in policy.ignore] == [
        ("django", "==5.*", ()),
        ("boto*", "", ("patch",)),
    ]
    assert (policy.cooldown_days, policy.group[0].packages) == (5, ("pytest*",))
    assert [line.split(",")[0] for line in found["left_out"]] == ["pip: schedule", "docker: all of it"]


def test_renovates_rules_carry_over_and_none_is_widened(tmp_path):
    found = offer(lay(tmp_path, {"renovate.json5": RENOVATE}))
    policy = load_policy(page=found["policy"])
    assert (policy.cooldown_days, policy.pin, policy.group[0].packages) == (
        14,
        {"react": "<19"},
        ("@babel/*",),
    )
    assert [rule.package for rule in policy.ignore] == ["left-pad"]
    assert found["left_out"] == ["extends", "packageRules[2], which matches by matchDepTypes"]


def test_a_broken_bot_configuration_offers_nothing_and_says_why(tmp_path):
    assert offer(tmp_path) == {}
    found = offer(lay(tmp_path, {"renovate.json": "[1, 2"}))
    assert found["policy"] == "" and "cannot be read" in found["left_out"][0]
