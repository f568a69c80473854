"""Sets up what trials need from what the database holds."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from django.db import connection, transaction

from runs.ecosystems.lookup import Lookup
from runs.forges.submodules import fetch_submodules
from runs.home import home
from runs.journal import Journal
from runs.models import Baseline, Installation, Repository
from runs.pipeline import access, forges
from runs.pipeline.log import Relay, RunLog
from runs.pipeline.upkeep.disk import work_folder
from runs.redact import Redactor
from runs.trial.baseline import wait_for_baselines
from runs.trial.bench import Bench
from runs.trial.source import Source
from runs.workspace import Site
from sandbox.choose import open_sandbox
from sandbox.values import Limits, Sandbox

FRESH_SECONDS = 900  # A registry's answer that young is used again unasked.


@dataclass(frozen=True)
class Memory:
    """Called from the trials' threads, each of which must give its connection back."""

    repository: int

    def recall(self, digest: str) -> bytes | None:
        with _borrowed():
            found = Baseline.objects.filter(repository=self.repository, key=digest).first()
            return bytes(found.data) if found else None

    def keep(self, digest: str, data: bytes) -> None:
        with _borrowed():
            Baseline.objects.update_or_create(
                repository_id=self.repository, key=digest, defaults={"data": data}
            )

    def flaky(self) -> Collection[str]:
        with _borrowed():
            return set(Repository.objects.get(pk=self.repository).flaky_tests)

    def add_flaky(self, tests: Collection[str]) -> None:
        if tests:
            with _borrowed(), transaction.atomic():
                row = Repository.objects.select_for_update().get(pk=self.repository)
                row.flaky_tests = sorted({*row.flaky_tests, *tests})
                row.save(update_fields=["flaky_tests"])


@contextmanager
def _borrowed() -> Iterator[None]:
    opened = connection.connection is None
    try:
        yield
    finally:
        if opened:
            connection.close()


def sandbox() -> Sandbox:
    return _sandbox(home(), os.environ.get("GREENBUMP_SANDBOX"), os.environ.get("DOCKER_HOST"))


@cache
def _sandbox(folder: Path, name: str | None, _engine: str | None) -> Sandbox:
    return open_sandbox(folder, name)


@contextmanager
def open_source(repository: Repository, base: str, journal: Journal | None = None) -> Iterator[Source]:
    with work_folder(forges.folder(repository)) as scratch:
        mirror, origin = forges.mirror(repository), forges.origin(repository)
        submodules = fetch_submodules(mirror, origin, base, journal.note) if journal else {}
        yield Source(mirror, base, scratch, submodules, Installation.get().policy, repository.policy)


@contextmanager
def open_bench(repository: Repository, source: Source, log: RunLog | Relay) -> Iterator[Bench]:
    stored, registries = Installation.get(), access.known_registries()
    limits = Limits(
        stored.sandbox_cpus, stored.sandbox_memory_mb, stored.sandbox_processes, stored.sandbox_minutes * 60
    )
    site = Site(sandbox(), registries, log, forges.folder(repository) / "cache", home() / "tools", limits)
    redact = Redactor(access.secrets(registries))
    bench = Bench(source, site, Lookup(registries, FRESH_SECONDS), Memory(repository.pk), redact)
    try:
        yield bench
    except BaseException:
        log.cancel()
        raise
    finally:
        wait_for_baselines(bench)
