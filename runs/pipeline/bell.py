"""Tells web servers through Redis that a run has news. The news is in the database, so none can be lost."""

import asyncio
import time
from functools import cache
from typing import TYPE_CHECKING, Any

from django.conf import settings

if TYPE_CHECKING:
    from redis.asyncio.client import PubSub

# How often a listener looks where no Redis answers, and the most often that it ever does.
POLL_SECONDS = 0.05
MISSED_SECONDS = 2.0  # How late it learns of news whose ring was lost.
REST_SECONDS = 5  # A Redis that failed is left alone this long, so that it slows no log.
IMPATIENT: dict[str, Any] = {"socket_connect_timeout": 1, "socket_timeout": 1}


class Ringer:
    def __init__(self, url: str) -> None:
        from redis import Redis  # Slow to import, and SQLite's users never need it.

        self.client, self.rests_until = Redis.from_url(url, **IMPATIENT), 0.0

    def ring(self, run: int) -> None:
        from redis import RedisError

        try:
            if time.monotonic() > self.rests_until:
                self.client.publish(_channel(run), "")
        except RedisError:
            self.rests_until = time.monotonic() + REST_SECONDS


_ringer = cache(Ringer)


def ring(run: int) -> None:
    if settings.REDIS_URL:
        _ringer(settings.REDIS_URL).ring(run)


class Listener:
    def __init__(self, run: int) -> None:
        self.run, self.rests_until = run, 0.0
        self.rings: PubSub | None = None

    async def wait(self, behind: bool) -> None:
        """Until there may be news. A reader who may be `behind` only pauses."""
        await asyncio.sleep(POLL_SECONDS)
        if not settings.REDIS_URL or time.monotonic() < self.rests_until:
            return
        from redis import RedisError

        try:
            rings = await self._subscribed()
            # The answer to subscribing counts as a ring, which covers the time before it.
            heard = await rings.get_message(timeout=0 if behind else MISSED_SECONDS)
            while heard:
                heard = await rings.get_message(timeout=0)
        except (RedisError, OSError):
            self.rests_until = time.monotonic() + REST_SECONDS
            await self.close()

    async def close(self) -> None:
        rings, self.rings = self.rings, None
        if rings:
            await rings.aclose()

    async def _subscribed(self) -> "PubSub":
        from redis.asyncio import Redis

        if not self.rings:
            self.rings = Redis.from_url(settings.REDIS_URL, **IMPATIENT).pubsub()
            await self.rings.subscribe(_channel(self.run))
        return self.rings


def _channel(run: int) -> str:
    return f"greenbump:run:{run}"
