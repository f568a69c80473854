from datetime import timedelta

import pytest
from django.utils import timezone

from runs.models import Baseline, Event, Evidence, Group, Run
from runs.pipeline.upkeep import retention
from tests.support import fleet


def ago(days):
    return timezone.now() - timedelta(days=days)


def ended(repository, days, state):
    group = fleet.repaired(repository)
    Group.objects.filter(pk=group.pk).update(state=state)
    Run.objects.filter(pk=group.run_id).update(finished_at=days and ago(days))
    return group.run


@pytest.fixture
def repository(db):
    return fleet.fill(1)[0]


def test_old_output_goes_and_decisions_evidence_and_transcript_stay(repository, signed_in, client):
    run = ended(repository, 91, "merged")
    kept = [Group.objects.all(), Run.objects.all(), Evidence.objects.all()]
    before, others = [list(rows.values()) for rows in kept], list(run.events.exclude(kind="output"))
    for _ in range(2):
        retention.drop_old_output(90)
    *events, note = run.events.order_by("pk")
    assert events == others and {"step", "command", "turn"} <= {one.kind for one in events}
    assert note.text == "What the commands printed was removed after 90 days."
    assert [list(rows.values()) for rows in kept] == before
    signed_in()
    assert note.text in client.get(f"/runs/{run.pk}/").text


@pytest.mark.parametrize(
    ("days", "state"), [(89, "merged"), (None, "merged"), *((400, s) for s in Group.LIVE)]
)
def test_a_young_unfinished_or_open_run_keeps_its_output(repository, days, state):
    run = ended(repository, days, state)
    retention.drop_old_output(90)
    assert run.events.filter(kind="output").count() == 2


def test_a_sweep_has_no_group_and_loses_its_output_too(repository):
    sweep = Run.objects.create(repository=repository, kind="sweep", state="finished", finished_at=ago(91))
    Event.objects.create(run=sweep, kind="output", text="installed")
    retention.drop_old_output(90)
    assert [one.kind for one in sweep.events.all()] == ["note"]


def test_only_old_baselines_go(repository):
    for days in (29, 31):
        Baseline.objects.create(repository=repository, key=str(days), data=b"", created_at=ago(days))
    retention.drop_old_baselines(30)
    assert [one.key for one in Baseline.objects.all()] == ["29"]
