from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from runs.models import Dependency, Installation, Repository, Sighting
from runs.pipeline import policies
from tests.support import fleet

pytestmark = pytest.mark.django_db
REACT, R_NAMES = '[[ignore]]\npackage = "react"\n', '[[ignore]]\npackage = "r*"\n'
PIN, GROUP = '[pin]\nPydantic = "<0.1"\n', '[[group]]\nname = "all"\npackages = ["*"]\n'


def days_ago(days):
    return timezone.now() - timedelta(days=days)


@pytest.mark.parametrize(
    ("stored", "proposed"),
    [
        ("", REACT),
        (REACT, ""),
        (REACT + R_NAMES, R_NAMES + REACT),
        (REACT, REACT + PIN),
        (PIN, PIN + GROUP),
        (GROUP, GROUP.replace("all", "every")),
        ("", "cooldown_days = 7"),
        ("cooldown_days = 7", "cooldown_days = 0"),
        ("", REACT + '[runtimes]\npython = "3.8"\njavascript = "14"'),
    ],
)
def test_a_preview_misses_nothing_by_judging_only_the_packages_at_stake(monkeypatch, stored, proposed):
    fleet.fill(4)
    Installation.objects.filter(pk=Installation.get().pk).update(policy=stored)
    Dependency.objects.filter(name="react").update(published=days_ago(5))
    for row in Dependency.objects.filter(name="pydantic"):
        Sighting.objects.get_or_create(key=f"python pydantic {row.target}", defaults={"at": days_ago(5)})
    effects = policies.preview_policy(None, proposed)
    monkeypatch.setattr(policies, "_at_stake", lambda rows, *_: rows)
    assert effects and effects == policies.preview_policy(None, proposed)


def test_a_previewed_cooldown_counts_from_the_first_sighting_where_the_dashboard_keeps_watch():
    row = fleet.fill(1)[0].dependencies.filter(status="outdated").first()
    Sighting.objects.create(key=f"{row.ecosystem} {row.name} {row.target}", at=days_ago(5))
    [effect] = policies.preview_policy(None, "cooldown_days = 7")
    assert effect.update.startswith(row.name) and effect.before == "Tried." and "First seen" in effect.after
    assert policies.preview_policy(None, "cooldown_days = 4") == []
    Repository.objects.update(scheduled=False)
    assert policies.preview_policy(None, "cooldown_days = 7") == []


def test_a_preview_asks_nothing_for_each_update():
    fleet.fill(3, dependencies=40)
    with CaptureQueriesContext(connection) as queries:
        assert len(policies.preview_policy(None, '[[ignore]]\npackage = "*"')) > 40
    assert len(queries) < 12
