"""What the registries say of the packages in one project."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime

from runs.ecosystems.installing import Outage
from runs.ecosystems.javascript import sources, versions
from runs.ecosystems.javascript.reading import ECOSYSTEM, Reader
from runs.ecosystems.lookup import Lookup, LookupFailed
from runs.ecosystems.registries import Registries
from runs.ecosystems.values import Dependency, Details, Release

FRESH_SECONDS = 900  # The scan that proposed the update has just fetched most of it.
BATCH = 16
MOST_CANDIDATES = 400

Pair = tuple[str, str]


class Shelf:
    def __init__(self, registries: Registries, project: Reader, cutoff: datetime | None):
        self.lookup, self.named, self.cutoff = Lookup(registries, FRESH_SECONDS), project.registries, cutoff

    def details(self, pairs: Iterable[Pair]) -> Mapping[Pair, Details]:
        wanted = [(self._dependency(name), version) for name, version in pairs]
        try:
            return self.lookup.details(wanted, strict=True)
        except LookupFailed as error:
            raise Outage(f"What the packages require could not be looked up: {error}") from error

    def published(self, pairs: Iterable[Pair]) -> dict[Pair, datetime]:
        """Leaves out what the registry does not date."""
        wanted = set(pairs)
        answers = self.lookup.answers(self._dependency(name) for name, _ in wanted)
        dates = {
            (d.name, each.version): each.published for d, a in answers.items() for each in a.listing.releases
        }
        return {pair: date for pair in wanted if (date := dates.get(pair))}

    def is_newest(self, name: str, version: str, spec: str) -> bool:
        [answer] = self.lookup.answers([self._dependency(name)]).values()
        admitted = [each.version for each in answer.listing.releases if versions.admits(spec, each.version)]
        return admitted[-1:] == [version]

    def newer(self, name: str, version: str) -> list[str]:
        """Those on offer, lowest first, with those still in their cooldown at the end."""
        try:
            releases = self.lookup.releases(self._dependency(name))
        except LookupFailed as error:
            raise Outage(f"{name} could not be looked up: {error}") from error
        floor = versions.order(version)
        offers = [r for r in releases if versions.order(r.version) > floor and versions.stable(r.version)]
        return [each.version for each in sorted(offers, key=self._is_young) if not each.withdrawn]

    def first(self, name: str, candidates: list[str], fits: Callable[[Details], bool]) -> str | None:
        for start in range(0, min(len(candidates), MOST_CANDIDATES), BATCH):
            batch = [(name, version) for version in candidates[start : start + BATCH]]
            found = self.details(batch)
            if pair := next((pair for pair in batch if pair in found and fits(found[pair])), None):
                return pair[1]
        return None

    def _is_young(self, release: Release) -> bool:
        return bool(self.cutoff and release.published and release.published > self.cutoff)

    def _dependency(self, name: str) -> Dependency:
        return Dependency(ECOSYSTEM, name, "", ".", registries=(sources.of(name, self.named),))
