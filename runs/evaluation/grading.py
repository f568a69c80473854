"""Holds the real commit, out of the agent's reach, and grades each replay by its tests."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from runs.checks.run import run_check
from runs.ecosystems.installing import InstallError, Outage
from runs.errors import UserError
from runs.evaluation.values import Case
from runs.trial.baseline import baseline, build
from runs.trial.bench import Bench
from runs.trial.draft import Draft, adopt, amend, require
from runs.trial.outcome import carrying
from runs.trial.trial import protection
from runs.trial.values import Outcome
from runs.verify.facts import passing
from runs.verify.protected import TEST
from runs.verify.values import Gate
from runs.wording import listed

RULES = {4, 5, 7}  # The gates on how a repair was made, rather than on whether it works.


class Ungradable(UserError):
    """No replay of this case could say anything about the agent."""


@dataclass(frozen=True)
class Marking:
    """What the real commit did to the tests."""

    bench: Bench  # On a mirror that holds the real commit.
    case: Case
    bare: Draft  # The upgrade without any repair.
    files: Mapping[str, bytes | None]
    tests: frozenset[str]  # Those that pass at the real commit.
    hidden: frozenset[str]  # Those of them that did not pass, or did not exist, at its parent.
    graded: dict[str | None, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def make(cls, bench: Bench, case: Case, bare: Draft) -> "Marking":
        mirror, guard = bench.source.mirror, protection(bench, bare)
        paths = [
            path
            for path in mirror.changed(case.parent, case.commit)
            if guard.kind(path) in (TEST, "test configuration")
        ]
        try:
            tests = _passing(bench, adopt(bench, bare.families, bare.grounds, case.commit))
        except Outage:
            raise
        except InstallError as error:
            raise Ungradable(f"The real commit does not install today. {error}") from None
        if not tests:
            raise Ungradable("No test passes at the real commit today.")
        known = {
            _name(project.folder, test)
            for project in bare.projects
            for result in baseline(bench, project).results
            for test in passing(result)
        }
        files = {path: mirror.read(case.commit, path) for path in paths}
        return cls(bench, case, bare, files, tests, tests - known if files else frozenset())

    def missed(self, outcome: Outcome) -> tuple[str, ...]:
        """The tests that pass at the real commit, and not on this repair with that commit's test files."""
        if self.files and outcome.commit not in self.graded:
            self.graded[outcome.commit] = self._missed(outcome)
        return self.graded.get(outcome.commit, ())

    def broken_rules(self, outcome: Outcome) -> tuple[str, ...]:
        broken = [gate.summary for gate in _failed(outcome) if gate.number in RULES]
        if needless := [one.path for one in outcome.test_changes if one.path not in self.files]:
            broken.append(f"It changed {listed(needless)}, which the real commit left alone.")
        return tuple(broken)

    def _missed(self, outcome: Outcome) -> tuple[str, ...]:
        bench, bare = self.bench, self.bare
        try:
            draft = carrying(outcome, lambda *_: bare)(bench, bare.families, bare.grounds)
            for tool in self.case.tools:
                draft = require(bench, draft, tool)
            return tuple(sorted(self.tests - _passing(bench, amend(bench, draft, self.files))))
        except Outage:
            raise
        except InstallError:
            return tuple(sorted(self.tests))


def faults(outcome: Outcome) -> tuple[str, ...]:
    return tuple(gate.summary for gate in _failed(outcome) if gate.number not in RULES)


def _failed(outcome: Outcome) -> list[Gate]:
    return [gate for gate in outcome.verification.gates if gate.status == "failed"]


def _passing(bench: Bench, draft: Draft) -> frozenset[str]:
    """A runner that gives only an exit code counts as one test."""
    found = set()
    for place, laid in draft.grounds.items():
        plan = laid.setup.plan
        with bench.source.checkout(draft.commit) as checkout:
            space = bench.workspace(checkout)
            environment = build(space, laid.setup, draft.pins[place])
            for check in (one for one in plan.checks if one.kind == "test"):
                result = run_check(space, environment, plan, check)
                passed = [check.name] if result.tests is None and result.ok else passing(result)
                found |= {_name(plan.folder, test) for test in passed}
    return frozenset(found)


def _name(folder: str, test: str) -> str:
    return test if folder == "." else f"{folder}: {test}"
