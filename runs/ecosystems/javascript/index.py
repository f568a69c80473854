"""The API of an npm registry."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import msgspec

from runs.ecosystems.javascript.documents import string, table
from runs.ecosystems.values import Details, Listing, Release, Request

ABBREVIATED = "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8"
INSTALL_SCRIPTS = ("preinstall", "install", "postinstall")
SHORTHANDS = {"": "github.com", "github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}


# Fields that are not named here are skipped unbuilt, which is most of a large document.
# Those that are named take any type, because old releases hold lists and booleans in them.
class Version(msgspec.Struct, gc=False):
    deprecated: Any = None
    engines: Any = None


class Package(msgspec.Struct):
    versions: dict[str, Version]
    tags: Any = msgspec.field(name="dist-tags", default=None)
    time: Any = None


class Manifests(msgspec.Struct):
    versions: dict[str, msgspec.Raw] = {}


def request(registry: str, name: str, dates: bool) -> Request:
    url = registry + quote(name, safe="@")
    return Request(url) if dates else Request(url, ABBREVIATED)


def parse(body: bytes, url: str) -> Listing:
    package = _decode(body, Package)
    times = table(package.time)
    releases = {
        version: Release(version, _date(times.get(version)), _node(row.engines), _reason(row.deprecated))
        for version, row in package.versions.items()
    }
    latest = releases.get(string(package.tags, "latest"))
    notice = f"deprecated: {latest.withdrawn}" if latest and latest.withdrawn else ""
    return Listing(tuple(releases.values()), latest.version if latest else None, notice)


def details_requests(registry: str, name: str, release: Release) -> Sequence[Request]:
    """Not every registry serves one release alone."""
    whole = request(registry, name, dates=True)
    return Request(f"{whole.url}/{quote(release.version, safe='')}"), whole


def parse_details(body: bytes, version: str) -> Details:
    manifest = _decode(_decode(body, Manifests).versions.get(version, body), dict)
    if manifest.get("version") != version:
        raise ValueError(f"the reply does not describe {version}")
    return Details(
        license=license_of(manifest),
        source=_source(string(manifest, "repository") or string(manifest, "repository", "url")),
        requires=requirements(manifest),
        install_script=has_install_script(manifest),
        peers={
            name: spec for name, spec in table(manifest, "peerDependencies").items() if isinstance(spec, str)
        },
    )


def license_of(manifest: dict[str, Any]) -> str:
    stated = manifest.get("license") or manifest.get("licenses")
    rows = stated if isinstance(stated, list) else [stated]
    return " OR ".join(filter(None, (row if isinstance(row, str) else string(row, "type") for row in rows)))


def requirements(manifest: dict[str, Any]) -> dict[str, str]:
    sections = (
        table(manifest, name) for name in ("peerDependencies", "dependencies", "optionalDependencies")
    )
    return {name: spec for section in sections for name, spec in section.items() if isinstance(spec, str)}


def has_install_script(manifest: dict[str, Any]) -> bool:
    flagged = manifest.get("hasInstallScript") or manifest.get("gypfile")
    return bool(flagged) or any(string(manifest, "scripts", name) for name in INSTALL_SCRIPTS)


def _decode(body: bytes | msgspec.Raw, shape: Any) -> Any:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"not a package document: {error}") from error


def _date(text: Any) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text) if text else None
    except (TypeError, ValueError):
        return None
    return moment.replace(tzinfo=UTC) if moment and not moment.tzinfo else moment


def _node(engines: Any) -> str:
    return string(engines, "node") if engines else ""


def _reason(deprecated: Any) -> str:
    return "" if not deprecated else deprecated if isinstance(deprecated, str) else "deprecated"


def _source(address: str) -> str:
    """The web address for any of the ways to write a repository."""
    address = address.partition("#")[0].removesuffix("/").removesuffix(".git")
    short = re.fullmatch(r"(?:(\w+):)?([\w.-]+/[\w.-]+)", address)
    if short and (host := SHORTHANDS.get(short[1] or "")):
        return f"https://{host}/{short[2]}"
    full = re.fullmatch(r"(?:[\w+]+://)?(?:[^@/]+@)?([\w-]+\.[\w.-]+)(?::\d+/|[:/])(.+)", address)
    return f"https://{full[1]}/{full[2]}" if full else ""
