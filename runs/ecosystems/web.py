"""HTTP for look-ups: only to allowed hosts, within limits of time and size, and patient with hiccups."""

import os
import resource
import ssl
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, TypeVar
from urllib.parse import unquote, urljoin, urlsplit

import urllib3

from runs.ecosystems.registries import origin
from runs.errors import UserError

T = TypeVar("T")
R = TypeVar("R")

CONNECTIONS = 64
OPEN_FILES = 16 * CONNECTIONS
TIMEOUT_SECONDS = 10.0
MAX_REPLY_BYTES = 128 * 1024 * 1024
MAX_WAIT_SECONDS = 30
ATTEMPTS = 3
REDIRECTS = 5
FAILURES_IN_A_ROW = 10
REST_SECONDS = 30
LARGE_BYTES = 128 * 1024


class LookupFailed(UserError):
    pass


class Unanswered(LookupFailed):
    """The host is down or overloaded, which says nothing of what it has."""


class Hiccup(Exception):
    """Worth another try, after `wait` seconds if the server named a time."""

    def __init__(self, message: str, wait: float = 0):
        super().__init__(message)
        self.wait = wait


@dataclass(frozen=True)
class Reply:
    status: int  # 200, 304 or 404
    etag: str
    body: IO[bytes]  # On disk when it is large, so that many can arrive at once.
    size: int


def each(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    pool = ThreadPoolExecutor(CONNECTIONS)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


class Client:
    def __init__(
        self,
        allows: Callable[[str], bool],
        authorization: Callable[[str], str | None] = lambda url: None,
        timeout: float = TIMEOUT_SECONDS,
    ):
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < OPEN_FILES:  # macOS allows 256 unless asked.
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 < hard < OPEN_FILES else OPEN_FILES, hard))
        self._allows, self._authorization, self._timeout = allows, authorization, timeout
        self._managers: dict[tuple[str, str, int], urllib3.PoolManager] = {}
        self._connecting = threading.Lock()
        self._failures: Counter[str] = Counter()
        self._served: Counter[str] = Counter()
        self._last_failure: dict[str, tuple[float, str]] = {}

    def fetch(self, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Reply:
        """POSTs where there is a body. A host that keeps failing is left alone for a while."""
        host = host_of(url)
        when, cause = self._last_failure.get(host, (0, ""))
        if self._failures[host] >= FAILURES_IN_A_ROW and time.monotonic() - when < REST_SECONDS:
            raise Unanswered(cause)
        attempts, waited = 0, 0.0
        served = self._served[host]
        while True:
            try:
                reply = self._follow(url, headers, body)
                self._failures[host] = 0
                self._served[host] += 1
                return reply
            except Hiccup as hiccup:
                cause, told = f"{host} {hiccup}. Try again later.", hiccup.wait
            # Being told to wait while others are served is a queue, not an outage.
            attempts += not (told and self._served[host] > served)
            served = self._served[host]
            pause = told or 0.2 * attempts
            waited += pause
            if attempts == ATTEMPTS or waited > MAX_WAIT_SECONDS:
                break
            time.sleep(pause)
        self._failures[host] += 1
        self._last_failure[host] = (time.monotonic(), cause)
        raise Unanswered(cause)

    def _follow(self, url: str, headers: Mapping[str, str], body: bytes | None) -> Reply:
        for _ in range(REDIRECTS + 1):
            if not self._allows(url):
                raise LookupFailed(
                    f"{host_of(url)} is not an allowed registry. Add it to GREENBUMP_REGISTRIES."
                )
            try:
                response = self._send(url, headers, body)
                content, size = self._download(response, url)
                if not (location := response.get_redirect_location()):
                    return Reply(_status(response, url), response.headers.get("ETag", ""), content, size)
                url = urljoin(url, location)
            except urllib3.exceptions.SSLError:
                raise LookupFailed(
                    f"{host_of(url)} failed the TLS check. Name its CA in SSL_CERT_FILE."
                ) from None
            except (urllib3.exceptions.ReadTimeoutError, TimeoutError):
                raise Hiccup("timed out") from None
            except (urllib3.exceptions.HTTPError, OSError, ValueError):
                raise Hiccup("could not be reached, or broke off its reply") from None
        raise LookupFailed(f"{host_of(url)} redirects in circles. Check the registry's address.")

    def _send(self, url: str, headers: Mapping[str, str], body: bytes | None) -> urllib3.BaseHTTPResponse:
        headers = {**headers, "Accept-Encoding": "gzip", "User-Agent": "greenbump"}
        if authorization := self._authorization(url):  # Chosen anew at each hop of a redirect.
            headers["Authorization"] = authorization
        with self._connecting:
            if (site := origin(url)) not in self._managers:
                self._managers[site] = _manager(url)
        return self._managers[site].urlopen(
            "GET" if body is None else "POST",
            url,
            body=body,
            headers=headers,
            redirect=False,
            retries=False,
            preload_content=False,
            timeout=self._timeout,
        )

    def _download(self, response: urllib3.BaseHTTPResponse, url: str) -> tuple[IO[bytes], int]:
        content = SpooledTemporaryFile(LARGE_BYTES)  # noqa: SIM115 (the Reply owns it)
        deadline = time.monotonic() + 12 * self._timeout
        while chunk := response.read1(LARGE_BYTES // 2, decode_content=True):
            content.write(chunk)
            if content.tell() > MAX_REPLY_BYTES or time.monotonic() > deadline:
                response.close()
                excess = "for too long" if time.monotonic() > deadline else f"over {MAX_REPLY_BYTES:,} bytes"
                raise LookupFailed(f"{host_of(url)} kept sending {excess}. Check the registry.")
        response.release_conn()
        size = content.tell()
        content.seek(0)
        return content, size


def host_of(url: str) -> str:
    """Safe to show: a URL's path and credentials may be secret."""
    _, host, port = origin(url)
    return (host if port in (80, 443) else f"{host}:{port}") if host else "An address that is not HTTP"


def _status(response: urllib3.BaseHTTPResponse, url: str) -> int:
    status = response.status
    if status in (408, 429) or status >= 500:
        try:
            wait = urllib3.Retry().get_retry_after(response) or 0
        except urllib3.exceptions.InvalidHeader:
            wait = 0
        raise Hiccup("is limiting our requests" if status == 429 else f"answered {status}", wait)
    if status in (401, 403):
        raise LookupFailed(f"{host_of(url)} answered {status}. Set or renew its credentials.")
    if status not in (200, 304, 404, 410):
        raise LookupFailed(f"{host_of(url)} answered {status}. Check its address.")
    return min(status, 404)


def _manager(url: str) -> urllib3.PoolManager:
    # One TLS context for all connections: loading the certificates takes longer than a request.
    context = ssl.create_default_context() if url.startswith("https") else None
    if not (proxy := _proxy(url)):
        return urllib3.PoolManager(maxsize=CONNECTIONS, ssl_context=context)
    login = urllib3.util.parse_url(proxy).auth
    headers = urllib3.make_headers(proxy_basic_auth=unquote(login)) if login else None
    return urllib3.ProxyManager(proxy, proxy_headers=headers, maxsize=CONNECTIONS, ssl_context=context)


def _proxy(url: str) -> str | None:
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    proxy = None if proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"
