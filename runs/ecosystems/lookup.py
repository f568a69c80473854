"""Asks registries about packages. Safe to use from several threads."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from runs.ecosystems import catalog
from runs.ecosystems.cache import Cache
from runs.ecosystems.registries import Registries
from runs.ecosystems.values import Dependency, Details, Listing, Release
from runs.ecosystems.web import TIMEOUT_SECONDS, Client, LookupFailed, Unanswered, each, host_of
from runs.errors import UserError

__all__ = ["Answer", "Lookup", "LookupFailed"]

NOTHING = Listing()


@dataclass(frozen=True)
class Answer:
    listing: Listing = NOTHING
    registry: str = ""  # The one that has the package.
    error: str = ""
    outage: bool = False  # The error is that the registry did not answer.


class Lookup:
    """A cached answer younger than `max_age` seconds is used unasked. An older one is revalidated."""

    def __init__(self, registries: Registries, max_age: float = 0, timeout: float = TIMEOUT_SECONDS):
        self.registries, self.max_age, self.timeout = registries, max_age, timeout
        self._cache = Cache(Client(registries.allows, registries.authorization, timeout))

    def releases(self, dependency: Dependency) -> tuple[Release, ...]:
        """Every release, lowest first, withdrawn ones too."""
        answer = self._answer(self._question(dependency), dates=True)
        if answer.error:
            raise LookupFailed(answer.error)
        return answer.listing.releases

    def answers(
        self,
        dependencies: Iterable[Dependency],
        dates: bool = True,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> dict[Dependency, Answer]:
        """Each package is asked for once, however often it is declared."""
        asked = {dependency: self._question(dependency) for dependency in dependencies}
        questions = list(dict.fromkeys(asked.values()))
        answers: dict[tuple[str, ...], Answer] = {}

        def ask(question: tuple[str, ...]) -> None:
            answers[question] = self._answer(question, dates)
            progress(len(answers), len(questions))

        each(ask, questions)
        return {dependency: answers[question] for dependency, question in asked.items()}

    def details(
        self, wanted: Iterable[tuple[Dependency, str]], strict: bool = False
    ) -> dict[tuple[str, str], Details]:
        """By name and version. What a registry will not tell is left out.

        So is what an outage hides, unless `strict`, which raises LookupFailed for it.
        """
        wanted = list(wanted)
        answers = self.answers(dependency for dependency, _ in wanted)
        unique = {(dependency.name, version): dependency for dependency, version in wanted}

        def ask(key: tuple[str, str]) -> Details | None:
            try:
                return self._details(unique[key], key[1], answers[unique[key]])
            except Unanswered:
                if strict:
                    raise
                return None

        return {key: details for key, details in zip(unique, each(ask, unique), strict=True) if details}

    def _question(self, dependency: Dependency) -> tuple[str, ...]:
        ecosystem, name = dependency.ecosystem, dependency.name
        return ecosystem, name, *self.registries.candidates(ecosystem, name, dependency.registries)

    def _answer(self, question: tuple[str, ...], dates: bool) -> Answer:
        """The first registry that has the name decides, so a public namesake never beats a private one."""
        ecosystem, name, *registries = question
        for registry in registries:
            if not self.registries.allows(registry):
                return Answer(error=f"{registry} is not an allowed registry. Add it to GREENBUMP_REGISTRIES.")
            request = catalog.index(ecosystem).request(registry, name, dates)
            try:
                listing = self._cache.get(
                    request, partial(_listing, ecosystem, request.url), Listing, self.max_age
                )
            except UserError as error:
                return Answer(error=str(error), outage=isinstance(error, Unanswered))
            if listing and (listing.releases or listing.notice):
                return Answer(listing, registry)
        hosts = " or ".join(dict.fromkeys(map(host_of, registries)))
        return Answer(error=f"No release is on {hosts}. Check the name, or add the registry that has it.")

    def _details(self, dependency: Dependency, version: str, answer: Answer) -> Details | None:
        if answer.outage:
            raise Unanswered(answer.error)
        index, key = catalog.index(dependency.ecosystem), catalog.versions(dependency.ecosystem).key
        release = next((one for one in answer.listing.releases if key(one.version) == key(version)), None)
        if not release:
            return None
        parse = partial(index.parse_details, version=release.version)
        outage = None
        for request in index.details_requests(answer.registry, dependency.name, release):
            if not self.registries.allows(request.url):
                continue
            try:
                if details := self._cache.get(request, parse, Details, math.inf, release.version):
                    return details
            except Unanswered as error:
                outage = error
            except UserError:
                continue  # Some registries refuse what they do not serve.
        if outage:
            raise outage
        return None


def _listing(ecosystem: str, url: str, body: bytes) -> Listing:
    listing, key = catalog.index(ecosystem).parse(body, url), catalog.versions(ecosystem).key
    releases = (release for release in listing.releases if key(release.version) is not None)
    return replace(listing, releases=tuple(sorted(releases, key=lambda release: key(release.version))))
