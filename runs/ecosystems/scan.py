"""Reads a repository, and asks its registries and OSV about what it found."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from runs.ecosystems import advisories, catalog, offers
from runs.ecosystems.advisories import Record
from runs.ecosystems.lookup import Answer, Lookup
from runs.ecosystems.osv import AuditError, Osv, Query
from runs.ecosystems.reading import read_repository
from runs.ecosystems.registries import Registries
from runs.ecosystems.values import Dependency, Finding, Scan

Progress = Callable[[int, int], None]


def scan(
    root: Path,
    registries: Registries,
    *,
    exclude: Sequence[str] = (),
    dates: bool = False,
    transitive: bool = False,
    max_age: float = 0,
    progress: Progress = lambda done, total: None,
) -> Scan:
    """Without `transitive`, a package that nothing declares is looked up only if it has an advisory.

    Until then its status is unknown, with no error.
    """
    reading = read_repository(root, exclude)
    dependencies = [dependency for project in reading.projects for dependency in project.dependencies]
    survey = Survey(Lookup(registries, max_age), dates, progress)
    findings = survey.findings(dependencies, transitive)
    return Scan(reading.projects, findings, reading.problems, survey.audit_error)


def examine(
    dependencies: Sequence[Dependency], lookup: Lookup, dates: bool = True
) -> tuple[tuple[Finding, ...], str]:
    """A finding for each dependency, in order, and why advisories are missing if they are."""
    survey = Survey(lookup, dates, lambda done, total: None)
    return survey.findings(dependencies, transitive=True), survey.audit_error


class Survey:
    def __init__(self, lookup: Lookup, dates: bool, progress: Progress):
        self.lookup, self.dates, self.progress = lookup, dates, progress
        self.osv = Osv(lookup.timeout)
        self.answers: dict[Dependency, Answer] = {}
        self.records: dict[Query, list[Record]] = {}
        self.audit_error = ""

    def findings(self, dependencies: Sequence[Dependency], transitive: bool) -> tuple[Finding, ...]:
        """OSV and the registries are asked side by side, and once more for what their answers bring up."""
        managed = [dependency for dependency in dependencies if not dependency.unmanaged]
        wanted = {one: None for one in managed if transitive or one.direct or len(self._standing(one)) > 1}
        self._ask(managed, wanted)
        flagged = {one: None for one in managed if one not in wanted and self.records.get(self._query(one))}
        self._ask(wanted | flagged, flagged)
        return tuple(map(self._finding, dependencies))

    def _ask(self, audited: Iterable[Dependency], looked_up: dict[Dependency, None]) -> None:
        public = [dependency for dependency in audited if self._standing(dependency) == {True}]
        queries = [query for query in map(self._query, public) if query[2]]
        queries += [
            (one.ecosystem, one.name, "") for one in public if one in looked_up or one in self.answers
        ]
        with ThreadPoolExecutor(1) as aside:
            audit = aside.submit(self._audit, [query for query in queries if query not in self.records])
            self.answers |= self.lookup.answers(looked_up, self.dates, self.progress)
            audit.result()

    def _audit(self, queries: list[Query]) -> None:
        try:
            self.records |= {} if self.audit_error else self.osv.records(queries)
        except AuditError as error:
            self.audit_error = str(error)

    def _standing(self, dependency: Dependency) -> set[bool]:
        """Whether the name is public, for each registry that it may yet turn out to come from."""
        registries, answer = self.lookup.registries, self.answers.get(dependency)
        package = dependency.ecosystem, dependency.name
        urls = (
            [answer.registry]
            if answer and answer.registry
            else registries.candidates(*package, dependency.registries)
        )
        return {registries.public(*package, url) for url in urls}

    def _query(self, dependency: Dependency) -> Query:
        answer = self.answers.get(dependency)
        version = (offers.base(dependency, answer.listing) if answer else dependency.current) or ""
        if catalog.versions(dependency.ecosystem).key(version) is None:
            return dependency.ecosystem, "", ""
        return dependency.ecosystem, dependency.name, version.partition("+")[0]

    def _finding(self, dependency: Dependency) -> Finding:
        if dependency.unmanaged:
            return Finding(dependency, "unmanaged")
        package, answer = (dependency.ecosystem, dependency.name), self.answers.get(dependency)
        if answer and not answer.error:
            malware = self.records.get((*package, ""), [])
            found = offers.finding(
                dependency,
                answer.listing,
                lambda version: any(advisories.affects(record, *package, version) for record in malware),
            )
        else:
            found = Finding(
                dependency, "unknown", base=dependency.current, error=answer.error if answer else ""
            )
        if self._standing(dependency) != {True}:
            return replace(found, private=True)
        query = self._query(dependency)
        return replace(found, advisories=advisories.merged(self.records.get(query, []), *query))
