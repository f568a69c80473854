"""A bot's commit, put through the same trial and repair as one of our own."""

from dataclasses import replace
from functools import partial

from runs.checks.values import CheckResult
from runs.models import Run
from runs.pipeline import trials
from runs.pipeline.log import RunLog
from runs.triage.selection import KINDS
from runs.triage.values import Family
from runs.trial.bench import Bench
from runs.trial.draft import adopt
from runs.trial.outcome import carrying, outcome
from runs.trial.trial import attempt
from runs.trial.values import Outcome
from runs.verify.trees import CODE
from runs.wording import listed


class Adopted:
    """A trial is of one ecosystem. Where the commit spans several, it is that of the largest step."""

    def __init__(self, bench: Bench, run: Run, log: RunLog, updates: Family, commit: str):
        self.run, self.log, self.updates, self.commit = run, log, updates, commit
        ecosystem = max(updates, key=lambda update: KINDS.index(update.kind)).ecosystem
        self.family = tuple(update for update in updates if update.ecosystem == ecosystem)
        # An unlocked range may admit the target on the base too, so the baseline is held to the old version.
        held = {update.name: update.current or "" for update in self.family}
        self.bench = replace(trials.aimed_at(bench, self.family), held=held)

    def attempt(self, earlier: Outcome | None) -> Outcome:
        theirs = partial(adopt, commit=self.commit)
        self.trial = attempt(self.bench, [self.family], make=carrying(earlier, theirs) if earlier else theirs)
        return self._whole(outcome(self.bench, self.trial))

    def mend(self, logs: tuple[CheckResult, ...]) -> Outcome:
        return self._whole(trials.mend(self.bench, self.run, self.trial, self.trial, self.log, logs))

    def _whole(self, result: Outcome) -> Outcome:
        """The verdict is on the whole pull request, so whatever was not tried clouds it."""
        source, found = self.bench.source, result.verification
        tried = self.trial.draft.dependency_files if self.trial.draft else set()
        changed = source.mirror.changed(source.base, self.commit)
        rest = [path for path in changed if path not in tried and not path.endswith(CODE)]
        if rest and found.verdict != "failed":
            doubt = f"It also changes {listed(rest)}, which this trial says nothing about."
            found = replace(found, verdict="unverified", reasons=(doubt, *found.reasons))
        return replace(result, families=(self.updates,), verification=found)
