"""Makes sense of OSV records: which versions they affect, how badly, and which ones are the same."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from runs.ecosystems import catalog
from runs.ecosystems.values import Advisory

OSV_NAMES = {"python": "PyPI", "javascript": "npm"}
SEVERITIES = ("", "low", "medium", "high", "critical")
MALICIOUS_CODE = "CWE-506"


class Range(msgspec.Struct):
    type: str = ""
    events: list[dict[str, str]] = []


class Affected(msgspec.Struct):
    package: dict[str, str] = {}
    ranges: list[Range] | None = None
    versions: list[str] | None = None
    severity: list[dict[str, str]] | None = None


class Record(msgspec.Struct):
    id: str
    aliases: list[str] | None = None
    withdrawn: str | None = None
    summary: str = ""
    details: str = ""
    severity: list[dict[str, str]] | None = None
    affected: list[Affected] | None = None
    database_specific: dict[str, Any] | None = None


def merged(records: Iterable[Record], ecosystem: str, name: str, version: str) -> tuple[Advisory, ...]:
    """One advisory for each chain of aliases, worst first."""
    families: list[tuple[set[str], list[Record]]] = []
    for record in records:
        ids, members = {record.id, *(record.aliases or ())}, [record]
        for family in [family for family in families if family[0] & ids]:
            families.remove(family)
            ids |= family[0]
            members += family[1]
        families.append((ids, members))
    found = (_advisory(ids, members, ecosystem, name, version) for ids, members in families)
    return tuple(sorted(found, key=lambda one: (not one.malicious, -SEVERITIES.index(one.severity), one.id)))


def affects(record: Record, ecosystem: str, name: str, version: str) -> bool:
    key = catalog.versions(ecosystem).key
    if (ours := key(version)) is None:
        return False
    for entry in _entries(record, ecosystem, name):
        if any(key(listed) == ours for listed in entry.versions or ()):
            return True
        if any(_within(span, ecosystem, ours) for span in entry.ranges or () if span.type != "GIT"):
            return True
    return False


def _entries(record: Record, ecosystem: str, name: str) -> Iterator[Affected]:
    normalise = catalog.versions(ecosystem).normalise
    for entry in record.affected or ():
        same = normalise(entry.package.get("name", "")) == normalise(name)
        if same and entry.package.get("ecosystem") == OSV_NAMES[ecosystem]:
            yield entry


def _within(span: Range, ecosystem: str, ours: Any) -> bool:
    key = catalog.versions(ecosystem).key
    events = [(kind, edge) for event in span.events for kind, edge in event.items()]
    inside = ("introduced", "0") in events
    order = {"fixed": 0, "introduced": 1, "last_affected": 2}
    edges = [(key(edge), order[kind], kind) for kind, edge in events if kind in order and edge != "0"]
    for edge, _, kind in sorted(edge for edge in edges if edge[0] is not None):
        if ours > edge or (ours == edge and kind != "last_affected"):
            inside = kind == "introduced"
    return inside


def _advisory(ids: set[str], records: list[Record], ecosystem: str, name: str, version: str) -> Advisory:
    records.sort(key=lambda record: (not record.id.startswith("GHSA-"), record.id))  # Those say the most.
    summaries = [*(record.summary for record in records), *(record.details for record in records)]
    weaknesses = [str((record.database_specific or {}).get("cwe_ids")) for record in records]
    return Advisory(
        records[0].id,
        tuple(sorted(ids - {records[0].id})),
        " ".join(next(filter(None, summaries), "").split())[:200],
        max(map(_severity, records), key=SEVERITIES.index),
        _first_fixed(records, ecosystem, name, version),
        any(one.startswith("MAL-") for one in ids) or any(MALICIOUS_CODE in listed for listed in weaknesses),
    )


def _first_fixed(records: list[Record], ecosystem: str, name: str, version: str) -> str | None:
    """Where aliases disagree, the first version that satisfies them all, or else the latest one named."""
    key = catalog.versions(ecosystem).key
    entries = (entry for record in records for entry in _entries(record, ecosystem, name))
    spans = (span for entry in entries for span in entry.ranges or () if span.type != "GIT")
    named = {event["fixed"] for span in spans for event in span.events if "fixed" in event}
    ours = key(version)
    later = sorted((one for one in named if None not in (ours, key(one)) and key(one) > ours), key=key)
    clean = (one for one in later if not any(affects(record, ecosystem, name, one) for record in records))
    return next(clean, later[-1] if later else None)


def _severity(record: Record) -> str:
    label = str((record.database_specific or {}).get("severity", "")).lower().replace("moderate", "medium")
    if label and label in SEVERITIES:
        return label
    scores = record.severity or [score for entry in record.affected or () for score in entry.severity or ()]
    return max(map(_rating, scores), key=SEVERITIES.index, default="")


def _rating(score: dict[str, str]) -> str:
    import cvss

    scale = {"CVSS_V2": cvss.CVSS2, "CVSS_V3": cvss.CVSS3, "CVSS_V4": cvss.CVSS4}.get(score.get("type", ""))
    try:
        rating = str(scale(score.get("score", "")).severities()[0]).lower() if scale else ""
    except cvss.CVSSError:
        return ""
    return rating if rating in SEVERITIES else ""
