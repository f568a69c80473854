"""Tries a group whole, and where it fails, finds the culprits and ships the rest."""

import re
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from runs.journal import Recorder
from runs.triage.values import Family
from runs.triage.wording import title
from runs.trial.bench import Bench, key
from runs.trial.draft import flat
from runs.trial.flakes import RERUNS
from runs.trial.observe import Depth
from runs.trial.outcome import by_family
from runs.trial.threads import CORES, together
from runs.trial.trial import WHOLE, Trial, attempt
from runs.verify.facts import failing

Families = list[Family]
PROBED_TESTS = 20


@dataclass(frozen=True)
class Found:
    trial: Trial
    log: Recorder


@dataclass(frozen=True)
class Clue:
    """One failure: what to rerun to see it again, and ever wider circles of suspects."""

    focus: dict[tuple[str, str], Sequence[str]]
    circles: tuple[tuple[Family, ...], ...]


@dataclass(frozen=True)
class Search:
    bench: Bench
    cores: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(CORES))
    accused: Families = field(default_factory=list)  # Their failure in the group counts as one of their runs.

    def run(self, families: Families) -> list[Found]:
        """Every family ends in exactly one of the trials that come back."""
        if len(parts := _split(families, self._ran_at_baseline)) > 1:
            return self._each(parts)
        if len(families) == 1:
            return [self._try(families, Depth(reruns=RERUNS - (families[0] in self.accused)))]
        whole = self._try(families, Depth(reruns=0))
        if not whole.trial.failed:
            return self._clear(whole)
        if not (culprits := self._culprits(whole.trial)):  # Nothing fails twice, so it may be a flake.
            return self._clear(self._try(families, WHOLE))
        self.bench.journal.note(f"Set apart: {title(flat(culprits))}.")
        self.accused.extend(culprits)
        rest = [family for family in families if family not in culprits]
        found = self._each([*filter(None, [rest]), *([culprit] for culprit in culprits)])
        return self._cross_check(found, culprits, whole.trial)

    def _each(self, parts: Sequence[Families]) -> list[Found]:
        return [one for found in together([partial(self.run, part) for part in parts]) for one in found]

    def _try(self, families: Sequence[Family], depth: Depth) -> Found:
        with self.cores:
            if depth.focus is None:
                self.bench.journal.note(f"Trying {title(flat(families))}.")
            log = Recorder(self.bench.journal)
            return Found(attempt(self.bench, families, depth, journal=log), log)

    def _ran_at_baseline(self, family: Family) -> bool | None:
        """None while the baseline is still running."""
        pending = [self.bench.pending.get(key(project)) for project in self.bench.source.affected(family)]
        if not all(one and one.final.done() for one in pending):
            return None
        ran = {
            name
            for one in pending
            if one
            for result in one.final.result().results
            for name in result.trace.ran
        }
        return all(update.name in ran for update in family)

    def _clear(self, found: Found) -> list[Found]:
        """Moves what has no proof, or needs a person, away from the rest."""
        trial = found.trial
        unproven = {proof.name for proof in trial.verification.proofs if not proof.proven}

        def standing(family: Family) -> str:
            names = {update.name for update in family}
            return "flagged" if names & trial.flagged else "unproven" if names & unproven else "clear"

        parts = _split(list(trial.families), standing)
        if trial.failed or len(parts) == 1:
            return [replace(found, trial=by_family(self.bench.logging_to(found.log), trial))]
        return self._each(parts)

    def _culprits(self, trial: Trial) -> Families:
        culprits: Families = []
        for clue in _clues(trial):
            if not any(family in culprits for family in clue.circles[0]):
                culprits += [found[-1] for found in self._narrow(clue) if found[-1] not in culprits]
        return culprits

    def _narrow(self, clue: Clue) -> list[Families]:
        """Sets of families that each bring the failure about."""
        if len(clue.circles[0]) == 1:
            return [list(clue.circles[0])]  # Its own trial, which it needs anyway, will confirm it.
        fails = partial(self._fails, clue)
        circle = next((list(circle) for circle in clue.circles if fails(list(circle))), None)
        return minimal(fails, [], circle) if circle else []

    def _fails(self, clue: Clue, families: Families) -> bool:
        return self._try(families, Depth(clue.focus, reruns=0)).trial.failed

    def _cross_check(self, found: list[Found], culprits: Families, whole: Trial) -> list[Found]:
        """A culprit that passes alone must not be accepted beside the update that it fails with."""
        passing = [one for one in found if not one.trial.failed]
        safe = [family for one in passing for family in one.trial.families if family not in culprits]
        focus: dict[tuple[str, str], Sequence[str]] = {}
        for clue in _clues(whole):
            focus |= {check: [*focus.get(check, ()), *ids] for check, ids in clue.focus.items()}
        fails = partial(self._fails, Clue(focus, ()))
        for one in passing:
            alone = list(one.trial.families)
            if alone[0] not in culprits:
                continue
            if safe and fails([*safe, *alone]):
                partners = title(flat(minimal(fails, alone, safe)[0]))
                concern = f"It passes alone, but fails together with {partners}. Take only one of the two."
                verification = replace(
                    one.trial.verification, concerns=(concern, *one.trial.verification.concerns)
                )
                found[found.index(one)] = replace(one, trial=replace(one.trial, verification=verification))
            else:
                safe += alone
        return found


