"""A release's licence, links and requirements, from core metadata or an index's JSON API."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec
from packaging.metadata import parse_email

from runs.ecosystems.python import versions
from runs.ecosystems.python.declarations import REQUIREMENT
from runs.ecosystems.values import Details

FORGE = re.compile(
    r"https?://(www\.)?(github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)/(?!sponsors/)[^/]+/[^/#?]+"
)


class Info(msgspec.Struct):
    name: str
    license: str | None = None
    license_expression: str | None = None
    classifiers: list[str] | None = None
    home_page: str | None = None
    project_urls: dict[str, str] | None = None
    requires_dist: list[str] | None = None


def details(body: bytes) -> Details:
    fields: Any = msgspec.json.decode(body).get("info") if body.startswith(b"{") else parse_email(body)[0]
    info = msgspec.convert(fields, Info)
    links = {re.sub(r"[^a-z]", "", label.lower()): url for label, url in (info.project_urls or {}).items()}
    source = _link(links, ("source", "sourcecode", "repository", "code", "github"))
    forges = (FORGE.match(url) for url in [source, info.home_page or "", *links.values()])
    return Details(
        _license(info),
        source or next((forge[0] for forge in forges if forge), ""),
        _link(links, ("changelog", "changes", "releasenotes", "history", "whatsnew", "news", "releases")),
        _requires(info.requires_dist or []),
    )


def _link(links: dict[str, str], labels: Iterable[str]) -> str:
    return next((links[label] for label in labels if links.get(label, "").startswith("http")), "")


def _license(info: Info) -> str:
    text = (info.license or "").strip()
    is_name = len(text) <= 80 and "\n" not in text  # Some put the whole licence here.
    short = text if is_name and text != "UNKNOWN" else ""
    named = [
        label.rpartition(" :: ")[2] for label in info.classifiers or [] if label.startswith("License ::")
    ]
    return info.license_expression or short or " OR ".join(named)


def _requires(requirements: list[str]) -> dict[str, str]:
    """Extras are left out. A name with a range for each marker gets them as alternatives."""
    ranges: dict[str, list[str]] = {}
    for match in filter(None, map(REQUIREMENT.fullmatch, requirements)):
        if "extra" not in match["marker"]:
            ranges.setdefault(versions.normalise(match["name"]), []).append((match["spec"] or "").strip())
    return {name: " || ".join(specs) if all(specs) else "" for name, specs in ranges.items()}
