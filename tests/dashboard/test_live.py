import json
import re
import time
from contextlib import ExitStack

import httpx
import pytest
import redis

from dashboard import live
from runs.models import Event, Repository, Run
from runs.pipeline import bell, running
from runs.pipeline.log import RunLog
from tests.support.gitea import eventually
from tests.support.servers import Redis


@pytest.fixture
def run(transactional_db):
    return Run.objects.create(
        repository=Repository.objects.create(name="shop"), kind="upgrade", state="running"
    )


@pytest.fixture
def watch(site, client, signed_in, run):
    signed_in("viewer")
    cookies = {name: cookie.value for name, cookie in client.cookies.items()}
    with httpx.Client(cookies=cookies, trust_env=False, timeout=30) as http, ExitStack() as streams:

        def connect(query="", **headers):
            response = streams.enter_context(
                http.stream("GET", f"{site}/runs/{run.pk}/stream/{query}", headers=headers)
            )
            return response.iter_lines()

        connect.close = streams.close
        yield connect


def say(run, *lines):
    return Event.objects.bulk_create(Event(run=run, kind="output", text=f"{line}\n") for line in lines)


def read(stream, until=None):
    """The log's lines, up to a given one or to the end of the stream."""
    lines = []
    for line in stream:
        if line.startswith("data: "):
            lines += re.findall(r">([^<]+)</div>", json.loads(line[6:])["log"])
            if until in lines:
                break
        elif line == "event: end":
            lines.append("(end)")
    return lines


def test_lines_arrive_while_the_run_goes_on_and_the_stream_ends_with_it(watch, run):
    stream = watch()
    say(run, "<one>")
    assert read(stream, "&lt;one&gt;") == ["&lt;one&gt;"]
    say(run, "two")
    Run.objects.update(state="finished")
    assert read(stream) == ["two", "(end)"]


def test_it_resumes_after_the_last_event_seen(watch, run):
    one, two, _ = say(run, "one", "two", "three")
    Run.objects.update(state="finished")
    assert read(watch(f"?after={one.pk}")) == ["two", "three", "(end)"]
    assert read(watch(f"?after={one.pk}", **{"Last-Event-ID": str(two.pk)})) == ["three", "(end)"]


def test_viewers_who_come_at_different_times_share_a_poller_and_each_see_every_line_once(watch, run):
    lines = [str(number) for number in range(1800)]
    streams = []
    for start in range(0, 1800, 600):
        streams.append(watch())
        say(run, *lines[start : start + 600])
    eventually(lambda: [feed.viewers for feed in list(live._feeds.values())] == [3])
    Run.objects.update(state="finished")
    assert [read(stream) for stream in streams] == [[*lines, "(end)"]] * 3


def test_polling_stops_when_the_last_viewer_leaves(watch, run):
    next(stream := watch())
    assert live._feeds
    stream.close()
    watch.close()
    eventually(lambda: not live._feeds)


def write(run, line):
    with RunLog(run, str, lambda: False, None).writing() as log:
        log.output(f"{line}\n")


def has_listener(url):
    with redis.Redis.from_url(url) as client:
        return client.pubsub_channels()


def test_with_redis_a_workers_lines_and_the_end_arrive_without_polling(
    watch, run, redis_url, settings, monkeypatch
):
    settings.REDIS_URL = redis_url
    monkeypatch.setattr(bell, "MISSED_SECONDS", 3600)
    stream = watch()
    eventually(lambda: has_listener(redis_url))
    for line in ("one", "two"):
        time.sleep(0.5)  # So that the reader is at rest.
        write(run, line)
        assert read(stream, line) == [line]
    time.sleep(0.5)
    running.end(run, Run.State.FINISHED)
    assert read(stream) == ["(end)"]
    eventually(lambda: not has_listener(redis_url))


@pytest.mark.usefixtures("redis_server")  # It skips where there is no Redis.
def test_lines_still_arrive_when_redis_dies(watch, run, settings, monkeypatch):
    monkeypatch.setattr(bell, "MISSED_SECONDS", 3600)
    with Redis() as doomed:
        settings.REDIS_URL = doomed.url()
        stream = watch()
        eventually(lambda: has_listener(doomed.url()))
    write(run, "one")
    assert read(stream, "one") == ["one"]
