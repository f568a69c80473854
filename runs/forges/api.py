"""HTTP for all forges: errors, rate limits, redirects, retries, conditional requests and paging."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
import msgspec

from runs.forges.fence import before_write
from runs.forges.values import RateLimited, Refused, Unavailable
from runs.redact import Redactor

T = TypeVar("T")
Query = Mapping[str, str | int]

READ_RETRIES = (0.2, 1)  # Seconds before each. A write is never repeated: it may have happened.
MOST_REDIRECTS, MOST_PAGES = 5, 2_000
LONGEST_ANSWER_SECONDS = 120
LARGEST_ANSWER, CACHE_BYTES, LOG_BYTES = 32 * 2**20, 32 * 2**20, 256 * 2**10
REMEDIES = {
    401: "Enter a valid token.",
    403: "Give the token's account access, and the token the permission for this.",
    404: "Check the name, and that the token may see it.",
}


@dataclass(frozen=True)
class Answer:
    body: bytes
    etag: str = ""
    next_page: str = ""


class Api:
    def __init__(
        self,
        url: str,
        authorization: Callable[[str], str],
        page_size: Query,
        headers: Mapping[str, str],
        quota: Callable[[str], str] = lambda _: "",
    ) -> None:
        """For an address, `authorization` gives that header, and `quota` whose rate limit applies."""
        self._url, self._authorization, self._page_size = url, authorization, page_size
        self._host = httpx.URL(url).netloc.decode()
        self._client = httpx.Client(headers={"User-Agent": "greenbump", **headers}, timeout=30)
        self._cache: OrderedDict[str, Answer] = OrderedDict()
        self._cached_bytes = 0
        self._lock = threading.Lock()
        self._quota = quota
        self._limited_until: dict[str, datetime] = {}

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, shape: type[T], query: Query | None = None) -> T:
        return self._decode(self._read(httpx.URL(self._url + path, params=query)), shape)

    def pages(self, path: str, shape: type[T], query: Query | None = None) -> Iterator[T]:
        url = httpx.URL(self._url + path, params={**self._page_size, **(query or {})})
        for _ in range(MOST_PAGES):
            answer = self._read(url)
            yield self._decode(answer, shape)
            if not answer.next_page:
                return
            # Only the link's query: behind a proxy its host may be wrong, and the token must not follow it.
            url = url.copy_merge_params(httpx.URL(answer.next_page).params)
        raise Unavailable(f"{self._host} lists more than {MOST_PAGES:,} pages at {path}. Ask for less.")

    def items(self, path: str, shape: type[list[T]], query: Query | None = None) -> Iterator[T]:
        return (item for page in self.pages(path, shape, query) for item in page)

    def write(self, method: str, path: str, body: object, shape: type[T]) -> T:
        return self._decode(self.send(method, self._url + path, body), shape)

    def tell(self, method: str, path: str, body: object = None) -> None:
        self.send(method, self._url + path, body)

    def log(self, path: str) -> str:
        """The end of a plain text answer, or "" if it never existed or has expired."""
        with absent(404, 410):
            return self.send("GET", self._url + path, tail=True).body.decode(errors="replace")
        return ""

    def send(
        self,
        method: str,
        url: str | httpx.URL,
        body: object = None,
        headers: Mapping[str, str] = {},
        tail: bool = False,
    ) -> Answer:
        """One request to a full address on this forge. A 304 comes back with an empty body."""
        if (until := self._limited_until.get(self._quota(str(url)))) and datetime.now(UTC) < until:
            raise self._limited(until)
        headers = {"Authorization": headers.get("Authorization") or self._authorization(str(url)), **headers}
        if method != "GET":
            before_write.get()()
        request = self._client.build_request(method, url, json=body, headers=headers)
        try:
            with closing(self._follow(request)) as response:
                data = self._body(response, tail)
        except httpx.HTTPError as error:
            cause = _redacted(str(error), request) or type(error).__name__
            raise Unavailable(
                f"{self._host} did not answer ({cause}). Check its address, or retry."
            ) from None
        if not response.is_success and response.status_code != 304:
            raise self._failure(request, response, data)
        return Answer(data, response.headers.get("etag", ""), response.links.get("next", {}).get("url", ""))

    def _follow(self, request: httpx.Request) -> httpx.Response:
        """httpx drops the Authorization header when it builds the next request for another host."""
        for _ in range(MOST_REDIRECTS):
            response = self._client.send(request, stream=True)
            onward = response.next_request
            if onward is None:
                return response
            response.close()
            elsewhere = onward.url.netloc != request.url.netloc
            if request.method != "GET" and (onward.method != request.method or elsewhere):
                break  # As a GET, the write would seem to succeed.
            request = onward
        raise Refused(
            f"{self._host} redirects {request.url.path}. Use the current address.", response.status_code
        )

    def _body(self, response: httpx.Response, tail: bool) -> bytes:
        data, deadline = bytearray(), time.monotonic() + LONGEST_ANSWER_SECONDS
        for chunk in response.iter_bytes():
            data += chunk
            if tail and len(data) > LOG_BYTES:  # At a line's start, so that no secret is left in part.
                del data[: data.find(b"\n", -LOG_BYTES) + 1 or len(data) - LOG_BYTES]
            if len(data) > LARGEST_ANSWER or time.monotonic() > deadline:
                raise Unavailable(f"An answer from {self._host} is too large or too slow. Retry later.")
        return bytes(data)

    def _read(self, url: httpx.URL) -> Answer:
        for pause in READ_RETRIES:
            try:
                return self._conditionally(url)
            except RateLimited:
                raise
            except Unavailable:
                time.sleep(pause)
        return self._conditionally(url)

    def _conditionally(self, url: httpx.URL) -> Answer:
        known = self._cache.get(str(url))
        answer = self.send("GET", url, headers={"If-None-Match": known.etag} if known else {})
        if known and not answer.body:
            answer = Answer(known.body, known.etag, answer.next_page or known.next_page)
        # A full last page keeps its ETag when a new page opens after it, so it is never cached.
        if answer.etag and (answer.next_page or not self._may_be_full(url, answer)):
            self._remember(str(url), answer)
        return answer

    def _may_be_full(self, url: httpx.URL, answer: Answer) -> bool:
        size = next((int(size) for name, size in self._page_size.items() if name in url.params), 0)
        return (
            bool(size)
            and answer.body.startswith(b"[")
            and len(self._decode(answer, list[msgspec.Raw])) >= size
        )

    def _remember(self, key: str, answer: Answer) -> None:
        with self._lock:
            self._cached_bytes += len(answer.body) - len(self._cache.pop(key, Answer(b"")).body)
            self._cache[key] = answer
            while self._cached_bytes > CACHE_BYTES:
                self._cached_bytes -= len(self._cache.popitem(last=False)[1].body)

    def _decode(self, answer: Answer, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(answer.body, type=shape)
        except ValueError as error:
            remedy = "Check the forge's address and kind."
            raise Unavailable(
                f"{self._host} sent an answer that cannot be read ({error}). {remedy}"
            ) from None

    def _failure(
        self, request: httpx.Request, response: httpx.Response, data: bytes
    ) -> Refused | Unavailable:
        status = response.status_code
        said = _redacted(_message(data), request)[:300] or response.reason_phrase
        spent = "retry-after" in response.headers or response.headers.get("x-ratelimit-remaining") == "0"
        if status == 429 or (status == 403 and (spent or "rate limit" in said.lower())):
            until = self._limited_until[self._quota(str(request.url))] = _wake_time(response.headers)
            return self._limited(until)
        if status >= 500 or status == 408:
            return Unavailable(f"{self._host} is failing ({status} {said}). Retry later.")
        what = f"{self._host} refused {request.method} {request.url.path} ({status} {said})."
        return Refused(f"{what} {REMEDIES.get(status, 'Put that right, then retry.')}", status)

    def _limited(self, until: datetime) -> RateLimited:
        return RateLimited(f"{self._host} is limiting our requests. Retry after {until:%H:%M:%S} UTC.", until)


class absent(AbstractContextManager[None]):
    """Ends a block quietly on a refusal with one of these statuses. A rate limit is never a refusal."""

    def __init__(self, *statuses: int) -> None:
        self._statuses = statuses

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        return isinstance(error, Refused) and error.status in self._statuses


def _redacted(text: str, request: httpx.Request) -> str:
    return " ".join(Redactor(request.headers.get("authorization", "").split()[1:])(text).split())


def _message(data: bytes) -> str:
    try:
        body = msgspec.json.decode(data, type=dict[str, Any])
    except ValueError:
        return ""
    errors = body.get("errors") if isinstance(body.get("errors"), list) else None
    reasons = [error.get("message") if isinstance(error, dict) else error for error in errors or []]
    return ": ".join(str(part) for part in [body.get("message") or body.get("error"), *reasons] if part)


def _wake_time(headers: httpx.Headers) -> datetime:
    now, told = datetime.now(UTC), headers.get("retry-after", "")
    spent = headers.get("x-ratelimit-remaining") == "0"
    reset = headers.get("x-ratelimit-reset" if spent else "ratelimit-reset", "")
    seconds = 60.0
    with suppress(ValueError):
        if told.isdecimal():
            seconds = int(told)
        elif told:
            seconds = parsedate_to_datetime(told).timestamp() - now.timestamp()
        elif reset:
            seconds = int(reset) - now.timestamp()
    return now + timedelta(seconds=min(max(seconds, 1), 86_400))
