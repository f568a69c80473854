"""Finds registries in the operator's settings. A repository's own files are never read here."""

import base64
import functools
import os
import re
import tomllib
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from runs.errors import UserError
from runs.home import home

Entry = dict[str, Any]

FIELDS = {
    **dict.fromkeys(["url", "ecosystem", "username", "password", "token", "token_command"], str),
    **dict.fromkeys(["private", "downloads"], list),
    **dict.fromkeys(["mirror", "default"], bool),
}


def read() -> tuple[list[Entry], list[str]]:
    """The fields of each registry, strongest first, and the further hosts that installs may reach."""
    path = home() / "registries.toml"
    settings = _toml(path)
    tables, hosts = settings.pop("registry", []), settings.pop("hosts", [])
    if settings or not _all(tables, dict) or not _all(hosts, str):
        raise UserError(f"{path} may hold only a list of hosts and [[registry]] tables. Correct it.")
    entries = [_entry(table, path) for table in tables]
    if url := next((url for url in _python_defaults() if url.startswith(("http://", "https://"))), None):
        entries.append({"url": url, "ecosystem": "python", "default": True})
    return [*entries, *_npm_entries()], hosts


@functools.cache
def public(ecosystem: str) -> str:
    """The address of the ecosystem's public registry."""
    urls = import_module("packageurl.contrib.purl2url")
    if ecosystem == "python":
        return str(urljoin(urls.get_repo_url("pkg:pypi/any"), "/simple/"))
    return str(urljoin(urls.get_download_url("pkg:npm/any@1"), "/"))


@functools.cache
def is_alias(url: str) -> bool:
    """Whether this is one of the other names of npm's registry, such as Yarn's."""
    # The library's own patterns also match a company's host that merely begins alike.
    site = re.fullmatch(r"(https?://[a-z]+\.[a-z]+\.(?:com|org))/?", url)
    found = site and import_module("packageurl.contrib.url2purl").url2purl(f"{site[1]}/any/1")
    return bool(found and found.type == "npm")


def _all(values: object, kind: type) -> bool:
    return isinstance(values, list) and all(isinstance(value, kind) for value in values)


def _entry(table: Entry, path: Path) -> Entry:
    for key, value in table.items():
        if key not in FIELDS:
            raise UserError(f"{path}: a registry has no setting {key!r}. Use {', '.join(FIELDS)}.")
        if not (_all(value, str) if FIELDS[key] is list else isinstance(value, FIELDS[key])):
            raise UserError(f"{path}: {key} has the wrong type. Make it a {FIELDS[key].__name__}.")
    if "url" not in table:
        raise UserError(f"{path}: a registry has no url. Give it one.")
    if table.get("ecosystem") not in ("python", "javascript", *([] if table.get("default") else [None])):
        raise UserError(f'{path}: set the registry\'s ecosystem to "python" or "javascript".')
    return {key: tuple(value) if isinstance(value, list) else value for key, value in table.items()}


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError:
        return ""


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}. Correct it.") from None


def _python_defaults() -> Iterator[str]:
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        yield re.sub(r"^[\w-]+=", "", os.environ.get(name, ""))  # uv allows "name=url".
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    for folder in (user, Path("/etc")):
        settings = _toml(folder / "uv/uv.toml")
        yield from (index.get("url", "") for index in settings.get("index", []) if index.get("default"))
        yield settings.get("index-url", "")
    chosen = os.environ.get("PIP_CONFIG_FILE", os.devnull)
    usual = (user / "pip/pip.conf", Path.home() / ".pip/pip.conf", "/etc/pip.conf", "/etc/xdg/pip/pip.conf")
    for path in (chosen, *usual):
        yield from re.findall(r"(?m)^index[-_]url\s*[=:]\s*(\S+)", _text(Path(path)))


def _npm_entries() -> Iterator[Entry]:
    variables = {key.lower(): value for key, value in sorted(os.environ.items()) if value}
    text = _text(Path(variables.get("npm_config_userconfig") or Path.home() / ".npmrc"))
    text = re.sub(r"\$\{(\w+)\}", lambda match: os.environ.get(match[1], ""), text)
    pairs = re.findall(r"(?m)^[ \t]*([^#;=\s]+)[ \t]*=[ \t]*(\S+)", text)
    settings = {key: value.strip("\"'") for key, value in pairs}
    if url := variables.get("npm_config_registry") or settings.get("registry"):
        yield {"url": url, "ecosystem": "javascript", "default": True, **_npm_login(url, settings)}
    for key, url in settings.items():
        if scope := re.fullmatch(r"(@[^:]+):registry", key):
            private = (f"{scope[1]}/*",)
            yield {"url": url, "ecosystem": "javascript", "private": private, **_npm_login(url, settings)}


def _npm_login(url: str, settings: dict[str, str]) -> Entry:
    """npm files credentials under the registry's URL without its scheme, or under a parent of that."""
    prefix = url.partition(":")[2].rstrip("/")
    while prefix.strip("/"):
        if token := settings.get(f"{prefix}/:_authToken"):
            return {"token": token}
        if pair := settings.get(f"{prefix}/:_auth"):
            username, _, password = base64.b64decode(pair + "==").decode().partition(":")
            return {"username": username, "password": password}
        prefix = prefix.rpartition("/")[0]
    return {}
