"""Whether a repository has a baseline on which upgrades can be proved, and if not, why."""

from runs.errors import UserError
from runs.models import Repository
from runs.pipeline.log import storable
from runs.trial.baseline import has_green
from runs.trial.bench import Baseline, Bench, Pending
from runs.verify.facts import failing
from runs.verify.suite import ended, headline

State = Repository.Readiness
WORST_FIRST = (State.INSTALL, State.RED, State.READY, State.NO_TESTS)


def record(repository: Repository, bench: Bench) -> None:
    done = {folder: one for (_, folder), one in bench.pending.items() if one.final.done()}
    states = {folder: found for folder, one in done.items() if (found := _state(one))}
    if not states:
        return
    folder, (state, detail) = min(states.items(), key=lambda item: WORST_FIRST.index(item[1][0]))
    inferred = {
        folder: _inferred(one.final.result()) for folder, one in done.items() if not one.final.exception()
    }
    Repository.objects.filter(pk=repository.pk).update(
        readiness=state,
        readiness_detail=storable(
            bench.redact(f"In {folder}: {detail}" if detail and folder != "." else detail)
        ),
        inferred=repository.inferred | bench.redact.within(inferred),
    )


def _state(pending: Pending) -> tuple[State, str] | None:
    if error := pending.final.exception():
        return (State.INSTALL, str(error)) if isinstance(error, UserError) else None
    tests = [result for result in pending.final.result().results if result.check.kind == "test"]
    if not tests:
        return State.NO_TESTS, "Name the test command under `checks` in the repository's settings."
    if has_green(tests):
        return State.READY, ""
    errors = [headline((one.tests or {})[name].message) for one in tests for name in sorted(failing(one))]
    return State.RED, f"`{tests[0].check.command}` {ended(tests[0])}. {''.join(errors[:1])}".strip()


def _inferred(baseline: Baseline) -> list[str]:
    setup = baseline.ground.setup
    checks = [f"Check `{one.name}` runs `{one.command}`. {one.reason}".strip() for one in setup.plan.checks]
    return [*setup.reasons, *checks, *setup.plan.reasons]
