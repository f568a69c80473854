"""A bot's commit in an ecosystem that we do not read. The policy's commands give exit codes and no proof."""

import hashlib
import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from runs import files
from runs.agent.values import Briefing
from runs.checks.values import Check, CheckResult, Plan
from runs.errors import UserError
from runs.models import Run
from runs.pipeline import access
from runs.pipeline.budget import Meter
from runs.pipeline.log import RunLog
from runs.triage.values import Family, Update
from runs.triage.wording import subject
from runs.trial.baseline import BrokenEnvironment
from runs.trial.bench import Bench
from runs.trial.repair import NO_KEY
from runs.trial.source import Source
from runs.trial.values import Outcome
from runs.verify import protected, sensitive, tidy
from runs.verify.facts import FileChange, tail
from runs.verify.values import Comparison, Gate, Status, Verification
from runs.verify.verdict import tally
from runs.wording import listed
from runs.workspace import Tools

ECOSYSTEM = "other"
SETUP = "setup"
DOUBT = "Greenbump does not read this ecosystem, so nothing shows that the checks ran the new version."
# Beside what is protected everywhere: other languages' tests, manifests and lint settings.
GUARDED = """
    *_test.* *_spec.* *Test.* *Tests.* *.Tests/ spec/ go.mod go.sum Cargo.* Gemfile* *.gemspec pom.xml
    *.gradle* *.csproj composer.* mix.* *.lock package.json package-lock.json requirements*.txt pyproject.toml
    Rakefile .rspec phpunit.xml* .golangci.* .rubocop* *clippy.toml .cargo/"""


def updates(source: Source, commit: str) -> list[Update]:
    """Files stand in for packages, and a digest of the changed lines for the version."""
    paths = list(source.mirror.changed(source.base, commit))
    diff = source.mirror.diff(source.base, commit, "--unified=0").splitlines()
    version = hashlib.sha256(repr([line for line in diff if line.startswith("+")]).encode()).hexdigest()[:8]
    return [Update(ECOSYSTEM, listed(paths)[:250], None, version)] if paths else []


