"""Decides where one command's requests may go, and which of them carry credentials."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from urllib.parse import unquote

import aiohttp
from yarl import URL

from sandbox.gateway import pages
from sandbox.gateway.pages import origin
from sandbox.gateway.upstream import Reach, Upstream
from sandbox.values import Access, SandboxError

MAX_PAGE_BYTES = 64 * 1024 * 1024
PAGE_SECONDS = 30
RECENT_PAGES = 20
CLIMBS = re.compile(r"(^|[/\\])\.\.([/\\;]|$)")
# Where npm registries describe the account, some of them with its token or password.
ACCOUNT = re.compile(r"(^|/)(-/+(npm/+v1/+(tokens|user)|user/|whoami)|(npm/+auth|auth/+@?[\w-]+)/*$)", re.I)

Named = dict[URL, dict[URL, Reach]]  # For each registry, the origins that its pages have named.


class Policy:
    def __init__(self, access: Access, upstream: Upstream, named: Named) -> None:
        self._upstream, self._named = upstream, named
        self._registries = [_folder(url) for url in access.registries]
        prefixes = {_folder(prefix): header for prefix, header in access.credentials.items()}
        self._credentials = sorted(prefixes.items(), key=lambda item: -len(item[0].path))
        self._listed = {origin(url) for url in (*self._registries, *prefixes)}
        for host in access.hosts:
            spellings = [host] if "://" in host else [f"https://{host}", f"http://{host}"]
            self._listed |= {origin(_folder(url)) for url in spellings}
        self._redirected: dict[URL, Reach] = {}
        self._passed: dict[URL, deque[URL]] = {url: deque(maxlen=RECENT_PAGES) for url in self._registries}
        self._read: dict[URL, bool] = {}
        self._admitted = dict.fromkeys(self._listed, Reach.ANY)
        self._learning = asyncio.Lock()

    async def admit(self, url: URL) -> Reach | None:
        """How close an address this request may reach, or None to refuse it."""
        wanted = origin(url)
        if wanted not in self._admitted:
            async with self._learning:
                reach = await self._learn(url, wanted)
            if reach is None or max(await self._upstream.reaches(url), default=reach) > reach:
                return None
            self._admitted[wanted] = reach
        for registry in self._registries:
            if (path := _below(url, registry)) and pages.is_page(path):
                self._passed[registry].appendleft(url)
        return self._admitted[wanted]

    def authorization(self, url: URL) -> str | None:
        for prefix, header in self._credentials:
            if (path := _below(url, prefix)) is not None:
                return None if ACCOUNT.search(path) else header
        return None

    async def follow(self, url: URL, location: str) -> None:
        """Opens the host that an allowed one redirects to, for this command only."""
        with suppress(ValueError):
            target = url.join(URL(location))
            if target.scheme in ("http", "https") and origin(target) not in self._admitted:
                own = self._admitted.get(origin(url), Reach.PUBLIC)
                self._redirected[origin(target)] = min(own, await self._upstream.vouches_for(url))

    def _known(self, wanted: URL) -> Reach | None:
        sources = (self._redirected, *(self._named.get(registry, {}) for registry in self._registries))
        return max((source[wanted] for source in sources if wanted in source), default=None)

    async def _learn(self, url: URL, wanted: URL) -> Reach | None:
        """Reads pages only now, so that the thousands which pass through are never parsed.

        It also serves a frozen install, which asks for a download without having fetched any page.
        """
        if self._known(wanted) is None:
            async for registry, page in self._leads(url):
                await self._read_page(registry, page)
                if self._known(wanted) is not None:
                    break
        return self._known(wanted)

    async def _leads(self, url: URL) -> AsyncIterator[tuple[URL, URL]]:
        """The pages that may name this download, likeliest first."""
        for registry, passed in self._passed.items():
            if passed:
                yield registry, passed[0]
        if guess := pages.page_of(url):
            kind, path = guess
            for registry in self._registries:
                yield registry, URL(f"{registry}{pages.COMMON[kind]}", encoded=True)
            for registry in self._registries:
                if await self._may_hear_names(registry):
                    yield registry, URL(f"{registry}{path}", encoded=True)
        for registry, passed in self._passed.items():
            for page in list(passed):
                yield registry, page

    async def _may_hear_names(self, registry: URL) -> bool:
        """A package's name may be private, so a general public index is never asked for it."""
        if self.authorization(registry) or await self._upstream.vouches_for(registry) > Reach.PUBLIC:
            return True
        for path in pages.COMMON.values():
            if await self._read_page(registry, URL(f"{registry}{path}", encoded=True)):
                return False
        return True

    async def _read_page(self, registry: URL, page: URL) -> bool:
        """Notes the origins that a page names. False only if the registry says that there is no such page."""
        if page not in self._read:
            try:
                async with asyncio.timeout(PAGE_SECONDS):
                    self._read[page] = await self._fetch(registry, page)
            except (aiohttp.ClientError, OSError, ValueError):
                self._read[page] = True
        return self._read[page]

    async def _fetch(self, registry: URL, page: URL) -> bool:
        allowed, reach = Reach.ANY, Reach.LOOPBACK
        for _ in range(5):
            reach = min(reach, await self._upstream.vouches_for(page))
            headers = {"Accept": pages.ACCEPT}
            if header := self.authorization(page):
                headers["Authorization"] = header
            async with await self._upstream.send("GET", page, headers, allowed) as reply:
                if "Location" in reply.headers:
                    page, allowed = page.join(URL(reply.headers["Location"])), reach
                    continue
                if reply.status != 200:
                    return reply.status not in (403, 404)
                body = bytearray()
                while len(body) < MAX_PAGE_BYTES and (chunk := await reply.content.readany()):
                    body += chunk
            origins = pages.downloads(bytes(body), reply.content_type)
            self._named.setdefault(registry, {}).update(dict.fromkeys(origins, reach))
            break
        return True


def _folder(address: str) -> URL:
    with suppress(ValueError):
        url = URL(address.strip())
        if url.scheme in ("http", "https") and url.host:
            return URL(f"{origin(url)}{url.raw_path.rstrip('/')}/", encoded=True)
    shown = address.rpartition("@")[2]
    raise SandboxError(
        f"{shown!r} is not a host or an HTTP address. Correct it among the registries and hosts."
    )


def _below(url: URL, folder: URL) -> str | None:
    """The rest of the path, if no server could take the URL for one outside the folder."""
    if (url.scheme, url.raw_host, url.port) != (folder.scheme, folder.raw_host, folder.port):
        return None
    if not f"{url.path}/".startswith(folder.path) or CLIMBS.search(unquote(url.path)):
        return None
    return url.path[len(folder.path) :]
