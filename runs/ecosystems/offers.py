"""Chooses, from all that a registry has, the releases that a dependency may move to."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace

from runs.ecosystems import catalog
from runs.ecosystems.values import Dependency, Finding, Listing, Release


def base(dependency: Dependency, listing: Listing) -> str | None:
    """The version in use: the pinned one, or else the one that installing the range would give."""
    if dependency.current:
        return dependency.current
    versions = catalog.versions(dependency.ecosystem)
    fallback = None
    for release in reversed(listing.releases):
        if versions.admits(dependency.spec, release.version):
            if _published(dependency, listing, release) and not _obstacle(dependency, release):
                return release.version
            fallback = fallback or release.version
    return fallback


def finding(dependency: Dependency, listing: Listing, malicious: Callable[[str], bool]) -> Finding:
    versions, start = catalog.versions(dependency.ecosystem), base(dependency, listing)
    if start is None or not listing.releases:
        error = listing.notice or f"No release matches {dependency.spec}. Correct the range."
        return Finding(dependency, "unknown", notice=listing.notice, error=error)
    if (ours := versions.key(start)) is None:
        return Finding(dependency, "unknown", error=f"{start} is not a version. Pin a published one.")
    split = bisect_right(listing.releases, ours, key=lambda release: versions.key(release.version))
    used = next((one for one in listing.releases[:split][-1:] if versions.key(one.version) == ours), None)
    offers, held, beyond = [], "", None
    for release in listing.releases[split:]:
        if _published(dependency, listing, release):
            obstacle = "is malicious" if malicious(release.version) else _obstacle(dependency, release)
            held, beyond = (f"{release.version} {obstacle}.", release.version) if obstacle else ("", None)
            offers += [] if obstacle else [release]
    withdrawn = f"{start} is withdrawn: {used.withdrawn}" if used and used.withdrawn else ""
    notice = listing.notice or withdrawn
    found = Finding(dependency, "current", base=start, held=held, beyond=beyond, notice=notice)
    return _with_offers(found, start, used, offers) if offers else found


def _with_offers(found: Finding, start: str, used: Release | None, offers: Sequence[Release]) -> Finding:
    kind, target = catalog.versions(found.dependency.ecosystem).kind, offers[-1]
    names = [release.version for release in offers]

    # Offers are sorted, so the patches come first, then the minors, then each major in turn.
    minors = bisect_left(names, True, key=lambda name: kind(start, name) != "patch")
    majors = bisect_left(names, True, key=lambda name: kind(start, name) == "major")
    later = bisect_left(names, True, majors, key=lambda name: kind(names[majors], name) == "major")
    age = target.published - used.published if target.published and used and used.published else None
    return replace(
        found,
        status="outdated",
        target=target.version,
        kind=kind(start, target.version),
        patch=names[minors - 1] if minors else None,
        minor=names[majors - 1] if majors > minors else None,
        next_major=names[later - 1] if later > majors else None,
        offers=tuple(offers),
        libyears=None if age is None else round(max(0, age.days) / 365.25, 2),
    )


def _published(dependency: Dependency, listing: Listing, release: Release) -> bool:
    """Whether its maker means it for general use. A build such as "+cpu" is only for those who are on it."""
    versions = catalog.versions(dependency.ecosystem)
    if release.withdrawn or not versions.stable(release.version):
        return False
    if _build(release.version) not in ("", _build(dependency.current)):
        return False
    latest = versions.key(listing.latest) if listing.latest else None
    return latest is None or versions.key(release.version) <= latest


def _build(version: str | None) -> str:
    return (version or "").partition("+")[2].lower()


def _obstacle(dependency: Dependency, release: Release) -> str:
    versions = catalog.versions(dependency.ecosystem)
    if _build(release.version) != (build := _build(dependency.current)):
        return f"has no +{build} build"
    if dependency.limit and not versions.admits(dependency.limit, release.version):
        return f"is ruled out by {dependency.limit}"
    if dependency.runtime and release.runtime and not versions.supports(release.runtime, dependency.runtime):
        language = "Python" if dependency.ecosystem == "python" else "Node"
        return f"needs {language} {release.runtime}, and the project supports {dependency.runtime}"
    return ""
