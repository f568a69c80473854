"""A forge's web address, and the repositories that lie under it. Nothing here needs credentials."""

import re
from urllib.parse import unquote, urlsplit

from runs.forges.values import Refused

SCP_STYLE = re.compile(r"^([^/:]+):(?!//)/?")
NAME = re.compile(r"(?:(?!\.+/)[\w.-]+/)+(?!\.+$)[\w.-]+", re.ASCII)


def web_address(url: str) -> str:
    """People also paste the API's address."""
    import httpx  # Slow to import, and most commands meet no forge.

    text = re.sub(r"/api/v\d$", "", url.strip().rstrip("/")).replace("//api.github.com", "//github.com", 1)
    try:
        parts = httpx.URL(text)
    except httpx.InvalidURL:
        parts = httpx.URL()
    extra = parts.userinfo or parts.query or parts.fragment
    if parts.scheme not in ("http", "https") or not parts.host or extra:
        raise Refused("That is not a forge's address. Give one like https://github.com, without a password.")
    return str(parts).rstrip("/")


def repo_name(site: str, clone_url: str) -> str | None:
    """The full name behind an HTTP or SSH clone URL, or None if it is not under this web address."""
    try:
        ours, theirs = urlsplit(site), urlsplit(SCP_STYLE.sub(r"ssh://\1/", clone_url.strip()))
        default = 443 if ours.scheme == "https" else 80
        same_site = (theirs.scheme, theirs.port or default) == (ours.scheme, ours.port or default)
    except ValueError:
        return None
    path, prefix = unquote(theirs.path), "/" if theirs.scheme == "ssh" else f"{ours.path}/"
    if theirs.hostname != ours.hostname or not (same_site or theirs.scheme == "ssh"):
        return None
    name = path.removeprefix(prefix).rstrip("/").removesuffix(".git")
    return name if path.startswith(prefix) and NAME.fullmatch(name) else None
