"""Brings the commits that a repository's submodules point at."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from runs.forges.git import GitError, Remote, git, names
from runs.forges.mirror import SUBMODULE, Mirror

PUBLIC_FORGES = ("github.com", "gitlab.com", "codeberg.org", "bitbucket.org")


def fetch_submodules(
    mirror: Mirror, remote: Remote, commit: str, note: Callable[[str], None]
) -> dict[str, str]:
    """The commit of each submodule that could be had, by path."""
    if mirror.read(commit, ".gitmodules") is None:
        return {}
    urls = _urls(mirror, commit)
    fetched = {}
    for path, (mode, linked) in mirror.entries(commit).items():
        if mode == SUBMODULE:
            try:
                fetched[path] = _have(mirror, linked) or _fetch(mirror, _source(remote, path, urls), linked)
            except GitError as error:
                note(f"The submodule {path} stays empty: {error}")
    return fetched


def _urls(mirror: Mirror, commit: str) -> dict[str, str]:
    rows = names(git(mirror.path, "config", "-z", "--no-includes", "--list", f"--blob={commit}:.gitmodules"))
    config = dict(row.partition("\n")[::2] for row in rows)
    sections = [key.removesuffix("path") for key in config if key.endswith(".path")]
    return {config[f"{section}path"]: config.get(f"{section}url", "") for section in sections}


def _source(remote: Remote, path: str, urls: dict[str, str]) -> Remote:
    """Our token goes only to the same owner's repositories, so that one cannot read a stranger's."""
    if remote.location.startswith("/") and Path(remote.location, path, ".git").exists():
        return Remote(str(Path(remote.location, path)))
    url = urljoin(f"{remote.location}/", urls.get(path, ""))
    if (
        remote.location.startswith("http")
        and url.startswith(urljoin(remote.location, "."))
        and ".." not in url
    ):
        return Remote(url, remote.authorization)
    if url.startswith("https://") and urlsplit(url).hostname in PUBLIC_FORGES:
        return Remote(url)
    raise GitError("its address is neither under this repository's owner nor on a big public forge.")


def _have(mirror: Mirror, commit: str) -> str:
    try:
        return mirror.resolve(commit)
    except GitError:
        return ""


def _fetch(mirror: Mirror, source: Remote, commit: str) -> str:
    git(mirror.path, "fetch", "--quiet", "--no-tags", "--", source.location, commit, remote=source)
    return commit
