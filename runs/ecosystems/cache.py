"""Parsed replies on disk, shared by every process that has the same home."""

import fcntl
import hashlib
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, TypeVar

import msgspec

from runs.ecosystems.values import Request
from runs.ecosystems.web import LARGE_BYTES, Client, LookupFailed, Reply, host_of
from runs.home import home

T = TypeVar("T")

FORMAT = "1"  # Raise it when a parser changes what it makes of the same reply.
MISSING_SECONDS = 900  # The longest that a 404 is believed.


class Entry(msgspec.Struct):
    fetched: float
    etag: str
    value: bytes | None  # None where the server has no such thing.


class Cache:
    def __init__(self, client: Client):
        self._client = client
        # One thread parses all large replies, since each thread keeps the most memory that it ever used.
        self._large = ThreadPoolExecutor(1)
        self._folder = home() / "cache" / "lookups"

    def get(
        self, request: Request, parse: Callable[[bytes], T], kind: type[T], max_age: float, tag: str = ""
    ) -> T | None:
        """None where the server has no such thing. An entry older than `max_age` is revalidated."""
        with self._locked(request, tag) as file:
            entry, value = _load(file.read(), kind)
            believed = max_age if value else min(max_age, MISSING_SECONDS)
            if entry and 0 <= time.time() - entry.fetched < believed:
                return value
            etag = entry.etag if entry and value else ""
            headers = {"Accept": request.accept} | ({"If-None-Match": etag} if etag else {})
            reply = self._client.fetch(request.url, headers)
            if not (etag and reply.status == 304):
                etag = reply.etag
                value = None if reply.status == 404 else self.parsed(reply, parse, request.url)
            packed = msgspec.msgpack.encode(value) if value else None
            file.seek(0)
            file.truncate()
            file.write(msgspec.msgpack.encode(Entry(time.time(), etag, packed)))
            return value

    @contextmanager
    def _locked(self, request: Request, tag: str) -> Iterator[IO[bytes]]:
        name = hashlib.sha256("\n".join([FORMAT, request.url, request.accept, tag]).encode()).hexdigest()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with os.fdopen(os.open(self._folder / name, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)  # Whoever comes second waits for the first one's answer.
                yield file
        except OSError as error:
            raise LookupFailed(
                f"{self._folder}: {error.strerror}. Make it writable, or move GREENBUMP_HOME."
            ) from None

    def parsed(self, reply: Reply, parse: Callable[[bytes], T], url: str) -> T:
        def read() -> T:
            with reply.body:
                return parse(reply.body.read())

        try:
            return self._large.submit(read).result() if reply.size > LARGE_BYTES else read()
        except (ValueError, TypeError, AttributeError, RecursionError, msgspec.MsgspecError):
            raise LookupFailed(
                f"{host_of(url)} answered nonsense. Check its address, or try later."
            ) from None


def _load(data: bytes, kind: type[T]) -> tuple[Entry | None, T | None]:
    """A file that is new, or that a crash cut short, is a miss."""
    try:
        entry = msgspec.msgpack.decode(data, type=Entry)
        return entry, None if entry.value is None else msgspec.msgpack.decode(entry.value, type=kind)
    except msgspec.MsgspecError:
        return None, None
