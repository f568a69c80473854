"""Server-sent events for a run. However many watch it, one poller reads the database and renders once."""

import asyncio
import contextvars
import json
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from asgiref.sync import sync_to_async
from django.db import connections
from django.db.models import Max
from django.template.loader import render_to_string

from dashboard.display import ansi, logs
from runs.models import Event, Run
from runs.pipeline.bell import Listener

T = TypeVar("T")
QUIET_SECONDS = 15  # Proxies close a connection that stays silent for long.
STREAM_SECONDS = 300  # Then the browser connects again, and its login is checked again.
BATCH = 500
KEPT = 40
END = b"event: end\ndata:\n\n"

# All streams share this thread, and so one database connection.
_reader = ThreadPoolExecutor(1, "live")
_feeds: dict[int, "Feed"] = {}


@dataclass(frozen=True)
class Batch:
    last: int
    frame: bytes


async def _ask(read: Callable[..., T], *args: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(_reader, read, *args)


def newest_event(run: int) -> int:
    return Event.objects.filter(run=run).aggregate(last=Max("pk"))["last"] or 0


def _is_active(run: int) -> bool:
    return Run.objects.filter(pk=run, state__in=Run.ACTIVE).exists()


def _read(run: int, after: int, until: int | None = None) -> Batch | None:
    events = Event.objects.filter(run=run, pk__gt=after).order_by("pk")
    rows = list((events.filter(pk__lte=until) if until else events).values_list("pk", "kind", "text")[:BATCH])
    if not rows:
        return None
    kinds = {kind for _, kind, _ in rows}
    lines = [(kind, ansi.lines_of(text)) for _, kind, text in rows if kind != Event.Kind.TURN]
    data = {"log": logs.to_html(lines), "turn": Event.Kind.TURN in kinds}
    if kinds & {Event.Kind.STEP, Event.Kind.TURN} and (row := Run.objects.filter(pk=run).first()):
        data["steps"] = render_to_string("runs/steps.html", {"run": row, "steps": logs.steps_of(row)})
    return Batch(rows[-1][0], f"id: {rows[-1][0]}\ndata: {json.dumps(data)}\n\n".encode())


class Feed:
    def __init__(self, run: int) -> None:
        self.run = run
        self.viewers = 0
        self.last = 0
        self.ended = False
        self.batches: dict[int, Batch] = {}  # By the cursor that each one follows.
        self.changed = asyncio.Event()
        # With a context of its own, because it outlives the request that started it.
        self.poller = asyncio.create_task(self._poll(), context=contextvars.Context())
        self.poller.add_done_callback(lambda _: self._wake())

    def _wake(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()

    async def _poll(self) -> None:
        bell = Listener(self.run)
        try:
            self.last = await _ask(newest_event, self.run)
            self._wake()
            while self.viewers and not self.ended:
                active = await _ask(_is_active, self.run)  # First, so that the read below misses nothing.
                if batch := await _ask(_read, self.run, self.last):
                    self.batches[self.last], self.last = batch, batch.last
                    if len(self.batches) > KEPT:
                        del self.batches[next(iter(self.batches))]
                    self._wake()
                self.ended = not active and not batch
                if active:
                    await bell.wait(behind=bool(batch))
        finally:
            del _feeds[self.run]
            _reader.submit(connections.close_all)
            await bell.close()

    async def after(self, cursor: int) -> Batch | None:
        """A viewer who came late or fell behind reads on alone, until level with the others."""
        return self.batches.get(cursor) or await _ask(_read, self.run, cursor, self.last)


async def stream(run: int, cursor: int) -> AsyncIterator[bytes]:
    await sync_to_async(connections.close_all)()  # The request's own, which would idle until the stream ends.
    feed = _feeds[run] = _feeds.get(run) or Feed(run)
    feed.viewers += 1
    clock = asyncio.get_running_loop().time
    deadline = clock() + STREAM_SECONDS
    try:
        yield b"retry: 1000\n\n"
        while clock() < deadline:
            if cursor < feed.last and (batch := await feed.after(cursor)):
                cursor = batch.last
                yield batch.frame
            elif feed.poller.done():
                yield END if feed.ended else b""
                return
            elif not await _waited(feed.changed):
                yield b":\n\n"
    finally:
        feed.viewers -= 1


async def _waited(event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(QUIET_SECONDS):
            await event.wait()
    return event.is_set()
