"""Which registries may be contacted, with which credentials, and which names are private."""

import base64
import os
import posixpath
import re
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

from runs.ecosystems import catalog, configuration
from runs.errors import UserError

if TYPE_CHECKING:
    from sandbox.values import Access

TOKEN_SECONDS = 300


@dataclass(frozen=True)
class Registry:
    url: str
    ecosystem: str = ""  # "" serves either.
    username: str = ""
    password: str = field(default="", repr=False)
    token: str = field(default="", repr=False)  # Sent as a bearer token, or as the password of `username`.
    token_command: str = field(default="", repr=False)  # Prints a fresh token. Runs on the host.
    private: tuple[str, ...] = ()  # Patterns of the names that come from here alone, such as "@acme/*".
    mirror: bool = False  # It serves public packages too, so only `private` names are kept from OSV.
    default: bool = False
    downloads: tuple[str, ...] = ()  # Further URL prefixes that need the same credentials.

    def serves(self, ecosystem: str) -> bool:
        return self.ecosystem in ("", ecosystem)

    def prefixes(self) -> tuple[str, ...]:
        """Where its credentials go. A Python index keeps its files beside `simple/`, not under it."""
        return (re.sub(r"/\+?simple/$", "/", self.url), *map(address, self.downloads))


class Registries:
    def __init__(self, listed: Sequence[Registry] = (), hosts: Sequence[str] = ()):
        self.listed = tuple(map(_tidy, listed))
        self.hosts = tuple(hosts)
        self._tokens: dict[str, list[tuple[float, str]]] = {}
        self._failed: dict[str, UserError] = {}
        self._renewing = threading.Lock()

    @classmethod
    def from_env(cls, listed: Sequence[Registry] = (), hosts: Sequence[str] = ()) -> "Registries":
        """Adds registries.toml, the environment and the package managers' own settings to `listed`."""
        entries, more_hosts = configuration.read()
        further = [
            Registry(url) for url in os.environ.get("GREENBUMP_REGISTRIES", "").replace(",", " ").split()
        ]
        return cls([*listed, *(Registry(**entry) for entry in entries), *further], [*hosts, *more_hosts])

    def default(self, ecosystem: str) -> str:
        """Its URL, with a final slash and no credentials."""
        chosen = (r.url for r in self.listed if r.default and r.ecosystem == ecosystem)
        return next(chosen, None) or configuration.public(ecosystem)

    def route(self, ecosystem: str, name: str) -> str | None:
        """The registry that a private name belongs to, or None where no pattern matches."""
        normalise = catalog.versions(ecosystem).normalise
        for pattern, url in self.routes(ecosystem).items():
            if fnmatchcase(normalise(name).lower(), normalise(pattern).lower()):
                return url
        return None

    def routes(self, ecosystem: str) -> dict[str, str]:
        """Private name patterns, longest first, each with its registry."""
        routes = {p: r.url for r in reversed(self.listed) if r.serves(ecosystem) for p in r.private}
        return {pattern: routes[pattern] for pattern in sorted(routes, key=len, reverse=True)}

    def scopes(self) -> dict[str, str]:
        """The npm scopes that are private as a whole, such as "@acme", each with its registry."""
        routes = self.routes("javascript").items()
        return {pattern[:-2]: url for pattern, url in routes if re.fullmatch(r"@[^*?/\[]+/\*", pattern)}

    def candidates(self, ecosystem: str, name: str, named: Sequence[str] = ()) -> tuple[str, ...]:
        """Where to look a name up, in order, given the registries that its manifest names."""
        if private := self.route(ecosystem, name):
            return (private,)
        return tuple(dict.fromkeys(self._resolve(ecosystem, url) for url in named or [""]))

    def _resolve(self, ecosystem: str, url: str) -> str:
        """A file that names the public registry means the default one, which may be a mirror of it."""
        if url and (self._lists(url) or not self._is_public(url, ecosystem)):
            return address(url)
        return self.default(ecosystem)

    def public(self, ecosystem: str, name: str, registry: str) -> bool:
        """Whether a name that `registry` serves may be told to a public service."""
        if self.route(ecosystem, name):
            return False
        mirrored = registry.startswith(tuple(r.url for r in self.listed if r.mirror))
        return mirrored or registry == self.default(ecosystem) or self._is_public(registry, ecosystem)

    def allows(self, url: str) -> bool:
        return self._lists(url) or any(origin(url) == origin(self.default(e)) for e in catalog.ECOSYSTEMS)

    def _lists(self, url: str) -> bool:
        site = origin(url)
        return any(site == origin(known) for r in self.listed for known in (r.url, *r.downloads))

    @staticmethod
    def _is_public(url: str, ecosystem: str) -> bool:
        host, public = origin(url)[1], origin(configuration.public(ecosystem))[1]
        if ecosystem == "python":  # Old Pipfiles name the index's former home, under Python's own domain.
            return host in (public, public.replace(".", ".python."))
        return host == public or configuration.is_alias(url)

    def authorization(self, url: str) -> str | None:
        """The Authorization header for a request. The longest matching prefix decides."""
        owners = self._owners()
        matching = [prefix for prefix in owners if address(url).startswith(prefix)]
        return self._header(owners[max(matching, key=len)]) if matching else None

    def access(self) -> "Access":
        """What a sandbox's gateway lets through. Ask anew for each command, so that tokens are fresh."""
        from sandbox.values import Access

        urls = [*map(self.default, catalog.ECOSYSTEMS), *(r.url for r in self.listed)]
        urls += [address(url) for r in self.listed for url in r.downloads]
        credentials = {prefix: self._header(registry) for prefix, registry in self._owners().items()}
        return Access(tuple(dict.fromkeys(urls)), self.hosts, credentials)

    def secrets(self) -> tuple[str, ...]:
        """Every password and token so far, also as it is sent. Longest first, for redaction."""
        found = set()
        for registry in self.listed:
            renewed = [token for _, token in self._tokens.get(registry.token_command, [])]
            for secret in filter(None, [registry.password, registry.token, *renewed]):
                found |= {secret, quote(secret, safe=""), _basic(registry.username, secret)}
            if registry.username and not (registry.password or registry.token or registry.token_command):
                found |= {registry.username, _basic(registry.username, "")}  # A token in the user's place.
        return tuple(sorted(found, key=lambda secret: (-len(secret), secret)))

    def _owners(self) -> dict[str, Registry]:
        guarded = [r for r in reversed(self.listed) if r.username or r.password or r.token or r.token_command]
        return {prefix: registry for registry in guarded for prefix in registry.prefixes()}

    def _header(self, registry: Registry) -> str:
        token = self._renew(registry) if registry.token_command else registry.token
        if registry.username or not token:
            return f"Basic {_basic(registry.username, token or registry.password)}"
        return f"Bearer {token}"

    def _renew(self, registry: Registry) -> str:
        with self._renewing:
            tokens, now = self._tokens.setdefault(registry.token_command, []), time.monotonic()
            if registry.token_command in self._failed:
                raise self._failed[registry.token_command]
            if not tokens or now - tokens[-1][0] > TOKEN_SECONDS:
                try:
                    tokens.append((now, _run_token_command(registry)))
                except UserError as error:  # Or it would run again for every package.
                    self._failed[registry.token_command] = error
                    raise
            return tokens[-1][1]


