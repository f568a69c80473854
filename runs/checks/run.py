"""Runs one check in the sandbox, under the probe."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runs.checks.findings import findings, tap_results
from runs.checks.probing import NODE_PROBE, PROBE, lay_probe
from runs.checks.records import Records, numbered
from runs.checks.shell import Line, split, values_of
from runs.checks.values import Check, CheckResult, Plan, Watch
from runs.ecosystems.installing import Environment
from runs.workspace import Tools, Workspace

# No prompts or watch modes, output that can be read, and the same order of sets in every run.
STEADY = {"CI": "true", "PYTHONHASHSEED": "0"}
READABLE = {"NO_COLOR": "1", "RUFF_OUTPUT_FORMAT": "pylint"}
NOTHING = Watch()


def run_check(
    space: Workspace,
    environment: Environment,
    plan: Plan,
    check: Check,
    watch: Watch = NOTHING,
    only: Sequence[str] = (),
) -> CheckResult:
    records, lines = Records(), list(split(check.command, Line()))
    with tempfile.TemporaryDirectory(prefix="probe-", dir=space.tree.parent) as private:
        folder = Path(private, "probe")
        folder.mkdir()
        probe = lay_probe(folder, space, environment, check, watch, tuple(only))
        steady = STEADY if check.kind == "test" else STEADY | READABLE
        tools = Tools(steady) | environment.tools | Tools(plan.env) | probe
        with records.listening(folder / "results"):
            done = space.check(("sh", "-c", check.command), plan.folder, tools, check.command, plan.services)
        # Nobody listens any more, so the linter is asked for its rules without the probe's pipe.
        (folder / "results").unlink()
        rules = _rules(space, plan, tools, lines) if check.kind == "lint" else None
    ending = "output" if records.overflowed else done.ending
    result = CheckResult(check, done.exit_code, done.output, done.seconds, ending, rules=rules)
    result = replace(result, trace=records.trace(watch), interference=records.said("interference"))
    if check.kind == "test":
        tests = records.tests(watch)
        result = replace(result, tests=numbered(tap_results(done.output)) or None if tests is None else tests)
    elif result.ok or (len(lines) == 1 and ending == "exited"):  # In a chain, a failure hides what follows.
        result = replace(result, findings=findings(done.output, plan.folder, result.ok))
    return _with_programs(result, lines, environment, watch)


def _with_programs(
    result: CheckResult, lines: list[Line], environment: Environment, watch: Watch
) -> CheckResult:
    """A compiled tool, such as ruff, loads no probe. It ran if it is the check, and gave its verdict."""
    if len(lines) != 1 or not (result.ok or result.findings) or "PATH" in lines[0].env:
        return result
    ran = {
        p.name
        for p in environment.packages
        if watch.covers(p.name, p.version) and lines[0].words[0] in p.programs
    }
    trace = replace(result.trace, imported=result.trace.imported | ran, ran=result.trace.ran | ran)
    return replace(result, trace=trace)


def _rules(space: Workspace, plan: Plan, tools: Tools, lines: list[Line]) -> tuple[str, ...] | None:
    for line in lines:
        folder = f"{plan.folder}/{line.folder}"
        if re.match(r"(python -m )?ruff (?!format)", line.text):
            command = f"{line.text} --show-settings"
            argv: tuple[str, ...] = ("sh", "-c", f"{command} | sed -n '/^linter.rules.enabled/,/]/p'")
            listed = space.check(argv, folder, tools | Tools(line.env), command)
            return tuple(sorted(re.findall(r"\((\w+)\),", listed.output))) or None
        if line.words[0] == "eslint":
            argv = (
                "node",
                f"{PROBE}/{NODE_PROBE}/eslint-rules.cjs",
                *values_of(line.words, "-c|--config")[:1],
            )
            listed = space.check(argv, folder, tools | Tools(line.env), "eslint --print-config")
            return tuple(sorted(re.findall(r"^rule (.*)", listed.output, re.M))) if listed.ok else None
    return None
