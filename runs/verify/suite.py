"""Gate 2: every test that passed at the baseline is still collected and passes."""

from runs.checks.values import CheckResult
from runs.verify.facts import Observation, Pair, failing, passing, tail
from runs.verify.values import Gate, Status
from runs.wording import count, listed

ENDINGS = {
    "deadline": "ran past the time limit",
    "memory": "ran out of memory",
    "processes": "started too many processes",
    "output": "printed more than the output limit",
    "disk": "filled its disk allowance",
}


def gates(seen: Observation) -> list[Gate]:
    pairs = [pair for pair in seen.pairs if pair.is_test]
    if not pairs:
        remedy = "If it has tests, name their command under `checks` in greenbump.toml."
        return [Gate(2, "unproven", f"No tests were found. {remedy}", project=seen.folder)]
    found = [(pair, *_judge(pair)) for pair in pairs]
    # One suite that cannot run here is reported, but does not undo what another one shows.
    empty: Status = "skipped" if any(status for _, status, _ in found) else "unproven"
    return [
        Gate(
            2, status or empty, summary, _details(pair), seen.folder, pair.after.check.command, _output(pair)
        )
        for pair, status, summary in found
    ]


def ended(result: CheckResult) -> str:
    return ENDINGS.get(result.ending, f"exited with code {result.exit_code}")


def _judge(pair: Pair) -> tuple[Status | None, str]:
    """No status where the check shows nothing either way."""
    before, after = pair.before, pair.after
    if meddling := [one for one in after.interference if one not in before.interference]:
        return "failed", f"The results of `{pair.name}` cannot be trusted: {meddling[0]}"
    if pair.broken:
        return "failed", _breakage(pair)
    if before.ok and not after.ok and not (pair.flaky or pair.excused):
        return "failed", f"`{pair.name}` passed before the upgrade, and now {_ending(after)}."
    if new := _newly_failing(pair):
        return "failed", f"Since the upgrade, `{pair.name}` also fails {listed(new)}."
    if after.ending != "exited" and before.ending == "exited":
        return "failed", f"Since the upgrade, `{pair.name}` {ended(after)}."
    if pair.flaky:
        return "unproven", f"Since the upgrade, {listed(pair.flaky)} sometimes passed and sometimes failed."
    if after.ending != "exited":
        return "unproven", f"`{pair.name}` {ended(after)}, and did not finish before the upgrade either."
    if before.tests is None and after.ok:
        return "passed", f"`{pair.name}` passed. Its runner gives only an exit code, and no result per test."
    if not passing(before):
        return None, f"No test of `{pair.name}` passes before the upgrade either: {_ending(before)}."
    return "passed", f"{count(len(passing(before)) - len(pair.excused), 'test')} passed before and after."


def _newly_failing(pair: Pair) -> list[str]:
    """Tests that were skipped or absent before, unless they stand in for failures with other names."""
    if failing(pair.before) - set(pair.after.tests or ()):
        return []
    return sorted(failing(pair.after) - failing(pair.before) - {*pair.flaky, *pair.excused})


def _ending(result: CheckResult) -> str:
    return "it found none to run" if result.ok else f"it {ended(result)}"


def _breakage(pair: Pair) -> str:
    size = count(len(pair.broken), "test")
    if pair.after.ending != "exited":
        return f"`{pair.name}` {ended(pair.after)}, and {size} did not pass."
    tests = pair.after.tests or {}
    new = sorted(failing(pair.after) - failing(pair.before), key=lambda name: name not in pair.broken)
    if not new:
        return f"{size} that passed before no longer ran: {listed(pair.broken)}."
    return (
        f"{size} that passed before no longer {'does' if len(pair.broken) == 1 else 'do'}. "
        f"{new[0]}: {headline(tests[new[0]].message)}"
    )


def headline(message: str) -> str:
    """The line of a traceback that names the error."""
    rows = [row for row in map(str.strip, message.splitlines()) if row and not row.startswith("at ")]
    marked = [row[1:].strip() for row in rows if row.startswith("E ")]
    named = [
        row for row in marked or rows if row.partition(":")[0].split(" [")[0].endswith(("Error", "Exception"))
    ]
    line = (named[-1:] or marked or rows or ["failed"])[0]
    following = rows[rows.index(line) + 1 :][:1] if line.endswith(":") and line in rows else []
    return " ".join([line, *following])[:200]


def _details(pair: Pair) -> tuple[str, ...]:
    tests = pair.after.tests or {}

    def fate(name: str) -> str:
        if name not in tests:
            return "no longer collected"
        return "now skipped" if tests[name].outcome == "skipped" else headline(tests[name].message)

    return (
        *(f"{name}: {fate(name)}" for name in pair.broken),
        *(f"{name}: flaky since the upgrade" for name in pair.flaky),
        *(f"{name}: flaky before the upgrade too" for name in pair.excused),
        *(
            f"{name}: fails before the upgrade too"
            for name in sorted(failing(pair.before) & failing(pair.after))
        ),
    )


def _output(pair: Pair) -> str:
    return tail(pair.after.output)