def minimal(fails: Callable[[Families], bool], given: Families, suspects: Families) -> list[Families]:
    """Halves `suspects`, which fail on top of `given`, down to sets from which nothing can be left out."""
    if len(suspects) == 1:
        return [suspects]
    left, right = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
    failed = together([partial(fails, given + half) for half in (left, right)])
    if halves := [half for half, bad in zip((left, right), failed, strict=True) if bad]:
        return [one for half in halves for one in minimal(fails, given, half)]
    first = minimal(fails, given + right, left)[0]
    return [first + minimal(fails, given + first, right)[0]]


def _split(families: Families, by: Callable[[Family], Hashable]) -> list[Families]:
    parts: dict[Hashable, Families] = {}
    for family in families:
        parts.setdefault(by(family), []).append(family)
    return list(parts.values())


def _clues(trial: Trial) -> list[Clue]:
    """Failures with the same suspects are one clue. Those with the fewest suspects come first."""
    merged: dict[tuple[tuple[Family, ...], ...], dict[tuple[str, str], list[str]]] = {}
    for check, test, text, ran in _failures(trial):
        words = set(re.split(r"[^\w@.-]+", text.lower().replace("_", "-")))
        named = {name for name, modules in _aliases(trial).items() if modules & words}
        circles = [
            tuple(f for f in trial.families if any(u.name in names for u in f))
            for names in (named, ran | named)
        ]
        focus = merged.setdefault(tuple(dict.fromkeys(filter(None, [*circles, trial.families]))), {})
        if check and len(ids := focus.setdefault(check, [])) < PROBED_TESTS:
            ids += filter(None, [test])
    return sorted(
        (Clue(dict(focus), circles) for circles, focus in merged.items()), key=lambda one: len(one.circles[0])
    )


def _aliases(trial: Trial) -> dict[str, set[str]]:
    """The words by which an error may speak of each update."""
    found = {update.name: {update.name.lower().rpartition("/")[2]} for update in flat(trial.families)}
    for package in (one for seen in trial.observations for one in seen.new if one.name in found):
        found[package.name] |= {module.lower().replace("_", "-") for module in package.modules}
    return found


def _failures(trial: Trial) -> Iterator[tuple[tuple[str, str] | None, str, str, set[str]]]:
    """The check, the test, what it said, and the packages that it ran."""
    for gate in trial.failed_gates:
        if gate.number not in (2, 3):
            yield None, "", f"{gate.summary} {gate.output}", set()
    for folder, pair in trial.worse:
        check, tests = (folder, pair.name), pair.after.tests or {}
        errors = " ".join(tests[name].message for name in failing(pair.after) - set(pair.before.tests or ()))
        for name in pair.broken:
            if name in tests:
                yield check, name, _blamed(tests[name].message), set(tests[name].packages)
            else:
                yield check, name, _blamed(errors), set()
        if not pair.broken:
            yield check, "", pair.after.check.command, set(pair.after.trace.ran)


def _blamed(message: str) -> str:
    """The installed packages whose code is in a traceback."""
    return " ".join(
        re.findall(r"(?:site-packages|node_modules(?:/@[\w.-]+)?)/([\w.-]+?)(?:\.py)?[/:\"]", message)
    )
