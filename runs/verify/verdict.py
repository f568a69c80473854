"""From gates and proofs to one word, with its reasons."""

from collections.abc import Sequence

from runs.checks.values import CheckResult
from runs.verify.facts import Observation, failing, passing, tail
from runs.verify.values import Comparison, Gate, Proof, Tally, Verdict
from runs.wording import count, listed


def decide(gates: Sequence[Gate], proofs: Sequence[Proof]) -> tuple[Verdict, tuple[str, ...]]:
    several = len({gate.project for gate in gates} - {""}) > 1

    def said(item: Gate | Proof) -> str:
        return f"In {item.project}: {item.summary}" if several and item.project else item.summary

    if failed := [said(gate) for gate in gates if gate.status == "failed"]:
        return "failed", tuple(failed)
    # A project that only depends on an upgraded one must not break, but owes no proof of its own.
    owing = {proof.project for proof in proofs} | {""}
    doubts = [said(gate) for gate in gates if gate.status == "unproven" and gate.project in owing]
    doubts += [said(proof) for proof in proofs if not proof.proven]
    if doubts or not proofs:
        reasons = doubts or ["Nothing shows that the checks ran the upgraded package."]
        return "unverified", tuple(dict.fromkeys(reasons))
    tests = [said(gate) for gate in gates if gate.number == 2 and gate.status == "passed"]
    names = list(dict.fromkeys(proof.name for proof in proofs))
    ran = proofs[0].summary if len(proofs) == 1 else f"The checks ran {listed(names)}."
    unaudited = [gate.summary for gate in gates if gate.number == 6 and gate.status == "skipped"]
    return "verified", (*tests, ran, *unaudited)


def comparisons(seen: Observation) -> list[Comparison]:
    return [
        Comparison(
            seen.folder,
            pair.name,
            pair.after.check.kind,
            pair.after.check.command,
            tally(pair.before),
            tally(pair.after),
            tail(pair.after.output),
        )
        for pair in seen.pairs
    ]


def tally(result: CheckResult) -> Tally:
    findings = None if result.findings is None else len(result.findings)
    if result.tests is None:
        return Tally(result.exit_code, result.seconds, findings=findings)
    passed, failed = len(passing(result)), len(failing(result))
    return Tally(
        result.exit_code, result.seconds, passed, failed, len(result.tests) - passed - failed, findings
    )


def already_failing(seen: Observation) -> list[str]:
    names = sorted(name for pair in seen.pairs for name in failing(pair.before))
    return [f"{count(len(names), 'test')} failed before the upgrade: {listed(names)}."] if names else []
