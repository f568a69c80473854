"""One commit through all the gates."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from runs.ecosystems import catalog
from runs.ecosystems.installing import InstallError, Outage
from runs.ecosystems.values import Reading
from runs.journal import Journal
from runs.triage.values import Family
from runs.trial.baseline import baseline
from runs.trial.bench import Bench, Ground, Key
from runs.trial.draft import Draft, bump, file_changes, grounds_for
from runs.trial.observe import Depth, Superseded, observe
from runs.verify import api, audit, installed, others, protected, sensitive, suite, terms, tidy, verdict
from runs.verify.facts import FileChange, Observation, Pair
from runs.verify.proof import proofs
from runs.verify.values import Gate, Verification

Maker = Callable[[Bench, Sequence[Family], Mapping[Key, Ground]], Draft]
WHOLE = Depth()


@dataclass(frozen=True)
class Trial:
    families: tuple[Family, ...]
    verification: Verification
    draft: Draft | None = None  # None when the versions could not be locked.
    observations: tuple[Observation, ...] = ()
    conflicts: tuple[str, ...] = ()
    flagged: frozenset[str] = frozenset()  # The packages that a concern is about.

    @property
    def failed(self) -> bool:
        return self.verification.verdict == "failed"

    @property
    def failed_gates(self) -> list[Gate]:
        return [gate for gate in self.verification.gates if gate.status == "failed"]

    @property
    def worse(self) -> list[tuple[str, Pair]]:
        """The checks that fail their gate, each with its project's folder."""
        red = {(gate.project, gate.command) for gate in self.failed_gates if gate.number in (2, 3)}
        pairs = [(seen.folder, pair) for seen in self.observations for pair in seen.pairs]
        return [(folder, pair) for folder, pair in pairs if (folder, pair.after.check.command) in red]


def attempt(
    bench: Bench,
    families: Sequence[Family],
    depth: Depth = WHOLE,
    make: Maker = bump,
    journal: Journal | None = None,
) -> Trial:
    """Makes the commit and verifies it, while the baseline, which logs to the bench, may still be running."""
    grounds = grounds_for(bench, families)
    own = bench.logging_to(journal or bench.journal)
    try:
        own.journal.step("Bump and lock")
        draft = make(own, families, grounds)
        own.journal.step("Install and check")
        trial = verify(own, draft, depth)
    except Outage:
        raise
    except InstallError as error:
        trial = _uninstallable(tuple(families), error, "")
    except Superseded:
        return attempt(bench, families, depth, make, journal)
    if any(baseline(bench, laid.setup.project).ground is not laid for laid in grounds.values()):
        return attempt(bench, families, depth, make, journal)
    return trial


def verify(bench: Bench, draft: Draft, depth: Depth = WHOLE) -> Trial:
    observations = []
    for place in draft.grounds:
        try:
            observations.append(observe(bench, draft, place, depth))
        except Outage:
            raise
        except InstallError as error:
            return replace(_uninstallable(draft.families, error, place[1]), draft=draft)
    return _judge(bench, draft, observations)


def protection(bench: Bench, draft: Draft) -> protected.Protection:
    scripts = protected.test_scripts(laid.setup.plan for laid in draft.grounds.values())
    naming = cache(partial(bench.source.mirror.holding, bench.source.base))
    return protected.Protection(draft.dependency_files, scripts, bench.policy.protect, naming)


def declarations(reading: Reading) -> set[tuple[str, ...]]:
    declared = (one for project in reading.projects for one in project.dependencies if one.direct)
    return {(one.name, one.file, one.where, one.spec, one.unmanaged, *one.registries) for one in declared}


def _uninstallable(families: tuple[Family, ...], error: InstallError, folder: str) -> Trial:
    gate = installed.refused(error, folder)
    return Trial(families, Verification("failed", (gate.summary,), (gate,)), conflicts=error.conflicts)


def _judge(bench: Bench, draft: Draft, observations: Sequence[Observation]) -> Trial:
    changes = file_changes(bench, draft)
    proposed = {change.path: change.reason for change in draft.test_changes}
    gates = [
        *(installed.gate(seen) for seen in observations),
        *(gate for seen in observations for gate in suite.gates(seen)),
        *(gate for seen in observations for gate in others.gates(seen, changes)),
        protected.gate(changes, protection(bench, draft), proposed),
        tidy.gate(changes, _bounds(bench, draft, changes, observations)),
        audit.gate(observations, bench.lookup),
        *(api.gate(seen, changes) for seen in observations),
    ]
    shown = [proof for seen in observations for proof in proofs(seen, changes)]
    flagged = dict.fromkeys(
        pair for seen in observations for pair in terms.concerns(seen, bench.policy, bench.holds)
    )
    verification = Verification(
        *verdict.decide(gates, shown),
        gates=tuple(gates),
        proofs=tuple(shown),
        checks=tuple(one for seen in observations for one in verdict.comparisons(seen)),
        impacts=tuple(impact for seen in observations for impact in seen.impacts),
        moved=tuple(dict.fromkeys(moved for seen in observations for moved in seen.moved)),
        concerns=(*dict.fromkeys(concern for _, concern in flagged), *sensitive.concerns(changes)),
        notes=_notes(bench, draft, observations),
    )
    names = frozenset(name for name, _ in flagged)
    return Trial(draft.families, verification, draft, tuple(observations), flagged=names)


def _bounds(
    bench: Bench, draft: Draft, changes: Sequence[FileChange], observations: Sequence[Observation]
) -> tidy.Bounds:
    edited = any(change.repaired and change.path in draft.dependency_files for change in changes)
    return tidy.Bounds(
        lockfiles=draft.lockfiles,
        tests={change.path for change in draft.test_changes},
        relocked=bool(draft.added),
        strays=_strays(bench, draft) if edited else (),
        modules={name for seen in observations for package in seen.new for name in package.modules},
        redact=bench.redact,
        seen=observations,
        in_tests=protection(bench, draft).in_tests,
    )


def _strays(bench: Bench, draft: Draft) -> list[str]:
    with bench.source.checkout(draft.bumped) as old, bench.source.checkout(draft.commit) as new:
        differing = declarations(bench.source.read(old.tree)) ^ declarations(bench.source.read(new.tree))
    normalise = catalog.versions(draft.updates[0].ecosystem).normalise
    asked = {normalise(name) for line in draft.added for name in re.findall(r"^@?[\w./-]+", line.strip())}
    # Moving one package can force its companions to move, but never the upgrade itself.
    allowed = asked | {name for name, *_ in differing if draft.added} - {one.name for one in draft.updates}
    return sorted({name for name, *_ in differing} - allowed)


def _notes(bench: Bench, draft: Draft, observations: Sequence[Observation]) -> tuple[str, ...]:
    notes = [note for seen in observations for note in verdict.already_failing(seen)]
    for place, laid in draft.grounds.items():
        notes += [*draft.pins[place].notes, *laid.setup.reasons, *laid.setup.plan.reasons]
    return tuple(dict.fromkeys([*notes, *bench.site.sandbox.unenforced()]))
