"""Asks the OSV API which advisories apply."""

import math
import os
from collections.abc import Iterable
from functools import partial
from urllib.parse import quote

import msgspec

from runs.ecosystems import advisories
from runs.ecosystems.advisories import Record
from runs.ecosystems.cache import Cache
from runs.ecosystems.lookup import Lookup
from runs.ecosystems.registries import origin
from runs.ecosystems.values import Advisory, Request
from runs.ecosystems.web import Client, LookupFailed, each, host_of
from runs.errors import UserError

BATCH = 1000
MAX_PAGES = 50

Query = tuple[str, str, str]  # Ecosystem, name and version. With no version it asks for malicious releases.


class AuditError(UserError):
    """The message is "off" where advisories are switched off."""


class Hit(msgspec.Struct, frozen=True):
    id: str
    modified: str = ""


class Result(msgspec.Struct):
    vulns: list[Hit] | None = None
    next_page_token: str | None = None


class Batch(msgspec.Struct):
    results: list[Result]


def audit(packages: Iterable[Query], lookup: Lookup) -> dict[Query, tuple[Advisory, ...]]:
    """Names that match a private pattern are left out. Raises AuditError."""
    public = (query for query in packages if not lookup.registries.route(*query[:2]))
    found = Osv(lookup.timeout).records(public)
    return {query: advisories.merged(records, *query) for query, records in found.items()}


class Osv:
    def __init__(self, timeout: float):
        self._base = (os.environ.get("GREENBUMP_OSV_URL") or "https://api.osv.dev").strip().rstrip("/")
        self._client = Client(lambda url: origin(url) == origin(self._base), timeout=timeout)
        self._cache = Cache(self._client)

    def records(self, queries: Iterable[Query]) -> dict[Query, list[Record]]:
        if self._base.lower() == "off":
            raise AuditError("off")
        if not origin(self._base)[1]:
            raise AuditError("GREENBUMP_OSV_URL is not a URL. Give the API's base address, or off.")
        try:
            hits = self._hits(list(dict.fromkeys(queries)))
            wanted = list({hit for found in hits.values() for hit in found})
            records = dict(zip(wanted, each(self._record, wanted), strict=True))
        except LookupFailed as error:
            raise AuditError(f"OSV could not be asked: {error}") from None
        return {
            query: [records[hit] for hit in found if not records[hit].withdrawn]
            for query, found in hits.items()
        }

    def _hits(self, queries: list[Query]) -> dict[Query, list[Hit]]:
        hits: dict[Query, list[Hit]] = {query: [] for query in queries}
        pending = [(query, "") for query in queries]
        for _ in range(MAX_PAGES):
            batches = each(self._batch, [pending[at : at + BATCH] for at in range(0, len(pending), BATCH)])
            answered = list(zip(pending, (result for batch in batches for result in batch), strict=True))
            for (query, _token), result in answered:
                hits[query] += [hit for hit in result.vulns or () if query[2] or hit.id.startswith("MAL-")]
            pending = [(query, token) for (query, _token), one in answered if (token := one.next_page_token)]
            if not pending:
                return hits
        raise LookupFailed(f"its answer runs past {MAX_PAGES} pages. Check GREENBUMP_OSV_URL.")

    def _batch(self, pending: list[tuple[Query, str]]) -> list[Result]:
        queries = [
            {"package": {"ecosystem": advisories.OSV_NAMES[ecosystem], "name": name}}
            | {key: value for key, value in (("version", version), ("page_token", token)) if value}
            for (ecosystem, name, version), token in pending
        ]
        url = f"{self._base}/v1/querybatch"
        body = msgspec.json.encode({"queries": queries})
        reply = self._client.fetch(url, {"Content-Type": "application/json"}, body)
        batch: Batch = self._cache.parsed(reply, partial(msgspec.json.decode, type=Batch), url)
        if len(batch.results) != len(pending):
            raise LookupFailed(f"{host_of(url)} left queries unanswered. Try again later.")
        return batch.results

    def _record(self, hit: Hit) -> Record:
        request = Request(f"{self._base}/v1/vulns/{quote(hit.id, safe='')}")
        parse = partial(msgspec.json.decode, type=Record)
        record = self._cache.get(request, parse, Record, math.inf if hit.modified else 0, hit.modified)
        return record or Record(hit.id)
