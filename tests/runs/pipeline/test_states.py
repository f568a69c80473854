"""Changes of state that need no sandbox."""

from datetime import timedelta

import pytest
from django.utils import timezone

from runs.models import Group, Repository, Run
from runs.pipeline import publish
from runs.pipeline.report import morning_report

pytestmark = pytest.mark.django_db


@pytest.fixture
def repository():
    return Repository.objects.create(name="one", location="/one")


def test_a_group_that_was_merged_since_it_was_read_is_not_withdrawn(repository):
    group = Group.objects.create(repository=repository, state="published")
    Group.objects.update(state="merged")
    publish.withdraw(group, "The base branch no longer needs this upgrade.")
    assert Group.objects.get().state == "merged"


@pytest.mark.parametrize(
    ("kind", "alarms"), [("sweep", 1), ("first_pass", 1), ("evaluation", 0), ("replay", 0)]
)
def test_a_stopped_sweep_is_an_alarm_and_a_stopped_evaluation_is_none(repository, kind, alarms):
    now = timezone.now()
    Run.objects.create(repository=repository, kind=kind, state="stopped", error="No money.", finished_at=now)
    assert len(morning_report(now - timedelta(hours=1)).alarms) == alarms
