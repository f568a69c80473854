import re

import pytest

from runs.models import Event
from tests.support import fleet


@pytest.fixture
def run(signed_in):
    signed_in("viewer")
    return fleet.repaired(fleet.fill(1)[0]).run


@pytest.mark.parametrize("per_event", [1, 250, 2500])
def test_a_long_log_comes_in_pieces_that_add_up(client, run, per_event):
    run.events.all().delete()
    lines = [f"line {number}" for number in range(2500)]
    texts = ["\n".join(lines[start : start + per_event]) + "\n" for start in range(0, 2500, per_event)]
    Event.objects.bulk_create(Event(run=run, kind="output", text=text) for text in texts)
    pieces, address = [], [None, f"/runs/{run.pk}/"]
    while address:
        html = client.get(address[1]).text
        pieces.insert(0, re.findall(r'log-output">([^<]*)', html))
        address = re.search(r'hx-get="([^"]+before=[^"]+)"', html)
    assert [len(piece) for piece in pieces] == [500, 1000, 1000]
    assert [line for piece in pieces for line in piece] == lines


def test_search_sees_through_colours_and_names_the_step(client, run):
    html = client.get(f"/runs/{run.pk}/", {"q": "PASSED in"}).context["piece"].html
    assert (
        html == '<div class="log-step">Baseline</div>'
        '<div class="log-output">412 <mark>passed in</mark> 11.2s</div>'
    )


def test_one_step_can_be_shown_alone(client, run):
    html = client.get(f"/runs/{run.pk}/", {"step": run.events.get(text="Trial").pk}).context["piece"].html
    assert "Locked" in html and "pytest" not in html and "Repair" not in html


def test_the_transcript_pairs_calls_with_answers_and_adds_up_the_cost(client, run):
    first, second = client.get(f"/runs/{run.pk}/transcript/").context["exchanges"]
    assert (first.calls[0].answer, first.total, second.total) == (fleet.groups.BEFORE, 0.03, 0.05)


def test_downloads(client, run):
    assert "== Baseline\n$ pytest -q\n....." in client.get(f"/runs/{run.pk}/log.txt").text
    assert len(client.get(f"/runs/{run.pk}/transcript.json").json()) == 2
    assert client.get(f"/runs/{run.pk}/patch").content == bytes(run.evidence.patch)
