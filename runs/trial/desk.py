"""What the agent's tools act on. Its edits become a commit, and only commits are ever run."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from runs import files
from runs.checks.values import Check, CheckResult
from runs.ecosystems import catalog
from runs.ecosystems.installing import Installed, InstallError
from runs.errors import UserError
from runs.trial.baseline import build
from runs.trial.bench import Bench
from runs.trial.draft import Draft, amend, require
from runs.trial.observe import Depth
from runs.trial.trial import WHOLE, Trial, declarations, protection, verify
from runs.trial.values import TestChange
from runs.verify import others
from runs.verify.facts import Pair, failing, tail
from runs.verify.protected import TEST
from runs.wording import listed

PROPOSE = " If it uses something that the release removed, propose a change."


class Desk:
    def __init__(self, bench: Bench, trial: Trial, draft: Draft):
        self.bench, self.trial, self.draft = bench, trial, draft
        self.folder = posixpath.commonpath([project.folder for project in draft.projects]) or "."
        self.tree = bench.source.keep(draft.commit).tree
        self.protection = protection(bench, draft)
        self.edits: dict[str, bytes | None] = {}

    @property
    def root(self) -> Path:
        return self.tree / self.folder

    def library(self, package: str, side: Literal["old", "new"]) -> tuple[Path, Sequence[str]]:
        ecosystem = self.draft.updates[0].ecosystem
        name = catalog.versions(ecosystem).normalise(package)
        old = [one for laid in self.draft.grounds.values() for one in laid.environment.packages]
        if not (found := [one for one in (old if side == "old" else self._installed) if one.name == name]):
            raise UserError(f"{package} is not installed on the {side} side.")
        copy = min(found, key=lambda one: one.location.count("node_modules"))
        tops = {module.partition(".")[0] for module in copy.modules}
        entries = [entry.name for entry in copy.root.iterdir() if entry.name != "node_modules"]
        shared = ecosystem == "python"  # One site-packages holds every package.
        return copy.root, sorted(entry for entry in entries if not shared or entry.partition(".")[0] in tops)

    def write(self, path: str, content: bytes | None) -> None:
        name, old = self._locate(path)
        if name in self.draft.lockfiles:
            raise UserError(f"{path} is written by its package manager. Use the tool for requirements.")
        if objection := self.protection.objection(name, old, content):
            way = PROPOSE if objection.endswith(TEST) else ""
            raise UserError(f"{objection}, and may not be changed.{way}")
        declared = self._declared(name)
        self._put(name, content)
        if self._declared(name) != declared:
            self._put(name, old)
            raise UserError(f"That would change the requirements in {path}. Use the tool for requirements.")

    def propose(self, path: str, content: bytes, reason: str) -> None:
        name, _ = self._locate(path)
        if self.protection.kind(name) != TEST:
            raise UserError(f"{path} is not a test. Only changes to tests can be proposed.")
        self._put(name, content)
        kept = [change for change in self.draft.test_changes if change.path != name]
        self.draft = replace(self.draft, test_changes=(*kept, TestChange(name, reason)))

    def require(self, requirement: str) -> str:
        before = self._commit()
        try:
            after = require(self.bench, before, requirement)
        except InstallError as error:
            raise UserError(f"{error}\n{tail(error.output, 2000)}") from None
        moved = {
            name: versions
            for place, pins in after.pins.items()
            for name, versions in pins.versions.items()
            if before.pins[place].versions.get(name) != versions
        }
        if lost := [one.name for one in after.updates if one.target not in moved.get(one.name, [one.target])]:
            raise UserError(f"That would undo the upgrade of {listed(lost)}, so nothing was changed.")
        mirror = self.bench.source.mirror
        for path in mirror.changed(before.commit, after.commit):
            files.write_bytes(self.tree, path, mirror.read(after.commit, path) or b"")
        self.draft = after
        self.__dict__.pop("_installed", None)
        return (
            "Now installed: "
            f"{listed((f'{name} {found[-1]}' for name, found in moved.items()), 20) or 'the same'}."
        )

    def run_checks(self, tests: Sequence[str] = ()) -> Sequence[CheckResult]:
        if not tests:
            return failures(self.verified(), with_gates=True)
        focus = {
            (project.folder, check.name): tests
            for project, laid in zip(self.draft.projects, self.draft.grounds.values(), strict=True)
            for check in laid.setup.plan.checks
            if check.kind == "test"
        }
        return failures(verify(self.bench, self._commit(), Depth(focus, reruns=0)))

    def verified(self) -> Trial:
        """The whole trial of the work as it stands. One that has run already is not repeated."""
        if self._commit() != self.trial.draft:
            self.trial = verify(self.bench, self.draft, WHOLE)
        return self.trial

    @cached_property
    def _installed(self) -> list[Installed]:
        found: list[Installed] = []
        for place, laid in self.draft.grounds.items():
            space = self.bench.workspace(self.bench.source.keep(self.draft.commit))
            found += build(space, laid.setup, self.draft.pins[place]).packages
        return found

    def _locate(self, path: str) -> tuple[str, bytes | None]:
        """Its name in the repository, and what it holds now."""
        real = files.inside(self.root, path)
        name = posixpath.normpath(posixpath.join(self.folder, path))
        if posixpath.isabs(path) or real != self.tree.resolve() / name:
            raise UserError(f"{path} is a link, or is not relative to the project. Name the real file.")
        if any(name == folder or name.startswith(f"{folder}/") for folder in self.bench.source.submodules):
            raise UserError(f"{path} belongs to a submodule, which is another repository.")
        return name, files.read_bytes(self.tree, name) if real.exists() else None

    def _declared(self, name: str) -> object:
        return (
            declarations(self.bench.source.read(self.tree)) if name in self.draft.dependency_files else None
        )

    def _put(self, name: str, content: bytes | None) -> None:
        if content is None:
            (self.tree / name).unlink(missing_ok=True)
        else:
            files.write_bytes(self.tree, name, content)
        self.edits[name] = content

    def _commit(self) -> Draft:
        if self.edits:
            self.draft, self.edits = amend(self.bench, self.draft, self.edits), {}
        return self.draft


def failures(trial: Trial, with_gates: bool = False) -> list[CheckResult]:
    """The checks that got worse, cut down to what is new."""
    found = [_news(pair) for _, pair in trial.worse]
    for gate in trial.failed_gates:
        if gate.number == 1 or (with_gates and gate.number > 3):
            text = "\n".join([gate.summary, *gate.details[:30], tail(gate.output, 4000)])
            found.append(CheckResult(Check(gate.name, "build", gate.command), 1, text, 0))
    return found


def _news(pair: Pair) -> CheckResult:
    after = pair.after
    if after.tests is None:
        return replace(after, findings=others.new_findings(pair) or None)
    new = {*pair.broken, *failing(after) - failing(pair.before)} - {*pair.flaky, *pair.excused}
    tests = {name: test for name, test in after.tests.items() if name in new}
    if missing := sorted(set(pair.broken) - set(after.tests)):
        gone = f"{len(missing)} tests that passed before did not run: {listed(missing, 10)}"
        if tests:  # Most often a module that no longer imports, whose error belongs to them.
            first = next(iter(tests))
            tests[first] = replace(tests[first], message=f"{gone}\n{tests[first].message}")
        after = replace(after, output=f"{after.output}\n{gone}")
    return replace(after, tests=tests or None, exit_code=after.exit_code or 1)
