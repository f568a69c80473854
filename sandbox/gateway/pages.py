"""Where a registry's package pages are, and which downloads they name."""

import html
import json
import re
from contextlib import suppress

from yarl import URL

ACCEPT = (
    "application/vnd.pypi.simple.v1+json, application/vnd.npm.install-v1+json, text/html;q=0.5, */*;q=0.1"
)
# Pages that every general index has. They show where it keeps its files, and give away no private name.
COMMON = {"python": "pip/", "npm": "ms"}

PAGE = re.compile(r"(@[\w.-]+/)?\w[\w.-]*/?")
NPM_DOWNLOAD = re.compile(r"/((?:@[\w.-]+/)?\w[\w.-]*)/-/.+\.tgz$")
PYTHON_DOWNLOAD = re.compile(r"/(\w[\w.-]*?)-\d[^/]*\.(?:whl|tar\.gz|tar\.bz2|zip)(?:\.metadata)?$")
LINK = re.compile(r"""<a\s[^<>]*?href\s*=\s*["']([^"'<>]+)""", re.IGNORECASE)


def is_page(path: str) -> bool:
    """Whether this path below a registry is a package's list of files, which the registry writes."""
    return bool(PAGE.fullmatch(path)) and not path.endswith((".html", ".json", ".whl", ".tgz", ".gz", ".zip"))


def page_of(download: URL) -> tuple[str, str] | None:
    """The kind of registry that would list this file, and the page's path there."""
    path = download.path[-400:]
    if match := NPM_DOWNLOAD.search(path):
        return "npm", match[1].replace("/", "%2f")
    if match := PYTHON_DOWNLOAD.search(path):
        return "python", re.sub(r"[-_.]+", "-", match[1]).lower() + "/"
    return None


def downloads(body: bytes, content_type: str) -> set[URL]:
    """The origins of the files on a page. Other links, such as a home page, are the author's choice."""
    links: list[str] = []
    if "html" in content_type:
        anchors = map(html.unescape, LINK.findall(body.decode(errors="replace")))
        links = [link for link in anchors if PYTHON_DOWNLOAD.search(re.split("[?#]", link)[0][-400:])]
    elif "json" in content_type:
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            page = json.loads(body)
            if isinstance(page.get("versions"), dict):
                links = [release.get("dist", {}).get("tarball") for release in page["versions"].values()]
            elif "api-version" in page["meta"]:
                links = [file["url"] for file in page["files"]]
    origins = set()
    for start in {match[0] for link in links if (match := re.match(r"https?://[^/?#]+", str(link)))}:
        with suppress(ValueError):
            origins.add(origin(URL(start)))
    return origins


def origin(url: URL) -> URL:
    """Scheme, host and port, spelt one way."""
    return URL(str(url.origin()))