class Unread:
    """The trial, and the desk at which the agent works."""

    def __init__(self, bench: Bench, run: Run, log: RunLog, updates: Family, commit: str):
        self.bench, self.run, self.log, self.updates, self.commit = bench, run, log, updates, commit
        self.source, rules = bench.source, bench.policy.overrides(".")
        if not rules.checks:
            raise UserError(
                "This pull request's base names no `checks`. Set them in the policy, or rebase it."
            )
        checks = tuple(Check(name, "test", command) for name, command in rules.checks.items())
        self.plan = Plan(".", checks, setup=rules.setup, env=rules.env, services=rules.services or ())
        self.tools = Tools({"CI": "true", **rules.env}, image=rules.image)
        self.theirs = self.source.mirror.changed(self.source.base, commit)
        self.protection = protected.Protection(
            (), protected.test_scripts([self.plan]), (*GUARDED.split(), *bench.policy.protect)
        )
        self.root = self.source.keep(commit).tree
        self.edits: dict[str, bytes | None] = {}
        self.tried: tuple[dict[str, bytes | None], str, dict[str, CheckResult]] | None = None

    def attempt(self, earlier: Outcome | None) -> Outcome:
        self.before = self._results(self.source.base)
        if failed := self.before.get(SETUP):
            raise BrokenEnvironment(f"`{failed.check.command}` fails even before the upgrade.")
        if earlier and earlier.commit and earlier.bumped == self.commit:
            for path in earlier.repaired:
                self.write(path, self.source.mirror.read(earlier.commit, path))
        self.log.step("Install and check")
        return self._outcome()

    def mend(self, logs: tuple[CheckResult, ...]) -> Outcome:
        from runs.agent import loop  # The SDK takes a second to import.

        budget, failures = self.bench.policy.budget, self.run_checks()
        if not (failures or self.run.request) or not budget.attempts:
            return self._outcome()
        if not (model := access.model_access()):
            return replace(self._outcome(), stopped=NO_KEY)
        briefing = Briefing(
            ECOSYSTEM,
            ".",
            (),
            failures=(*failures, *logs),
            earlier=self.source.mirror.diff(self.source.base, self._try()[0], "--unified=1"),
            request=self.run.request,
            instructions=f"{self.bench.policy.notes}\n\n{files.read_text(self.source.root, 'AGENTS.md')}",
        )
        self.log.step("Repair")
        meter, secrets = Meter(self.run, self.log, budget), access.secrets(self.bench.site.registries)
        seconds = budget.run_minutes * 60
        done = loop.repair(model, briefing, self, meter, turns=budget.turns, seconds=seconds, secrets=secrets)
        self.log.step("Verify")
        return replace(self._outcome(), report=done.report, attempts=1, stopped=done.detail)

    def write(self, path: str, content: bytes | None) -> None:
        name = posixpath.normpath(path)
        if posixpath.isabs(name) or files.inside(self.root, name) != self.root.resolve() / name:
            raise UserError(f"{path} is a link, or is not relative to the project. Name the real file.")
        if name in self.theirs or any(f"{name}/".startswith(f"{one}/") for one in self.source.submodules):
            raise UserError(f"{path} belongs to the upgrade or to a submodule, and may not be changed.")
        if objection := self.protection.objection(name, self.source.mirror.read(self.commit, name), content):
            raise UserError(f"{objection}, and may not be changed.")
        if content is None:
            (self.root / name).unlink(missing_ok=True)
        else:
            files.write_bytes(self.root, name, content)
        self.edits[name] = content

    def run_checks(self, tests: Sequence[str] = ()) -> Sequence[CheckResult]:
        after = self._try()[1]
        return [one for name, one in after.items() if not one.ok and (name == SETUP or self.before[name].ok)]

    def library(self, package: str, side: Literal["old", "new"]) -> tuple[Path, Sequence[str]]:
        raise UserError("The packages of this ecosystem cannot be read.")

    def propose(self, path: str, content: bytes, reason: str) -> None:
        raise UserError("Tests cannot be changed in this ecosystem. Say in your report what they need.")

    def require(self, requirement: str) -> str:
        raise UserError(
            "Requirements cannot be changed in this ecosystem. Say in your report what is needed."
        )

    def _try(self) -> tuple[str, dict[str, CheckResult]]:
        """The commit that holds the edits so far, and what its checks gave."""
        if not self.tried or self.tried[0] != self.edits:
            mirror, message = self.source.mirror, subject(self.updates, self.bench.policy, repair=True)
            edits = {
                path: data for path, data in self.edits.items() if data != mirror.read(self.commit, path)
            }
            commit = mirror.commit(self.commit, edits, message.removesuffix(f" {self.updates[0].target}"))
            self.tried = (dict(self.edits), commit, self._results(commit))
        return self.tried[1:]

    def _results(self, commit: str) -> dict[str, CheckResult]:
        """By name, from a fresh checkout. A setup command that fails is the only entry."""
        with self.source.checkout(commit) as checkout:
            space, results = self.bench.workspace(checkout), {}
            for line in self.plan.setup:
                if not (ran := space.install(("sh", "-c", line), ".", self.tools, line)).ok:
                    return {
                        SETUP: CheckResult(Check(SETUP, "build", line), ran.exit_code or 1, ran.output, 0)
                    }
            for check in self.plan.checks:
                ran = space.check(
                    ("sh", "-c", check.command), ".", self.tools, check.command, self.plan.services
                )
                results[f"`{check.name}`"] = CheckResult(
                    check, ran.exit_code, ran.output, ran.seconds, ran.ending
                )
            return results

    def _outcome(self) -> Outcome:
        (commit, after), mirror = self._try(), self.source.mirror
        changes = [
            FileChange(path, old := mirror.read(self.commit, path), old, mirror.read(commit, path), mode)
            for path, mode in mirror.changed(self.commit, commit).items()
        ]
        gates = [self._gate(name, result) for name, result in after.items()]
        gates += [self._protected(changes), tidy.gate(changes, tidy.Bounds((), redact=self.bench.redact))]
        failed = tuple(gate.summary for gate in gates if gate.status == "failed")
        compared = tuple(
            Comparison(".", one.check.name, "test", one.check.command, tally(self.before[name]), tally(one))
            for name, one in after.items()
            if name != SETUP
        )
        found = Verification("failed" if failed else "unverified", failed or (DOUBT,), tuple(gates))
        found = replace(found, checks=compared, concerns=tuple(sensitive.concerns(changes)))
        repaired = tuple(change.path for change in changes)
        return Outcome((self.updates,), self.source.base, commit, found, self.commit, repaired)

    def _gate(self, name: str, after: CheckResult) -> Gate:
        status: Status = "unproven"
        if after.ok:
            summary = f"{name} passed, by its exit code alone."
        elif name == SETUP or self.before[name].ok:
            status, summary = "failed", f"Since the upgrade, `{after.check.command}` fails."
        else:
            summary = f"{name} fails on both sides, which proves nothing."
        return Gate(
            1 if name == SETUP else 2, status, summary, (), ".", after.check.command, tail(after.output)
        )

    def _protected(self, changes: Sequence[FileChange]) -> Gate:
        if mixed := [one.path for one in changes if b"#[test]" in (one.base or b"")]:
            return Gate(4, "unproven", f"The repair changes {listed(mixed)}, which holds tests as well.")
        if linting := [one.path for one in changes if sensitive.changes_lint_rules(one)]:
            return Gate(3, "unproven", f"{listed(linting)} changed, and the rules cannot be compared.")
        return protected.gate(changes, self.protection, {})
