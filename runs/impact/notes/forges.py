"""Fetches releases and changelogs. Metadata only picks a repository on one of the forges named here."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import quote

import httpx
import msgspec

from runs.impact.notes.changelog import Span, read_changelog
from runs.impact.values import Note

TIMEOUT_SECONDS, DEADLINE_SECONDS, MAX_BYTES, MAX_PAGES, MAX_REDIRECTS = 4, 12, 8 * 1024 * 1024, 3, 3


@dataclass(frozen=True)
class Forge:
    releases: str
    release: str
    raw: str
    page: str


FORGES = {
    "github.com": Forge(
        "https://api.github.com/repos/{repo}/releases?per_page=50&page={page}",
        "https://github.com/{repo}/releases/tag/{tag}",
        "https://raw.githubusercontent.com/{repo}/HEAD/{file}",
        "https://github.com/{repo}/blob/HEAD/{file}",
    ),
    "gitlab.com": Forge(
        "https://gitlab.com/api/v4/projects/{id}/releases?per_page=50&page={page}",
        "https://gitlab.com/{repo}/-/releases/{tag}",
        "https://gitlab.com/{repo}/-/raw/HEAD/{file}",
        "https://gitlab.com/{repo}/-/blob/HEAD/{file}",
    ),
    "codeberg.org": Forge(
        "https://codeberg.org/api/v1/repos/{repo}/releases?limit=50&page={page}",
        "https://codeberg.org/{repo}/releases/tag/{tag}",
        "https://codeberg.org/api/v1/repos/{repo}/raw/{file}",
        "https://codeberg.org/{repo}/src/{file}",
    ),
}
HOSTS = {httpx.URL(url).host for forge in FORGES.values() for url in (forge.releases, forge.raw)}
PART = r"\w[\w.-]*"
ADDRESS = re.compile(
    rf"(?:[a-z+]+://)?(?:git@|www\.)?({'|'.join(map(re.escape, FORGES))})[/:]({PART}/{PART}?)(?:\.git)?"
    rf"(?:/(?:-/)?(blob|tree)/[^/]+/({PART}(?:/{PART})*))?(?:[/#?].*)?",
    re.ASCII,
)
USUAL = (
    "CHANGELOG.md",
    "CHANGES.rst",
    "CHANGELOG.rst",
    "CHANGES.md",
    "HISTORY.md",
    "HISTORY.rst",
    "History.md",
)
RARER = (
    "NEWS.rst",
    "CHANGES",
    "changelog.md",
    "docs/changelog.rst",
    "docs/changelog.md",
    "docs/release-notes.md",
)


class Unreachable(Exception):
    pass


class Release(msgspec.Struct):
    tag_name: str
    body: str | None = None
    description: str | None = None


@dataclass(frozen=True)
class Repository:
    host: str
    repo: str
    folder: str = ""
    files: tuple[str, ...] = ()  # Changelogs that the metadata names.


def repository(addresses: list[str]) -> Repository | None:
    found = [match for address in addresses if (match := ADDRESS.fullmatch(address[:500]))]
    if not found:
        return None
    same = [match for match in found if match[2].lower() == found[0][2].lower()]
    folder = next((f"{match[4]}/" for match in same if match[3] == "tree"), "")
    files = (match[4] for match in same if match[3] == "blob" and "readme" not in match[4].lower())
    return Repository(found[0][1], found[0][2], folder, tuple(dict.fromkeys(files))[:3])


class Fetcher:
    def __init__(self, client: httpx.Client, source: Repository, span: Span) -> None:
        self.client, self.source, self.span, self.forge = client, source, span, FORGES[source.host]
        self.deadline = time.monotonic() + DEADLINE_SECONDS

    def releases(self) -> list[Note]:
        notes, repo = [], self.source.repo
        for page in range(1, MAX_PAGES + 1):
            text = self._get(self.forge.releases.format(repo=repo, id=quote(repo, safe=""), page=page))
            try:
                releases = msgspec.json.decode(text or "[]", type=list[Release])
            except msgspec.DecodeError as error:
                raise Unreachable("its list of releases could not be read") from error
            versions = [self.span.version_in(release.tag_name) for release in releases]
            for release, version in zip(releases, versions, strict=True):
                if version and self.span.holds(version):
                    url = self.forge.release.format(repo=repo, tag=quote(release.tag_name, safe=""))
                    notes += read_changelog(
                        release.body or release.description or "", self.span, url, version
                    )
            if len(releases) < 50 or self.span.old in versions:
                break
        return notes

    def changelog(self) -> list[Note]:
        usual, rarer = ([self.source.folder + name for name in names] for names in (USUAL, RARER))
        with ThreadPoolExecutor(len(USUAL)) as pool:
            for files in (self.source.files, usual, rarer):
                if notes := next(filter(None, pool.map(self._file, files)), None):
                    return notes
            return [note for notes in pool.map(self._file, self._pages()) for note in notes]

    def _pages(self) -> list[str]:
        """Some projects keep a page for each feature release."""
        found = [re.match(r"(\d{1,9})\.(\d{1,9})", version) for version in (self.span.old, self.span.new)]
        starts = [(int(match[1]), int(match[2])) for match in found if match]
        near = {
            f"{major}.{minor + step}" for major, minor in starts for step in range(-2, 3) if minor + step >= 0
        }
        return [f"docs/releases/{version}.txt" for version in sorted(near) if self.span.holds(version)]

    def _file(self, file: str) -> list[Note]:
        place = {"repo": self.source.repo, "file": file}
        return read_changelog(
            self._get(self.forge.raw.format(**place)), self.span, self.forge.page.format(**place)
        )

    def _get(self, address: str) -> str:
        """Empty if there is no such page."""
        url, mirror = httpx.URL(address), os.environ.get("GREENBUMP_CHANGELOGS", "").rstrip("/")
        try:
            for _ in range(MAX_REDIRECTS + 1):
                if url.scheme != "https" or url.host not in HOSTS or url.port or url.userinfo:
                    raise Unreachable("it redirected to an address outside the public forges")
                target = f"{mirror}/{url.host}{url.raw_path.decode()}" if "://" in mirror else url
                with self.client.stream("GET", target) as response:
                    if not response.has_redirect_location:
                        return self._body(response)
                    url = url.join(response.headers["location"])
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unreachable(f"it did not answer ({type(error).__name__})") from error
        raise Unreachable("it redirected too often")

    def _body(self, response: httpx.Response) -> str:
        if response.status_code == 404:
            return ""
        if not response.is_success:
            raise Unreachable(f"it answered {response.status_code}")
        data = bytearray()
        for chunk in response.iter_bytes():
            data += chunk
            if len(data) > MAX_BYTES or time.monotonic() > self.deadline:
                raise Unreachable("its answer was too long or too slow")
        return data.decode("utf-8-sig", "replace")


def fetch(source: Repository, span: Span) -> tuple[list[Note], list[str]]:
    """The entries, and a sentence for each part that failed."""
    notes, gaps = [], []
    with httpx.Client(timeout=TIMEOUT_SECONDS) as client, ThreadPoolExecutor(2) as pool:
        fetcher = Fetcher(client, source, span)
        jobs = {"changelog": pool.submit(fetcher.changelog), "releases": pool.submit(fetcher.releases)}
        for part, job in jobs.items():
            try:
                notes += job.result()
            except Unreachable as error:
                gaps.append(f"The {part} of {source.repo} could not be had from {source.host}: {error}.")
    return notes, gaps
