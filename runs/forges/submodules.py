"""Brings the commits that a repository's submodules point at."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from runs.forges.git import GitError, GitOutage, Remote, git, names
from runs.forges.mirror import SUBMODULE, Mirror

PUBLIC_FORGES = ("github.com", "gitlab.com", "codeberg.org", "bitbucket.org")


def fetch_submodules(
    mirror: Mirror, remote: Remote, commit: str, note: Callable[[str], None]
) -> dict[str, str]:
    """The commit of each submodule that could be had, by path. Raises an outage of `remote`'s forge."""
    if mirror.read(commit, ".gitmodules") is None:
        return {}
    urls = _urls(mirror, commit)
    fetched = {}
    for path, (mode, linked) in mirror.entries(commit).items():
        if mode == SUBMODULE:
            url = urljoin(f"{remote.location}/", urls.get(path, ""))
            try:
                fetched[path] = _have(mirror, linked) or _fetch(mirror, _source(remote, path, url), linked)
            except GitError as error:
                # Another host may be out of this installation's reach for good.
                if isinstance(error, GitOutage) and _is_beside(remote, url):
                    raise GitOutage(f"Could not read the submodule {path}: {error}") from None
                note(f"The submodule {path} stays empty: {error}")
    return fetched


def _urls(mirror: Mirror, commit: str) -> dict[str, str]:
    rows = names(git(mirror.path, "config", "-z", "--no-includes", "--list", f"--blob={commit}:.gitmodules"))
    config = dict(row.partition("\n")[::2] for row in rows)
    sections = [key.removesuffix("path") for key in config if key.endswith(".path")]
    return {config[f"{section}path"]: config.get(f"{section}url", "") for section in sections}


def _source(remote: Remote, path: str, url: str) -> Remote:
    """Our token goes only to the same owner's repositories, so that one cannot read a stranger's."""
    if remote.location.startswith("/") and Path(remote.location, path, ".git").exists():
        return Remote(str(Path(remote.location, path)))
    if _is_beside(remote, url):
        return Remote(url, remote.authorization)
    if url.startswith("https://") and urlsplit(url).hostname in PUBLIC_FORGES:
        return Remote(url)
    raise GitError("its address is neither under this repository's owner nor on a big public forge.")


def _is_beside(remote: Remote, url: str) -> bool:
    owner = urljoin(remote.location, ".")
    return remote.location.startswith("http") and url.startswith(owner) and ".." not in url


def _have(mirror: Mirror, commit: str) -> str:
    try:
        return mirror.resolve(commit)
    except GitError:
        return ""


def _fetch(mirror: Mirror, source: Remote, commit: str) -> str:
    git(mirror.path, "fetch", "--quiet", "--no-tags", "--", source.location, commit, remote=source)
    return commit
