"""The simple repository API, in JSON and HTML, and a release's core metadata."""

import html
import re
from datetime import UTC, datetime
from functools import lru_cache
from urllib.parse import quote, unquote, urljoin

import msgspec

from runs.ecosystems.python import versions
from runs.ecosystems.values import Details, Listing, Release, Request

ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"
ARCHIVE = re.compile(r"(?i)\.(tar\.(gz|bz2|xz)|tgz|zip)$")
TAG = re.compile(r"""(?i)<(a|meta)\s((?>(?:[^<>"']++|"[^"]*+"|'[^']*+')*))>""")
ATTRIBUTE = re.compile(r"""([\w-]++)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s"']+))?""")


class File(msgspec.Struct, rename="kebab", gc=False):
    filename: str
    url: str = ""
    hashes: dict[str, str] = {}
    requires_python: str | None = None
    yanked: bool | str | None = False
    upload_time: str | None = None


class Page(msgspec.Struct, rename="kebab"):
    files: list[File]
    project_status: dict[str, str | None] = {}


def request(registry: str, name: str, dates: bool) -> Request:
    return Request(f"{registry}{quote(name, safe='')}/", ACCEPT)


def parse(body: bytes, url: str) -> Listing:
    is_json = re.match(rb"\s*\{", body)
    page = msgspec.json.decode(body, type=Page) if is_json else _html_page(body)
    name = versions.normalise(unquote(url.rstrip("/").rpartition("/")[2]))
    by_version: dict[str, list[File]] = {}
    for file in page.files:
        if version := _version(file.filename, name):
            by_version.setdefault(version, []).append(file)
    for version in [version for version in by_version if "+" in version]:  # "==1.0" installs 1.0+cpu too.
        by_version.setdefault(version.partition("+")[0], by_version[version])
    status = page.project_status.get("status") or page.project_status.get("state") or "active"
    notice = "" if status == "active" else f"The project is {status}."
    if not (by_version or notice or is_json or b"links for" in body.lower()):
        raise ValueError("not a package's page")  # A sign-in page must not read as "no such package".
    return Listing(tuple(_release(version, files) for version, files in by_version.items()), notice=notice)


def details_requests(registry: str, name: str, release: Release) -> list[Request]:
    """The metadata beside a wheel often lies on another host, so the index's JSON API is the second try."""
    api = Request(urljoin(registry, f"../pypi/{quote(name, safe='')}/{quote(release.version)}/json"))
    wheel = urljoin(request(registry, name, False).url, release.metadata_url)
    return [Request(wheel, "*/*"), api] if release.metadata_url else [api]


def parse_details(body: bytes, version: str) -> Details:
    from runs.ecosystems.python import metadata

    return metadata.details(body)


def _version(filename: str, name: str) -> str | None:
    if filename.endswith(".whl"):
        spelled = filename.partition("-")[2].partition("-")[0].replace("_", "-")
    elif archive := ARCHIVE.search(filename):
        stem = filename[: archive.start()]
        named = versions.normalise(stem[: len(name) + 1]) == f"{name}-"
        spelled = stem[len(name) + 1 :] if named else stem.rpartition("-")[2]
    else:
        return None
    return _canonical(spelled)


@lru_cache(maxsize=20_000)
def _canonical(spelled: str) -> str | None:
    parsed = versions.key(spelled)
    return str(parsed) if parsed else None


def _release(version: str, files: list[File]) -> Release:
    """One plain loop, since this runs for every file of every package."""
    live = [file for file in files if not file.yanked]
    uploaded, python, wheel, hashes = "", "", "", set()
    for file in live or files:
        if file.upload_time and not "" < uploaded < file.upload_time:
            uploaded = file.upload_time
        if (digest := file.hashes.get("sha256", "")).isalnum():
            hashes.add(f"sha256:{digest}")
        if not wheel and file.filename.endswith(".whl"):
            wheel = f"{file.url.partition('#')[0]}.metadata"
        python = python or file.requires_python or ""
    reason = "" if live else files[0].yanked if isinstance(files[0].yanked, str) else "yanked"
    return Release(version, _moment(uploaded), python, reason, tuple(sorted(hashes)), wheel)


def _moment(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _html_page(body: bytes) -> Page:
    page = Page([], {})
    for tag, inner in TAG.findall(body.decode(errors="replace")):
        fields = {key.lower(): html.unescape(value.strip("\"'")) for key, value in ATTRIBUTE.findall(inner)}
        if fields.get("name") == "pypi:project-status":
            page.project_status["status"] = fields.get("content")
        elif tag.lower() == "a":
            url, _, digest = fields.get("href", "").partition("#")
            filename = unquote(url.partition("?")[0].rpartition("/")[2])
            yanked = fields["data-yanked"] or True if "data-yanked" in fields else False
            hashes = dict([digest.partition("=")[::2]])
            python, time = fields.get("data-requires-python"), fields.get("data-upload-time")
            page.files.append(File(filename, url, hashes, python, yanked, time))
    return page
