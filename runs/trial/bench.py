"""Everything that trials on one base commit share."""

import threading
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Protocol

from runs.checks.values import CheckResult
from runs.ecosystems.installing import Environment, Pins, Setup
from runs.ecosystems.lookup import Lookup
from runs.ecosystems.values import Project, Release
from runs.forges.checkout import Checkout
from runs.journal import Journal
from runs.redact import Redactor
from runs.triage.policy import Policy
from runs.triage.values import Hold, Update
from runs.trial.source import Source
from runs.workspace import Site, Workspace

Key = tuple[str, str]


def key(project: Project) -> Key:
    return project.ecosystem, project.folder


class Memory(Protocol):
    """What is kept between runs of one repository."""

    def recall(self, digest: str) -> bytes | None: ...

    def keep(self, digest: str, data: bytes) -> None: ...

    def flaky(self) -> Collection[str]: ...

    def add_flaky(self, tests: Collection[str]) -> None: ...


@dataclass(frozen=True)
class Ground:
    """A project resolved at the base commit. A bump needs no more, so it need not wait for the install."""

    setup: Setup
    pins: Pins
    space: Workspace
    built: Future[Environment] = field(default_factory=Future)
    busy: threading.Lock = field(default_factory=threading.Lock)

    @property
    def environment(self) -> Environment:
        return self.built.result()


@dataclass(frozen=True)
class Baseline:
    ground: Ground
    results: tuple[CheckResult, ...]


@dataclass(frozen=True)
class Pending:
    """A baseline on its way. Trials start on the first ground, since it is nearly always the final one."""

    first: Future[Ground] = field(default_factory=Future)
    final: Future[Baseline] = field(default_factory=Future)


@dataclass(frozen=True)
class Bench:
    source: Source
    site: Site
    lookup: Lookup
    memory: Memory
    redact: Redactor
    wanted: tuple[Update, ...] = ()  # All that will be tried here.
    held: Mapping[str, str] = field(default_factory=dict)  # Old versions that a person named.
    releases: Mapping[tuple[str, str], Release] = field(default_factory=dict)  # By name and version.
    needs: tuple[str, ...] = ()  # Runtime ranges that the targets ask for.
    holds: Sequence[Hold] = ()  # What people have refused or snoozed, which a sweep must not slip in.
    pending: dict[Key, Pending] = field(default_factory=dict)

    @property
    def journal(self) -> Journal:
        return self.site.journal

    @property
    def policy(self) -> Policy:
        return self.source.policy

    @property
    def cutoff(self) -> datetime | None:
        days = self.policy.cooldown_days
        return datetime.now(UTC) - timedelta(days=days) if days else None

    def logging_to(self, journal: Journal) -> "Bench":
        return replace(self, site=replace(self.site, journal=journal))

    def workspace(self, checkout: Checkout) -> Workspace:
        env = checkout.tree.with_name("env")
        env.mkdir(exist_ok=True)
        return Workspace(self.site, checkout.tree, env, checkout.history, checkout.mirror.path / "objects")
