"""An HTTP and HTTPS proxy for installs. It sees every request, and passes only reads of allowed hosts."""

import asyncio
import atexit
import logging
import os
import selectors
import socket
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from sandbox.gateway.authority import Authority
from sandbox.gateway.policy import Named, Policy
from sandbox.gateway.upstream import Reach, Upstream, host_settings
from sandbox.values import Access

MAX_CONNECTIONS = 256
MAX_REFUSED = 50
MAX_HEAD_BYTES = 16 * 1024
TLS_HANDSHAKE = b"\x16"
HOP_HEADERS = ("Connection", "Keep-Alive", "TE", "Trailer", "Transfer-Encoding", "Upgrade")
# With these, a server might take a read for a write, or for a request to another place.
OVERRIDES = (
    "X-HTTP-Method-Override",
    "X-HTTP-Method",
    "X-Method-Override",
    "X-Original-URL",
    "X-Rewrite-URL",
)
NOT_SENT = (
    *HOP_HEADERS,
    *OVERRIDES,
    "Host",
    "Content-Length",
    "Expect",
    "Proxy-Authorization",
    "Proxy-Connection",
)
NOT_RETURNED = (*HOP_HEADERS, "Set-Cookie", "Authorization", "Alt-Svc")

# What a sandbox sends may be any nonsense, and does not belong in the worker's log.
QUIET = logging.Logger(__name__, logging.CRITICAL)


class Gateway:
    """What all commands of one process share: a thread, an authority and warm connections."""

    def __init__(self) -> None:
        self.authority = Authority()
        self.named: Named = {}
        self._upstreams: dict[object, Upstream] = {}
        self._loop = asyncio.SelectorEventLoop(selectors.PollSelector())  # A fork would share an epoll.
        self._pid = os.getpid()
        threading.Thread(target=self._loop.run_forever, name="gateway", daemon=True).start()
        atexit.register(self._close)

    def upstream(self) -> Upstream:
        settings = host_settings()
        return self._upstreams.setdefault(settings, Upstream(*settings))

    def call(self, job: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(job, self._loop).result()

    def _close(self) -> None:
        if os.getpid() == self._pid:
            for upstream in self._upstreams.values():
                self.call(upstream.close())


@cache
def _gateway(pid: int) -> Gateway:
    """A forked worker inherits no thread, so each process has its own."""
    return Gateway()


@contextmanager
def open_passage(access: Access) -> Iterator["Passage"]:
    passage = Passage(_gateway(os.getpid()), access)
    try:
        yield passage
    finally:
        passage.close()


class Passage:
    """One command's way through the gateway."""

    def __init__(self, gateway: Gateway, access: Access) -> None:
        self.certificate = gateway.authority.certificate
        self.refused: list[str] = []
        self._gateway, self._upstream = gateway, gateway.upstream()
        self._policy = Policy(access, self._upstream, gateway.named)
        self._tasks: set[asyncio.Task[None]] = set()

    def serve(self, listener: socket.socket) -> None:
        async def begin() -> None:
            self._spawn(self._accept(listener))

        listener.setblocking(False)
        self._gateway.call(begin())

    def close(self) -> None:
        async def end() -> None:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

        self._gateway.call(end())

    def _spawn(self, job: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(job)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _accept(self, listener: socket.socket) -> None:
        room = asyncio.Semaphore(MAX_CONNECTIONS)
        with listener:
            while await room.acquire():
                client, _ = await asyncio.get_running_loop().sock_accept(listener)
                self._spawn(self._converse(client)).add_done_callback(lambda _: room.release())

    async def _converse(self, client: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        with client, suppress(OSError, ValueError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            tunnel = await _open_tunnel(client)
            secure = tunnel and tunnel.scheme == "https" and tunnel.raw_host
            context = self._gateway.authority.context_for(secure) if secure else None
            server = _Connection(partial(self._answer, tunnel))
            transport, _ = await loop.connect_accepted_socket(server, client.dup(), ssl=context)
            try:
                await server.closed.wait()
            finally:
                if not server.closed.is_set():  # Debian 12's Python raises if TLS has closed already.
                    transport.abort()

    async def _answer(self, tunnel: URL | None, request: web.BaseRequest) -> web.StreamResponse:
        try:
            url = URL(f"{tunnel or request.url.origin()}/{request.rel_url.raw_path_qs[1:]}", encoded=True)
            if url.scheme not in ("http", "https") or not url.raw_host:
                raise ValueError(url)
            reach = await self._policy.admit(url)
        except ValueError:
            return _refusal(400, "This is not a proxy request.")
        if reach is None:
            host = (url.host_port_subcomponent or "")[:260]
            if host not in self.refused and len(self.refused) < MAX_REFUSED:
                self.refused.append(host)
            return _refusal(403, f"Greenbump refused {host}.")
        fetches_git = request.method == "POST" and url.raw_path.endswith("/git-upload-pack")
        if request.method not in ("GET", "HEAD") and not fetches_git:
            return _refusal(405, "Greenbump passes on only read requests.")
        return await self._relay(request, url, reach, await request.read() if fetches_git else None)

    async def _relay(
        self, request: web.BaseRequest, url: URL, reach: Reach, body: bytes | None
    ) -> web.StreamResponse:
        headers = _without(request.headers, NOT_SENT)
        if authorization := self._policy.authorization(url):
            headers["Authorization"] = authorization
        try:
            reply = await self._upstream.send(request.method, url, headers, reach, body)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # Other errors may quote the request or the proxy's address, with their passwords.
            reason = error if isinstance(error, aiohttp.ClientConnectorError) else type(error).__name__
            return _refusal(502, f"Greenbump could not reach {url.host_port_subcomponent}: {reason}")
        async with reply:
            if "Location" in reply.headers:
                await self._policy.follow(url, reply.headers["Location"])
            response = web.StreamResponse(status=reply.status, headers=_without(reply.headers, NOT_RETURNED))
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
            return response


class _Connection(web.Server):
    """Serves one client, and tells when it has gone."""

    def __init__(self, answer: Any) -> None:
        super().__init__(
            answer, handler_cancellation=True, access_log=None, logger=QUIET, auto_decompress=False
        )
        self.closed = asyncio.Event()

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self.closed.set()


async def _open_tunnel(client: socket.socket) -> URL | None:
    """Accepts a CONNECT without dialling anything, and gives the origin that the client then speaks to."""
    loop = asyncio.get_running_loop()
    if await _peek(client) != b"C":
        return None
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        more = await loop.sock_recv(client, MAX_HEAD_BYTES - len(head))
        if not more:
            raise ValueError(head)
        head += more
    _, authority, _ = head.split(b" ", 2)
    await loop.sock_sendall(client, b"HTTP/1.1 200 Connection established\r\n\r\n")
    scheme = "https" if await _peek(client) == TLS_HANDSHAKE else "http"
    return URL(f"{scheme}://{authority.decode()}").origin()


async def _peek(client: socket.socket) -> bytes:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(client, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(client)
    return client.recv(1, socket.MSG_PEEK)


def _without(headers: CIMultiDictProxy[str], names: tuple[str, ...]) -> CIMultiDict[str]:
    kept = headers.copy()
    for name in names:
        kept.popall(name, None)
    return kept


def _refusal(status: int, sentence: str) -> web.Response:
    return web.Response(status=status, text=sentence + "\n")
