"""The gateway's own connections: pooled, verified with the host's CA bundle, and through the host's proxy."""

import asyncio
import ipaddress
import os
import socket
import ssl
from collections.abc import Mapping
from enum import IntEnum
from functools import cache, partial
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from yarl import URL

CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS")
TIMEOUT = aiohttp.ClientTimeout(sock_connect=30, sock_read=300)


class Reach(IntEnum):
    """How close to the worker an address is. A page can open no address closer than its own."""

    PUBLIC = 0
    PRIVATE = 1
    LOOPBACK = 2
    ANY = 3  # Link-local too, where clouds serve their metadata. Only an admin can name these.

    @classmethod
    def of(cls, address: str) -> "Reach":
        ip = ipaddress.ip_address(address)
        ip = getattr(ip, "ipv4_mapped", None) or ip
        if ip.is_link_local:
            return cls.ANY
        if ip.is_loopback or ip.is_unspecified:
            return cls.LOOPBACK
        return cls.PUBLIC if ip.is_global else cls.PRIVATE


def host_settings() -> tuple[frozenset[str], frozenset[tuple[str, str]]]:
    bundles = frozenset(filter(None, map(os.environ.get, CA_VARIABLES)))
    return bundles, frozenset(getproxies_environment().items())


@cache
def _trust(bundles: frozenset[str]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    for bundle in bundles - {ssl.get_default_verify_paths().cafile}:
        if os.access(bundle, os.R_OK):
            context.load_verify_locations(bundle)
    return context


def _socket_within(reach: Reach, address: aiohttp.AddrInfoType) -> socket.socket:
    """Checks the address that is really dialled, since a name may resolve differently the second time."""
    family, kind, protocol, _, (ip, *_) = address
    if Reach.of(ip) > reach:
        raise PermissionError(f"{ip} is an internal address")
    return socket.socket(family, kind, protocol)


class Upstream:
    def __init__(self, bundles: frozenset[str], proxies: frozenset[tuple[str, str]]) -> None:
        self._bundles, self._proxies = bundles, dict(proxies)
        self._sessions: dict[Reach, aiohttp.ClientSession] = {}

    async def send(
        self, method: str, url: URL, headers: Mapping[str, str], reach: Reach, body: bytes | None = None
    ) -> aiohttp.ClientResponse:
        proxy = self._proxy(url)
        return await self._session(Reach.ANY if proxy else reach).request(
            method,
            url,
            headers=headers,
            data=body,
            proxy=proxy,
            ssl=_trust(self._bundles) if url.scheme == "https" else True,
            allow_redirects=False,
        )

    async def reaches(self, url: URL) -> list[Reach]:
        """The reach of each address of the URL's host. Behind a proxy, a name may have none."""
        try:
            found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            return []
        return [Reach.of(str(address[4][0])) for address in found]

    async def vouches_for(self, url: URL) -> Reach:
        """How far a page or redirect from this URL may lead. What comes through a proxy counts as public."""
        reaches = [] if self._proxy(url) else await self.reaches(url)
        return min(min(reaches, default=Reach.PUBLIC), Reach.LOOPBACK)

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    def _proxy(self, url: URL) -> str | None:
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not proxy or proxy_bypass_environment(f"{url.host}:{url.port}", self._proxies):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    def _session(self, reach: Reach) -> aiohttp.ClientSession:
        if reach not in self._sessions:
            self._sessions[reach] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, socket_factory=partial(_socket_within, reach)),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=TIMEOUT,
                auto_decompress=False,
                skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type"),
            )
        return self._sessions[reach]