@lru_cache(maxsize=4096)
def origin(url: str) -> tuple[str, str, int]:
    """Scheme, host and port. Text that is no web address has none of them."""
    try:
        parts = urlsplit(url)
        usual = {"http": 80, "https": 443}[parts.scheme]
        return parts.scheme, parts.hostname or "", parts.port or usual
    except (KeyError, ValueError):
        return "", "", 0


@lru_cache(maxsize=4096)
def address(url: str) -> str:
    """A URL in one spelling: no credentials, query, usual port or dot segments, and a final slash."""
    scheme, host, port = origin(url.strip())
    if not host:
        return re.sub(r"[^/]*@", "", url)
    site = f"[{host}]" if ":" in host else host
    site += "" if (scheme, port) in (("http", 80), ("https", 443)) else f":{port}"
    path = re.sub(r"(?i)%2e", ".", urlsplit(url.strip()).path)
    return f"{scheme}://{site}{posixpath.normpath('/' + path.lstrip('/')).rstrip('/')}/"


def _tidy(registry: Registry) -> Registry:
    """Moves credentials out of the URL, which may then be shown anywhere."""
    if not origin(registry.url.strip())[1]:
        raise UserError(f"The registry {address(registry.url)!r} is not a URL. Begin it with https://.")
    parts = urlsplit(registry.url.strip())
    return replace(
        registry,
        url=address(registry.url),
        username=registry.username or unquote(parts.username or ""),
        password=registry.password or unquote(parts.password or ""),
    )


def _basic(username: str, password: str) -> str:
    return base64.b64encode(f"{username}:{password}".encode()).decode()


def _run_token_command(registry: Registry) -> str:
    import subprocess

    subject, remedy = f"The token command of {registry.url}", "Run it yourself to see why."
    try:
        done = subprocess.run(
            registry.token_command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
    except subprocess.TimeoutExpired:
        raise UserError(f"{subject} took over 60 seconds. {remedy}") from None
    if done.returncode or not re.fullmatch(rb"[!-~]+", done.stdout.strip()):
        raise UserError(f"{subject} printed no token (exit code {done.returncode}). {remedy}")
    return done.stdout.strip().decode()
