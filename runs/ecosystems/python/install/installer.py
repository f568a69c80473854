"""Python's `Installer`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import cast

from runs.checks.values import Plan
from runs.ecosystems.installing import Environment, Pins, Setup
from runs.ecosystems.python.install import (
    adding,
    bumping,
    environment,
    fallbacks,
    interpreters,
    lockers,
    selection,
    state,
)
from runs.ecosystems.python.install.job import Job
from runs.ecosystems.python.install.values import PythonSetup
from runs.ecosystems.values import Project
from runs.workspace import Workspace


def setup(space: Workspace, project: Project, plan: Plan, needs: Sequence[str] = ()) -> Setup:
    ranges = tuple(sorted(set(filter(None, needs))))
    runtime, reason = interpreters.choose(space, project, plan, ranges)
    job = Job(space, PythonSetup(project, plan, runtime, needs=ranges))
    chosen, reasons = selection.select(job, locked=bool(lockers.of(job)))
    return replace(job.setup, selection=chosen, reasons=(reason, *reasons))


def alternative(space: Workspace, setup: Setup, trouble: str, committed: datetime) -> Setup | None:
    return fallbacks.alternative(_job(space, setup), trouble, committed)


def resolve(space: Workspace, setup: Setup, held: Mapping[str, str]) -> Pins:
    """An empty version in `held` only asks that the package be installed."""
    job = _job(space, setup)
    with job.preserving(), lockers.borrowed(job, None):
        return state.resolve(job, held)


def bump(
    space: Workspace, setup: Setup, pins: Pins, targets: Mapping[str, str], cutoff: datetime | None
) -> Pins:
    job = _job(space, setup)
    with lockers.borrowed(job, pins.files.get(state.LOCK)):
        return bumping.bump(job, pins, targets, cutoff)


def add(space: Workspace, setup: Setup, pins: Pins, requirement: str) -> Pins:
    job = _job(space, setup)
    with lockers.borrowed(job, pins.files.get(state.LOCK)):
        return adding.add(job, pins, requirement)


def install(space: Workspace, setup: Setup, pins: Pins) -> Environment:
    job = _job(space, setup)
    with job.preserving(), lockers.borrowed(job, pins.files.get(state.LOCK)):
        return environment.install(job, pins)


def _job(space: Workspace, setup: Setup) -> Job:
    space.env.mkdir(parents=True, exist_ok=True)
    return Job(space, cast("PythonSetup", setup))
