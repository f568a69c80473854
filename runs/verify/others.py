"""Gate 3: lint, type and build checks are no worse than at the baseline, under the same rules."""

from collections import Counter
from collections.abc import Sequence

from runs.verify.facts import FileChange, Observation, Pair, tail
from runs.verify.sensitive import changes_lint_rules
from runs.verify.suite import ended
from runs.verify.values import Gate, Status
from runs.wording import count, listed


def gates(seen: Observation, changes: Sequence[FileChange]) -> list[Gate]:
    reconfigured = [change.path for change in changes if changes_lint_rules(change)]
    found = [
        Gate(3, *_judge(pair, reconfigured), seen.folder, pair.after.check.command, tail(pair.after.output))
        for pair in seen.pairs
        if not pair.is_test
    ]
    return found or [Gate(3, "skipped", "No lint, type or build check was found.", project=seen.folder)]


def new_findings(pair: Pair) -> tuple[str, ...]:
    return tuple((Counter(pair.after.findings) - Counter(pair.before.findings)).elements())


def is_worse(pair: Pair) -> bool:
    before, after = pair.before, pair.after
    if after.ok or before.ok:
        return not after.ok
    # A tool that could list its findings and now cannot has crashed.
    return bool(before.findings) and (not after.findings or bool(new_findings(pair)))


def _judge(pair: Pair, reconfigured: Sequence[str]) -> tuple[Status, str, tuple[str, ...]]:
    before, after, name = pair.before, pair.after, f"`{pair.name}`"
    if is_worse(pair):
        if new := new_findings(pair):
            return "failed", f"{name} has {count(len(new), 'new finding')}. {new[0]}", new
        return "failed", f"Since the upgrade, {name} {ended(after)}.", ()
    lost = tuple(sorted(set(before.rules or ()) - set(after.rules or ())))
    if reconfigured and after.check.kind != "build":
        if before.rules is None or after.rules is None:
            return (
                "unproven",
                f"{listed(reconfigured)} changed, and {name} cannot list its rules to compare.",
                (),
            )
        if lost:
            return "unproven", f"{name} no longer enforces {listed(lost)}.", lost
    dropped = tuple(f"No longer in force: {rule}" for rule in lost)
    if after.ok:
        named = {rule.split()[0] for rule in before.rules or ()}  # ESLint's are listed for each folder.
        same = f", with the same {count(len(named), 'rule')} in force" if named and not lost else ""
        return "passed", f"{name} passed{same}.", dropped
    if before.findings:
        return (
            "passed",
            f"{name} has nothing new among its {count(len(after.findings or ()), 'finding')}.",
            dropped,
        )
    return "skipped", f"{name} fails on both sides and gives only an exit code, which proves nothing.", ()
