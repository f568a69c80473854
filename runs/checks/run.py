"""Runs one check in the sandbox, under the probe."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from runs.checks.probing import lay_probe
from runs.checks.records import Records
from runs.checks.values import Check, CheckResult, Plan, Watch
from runs.ecosystems.installing import Environment
from runs.workspace import Tools, Workspace

# No prompts or watch modes, plain output, and the same order of sets in every run.
STEADY = {"CI": "true", "NO_COLOR": "1", "PYTHONHASHSEED": "0"}


def run_check(
    space: Workspace,
    environment: Environment,
    plan: Plan,
    check: Check,
    watch: Watch = Watch(),  # noqa: B008
    only: Sequence[str] = (),
) -> CheckResult:
    records = Records()
    with tempfile.TemporaryDirectory(prefix="probe-", dir=space.tree.parent) as private:
        folder = Path(private, "probe")
        folder.mkdir()
        probe = lay_probe(folder, space, environment, check, watch, tuple(only))
        tools = Tools(STEADY) | environment.tools | Tools(plan.env) | probe
        with records.listening(folder / "results"):
            result = space.check(
                ("sh", "-c", check.command), plan.folder, tools, check.command, plan.services
            )
    return CheckResult(
        check,
        result.exit_code,
        result.output,
        result.seconds,
        "output" if records.overflowed else result.ending,
        tests=records.tests(watch),
        trace=records.trace(watch),
        interference=records.said("interference"),
    )
