"""An evaluation with each kind of result that its page can show."""

import msgspec

from runs import models
from runs.evaluation.values import Case, Replay, Result
from runs.triage.values import Update

MISSED = ("tests/test_orders.py::test_numeric_item_ids_are_accepted", "tests/test_ledger.py::test_totals")
FAULT = "4 tests that passed now fail, on `PydanticUserError`."
RULE = "It changed tests/conftest.py, which the real commit left alone."
NO_REPAIR = "The upgrade passes the gates without any change to the code."


def evaluation(repository, **fields):
    """`fields` are those of its run."""
    run = models.Run.objects.create(
        repository=repository, kind="evaluation", **{"state": "finished"} | fields
    )

    def replay(turns, **flaws):
        cost = turns * 0.041
        own = run.runs.create(repository=repository, kind="replay", state="finished", dollars=cost)
        return Replay(own.pk, "verified", turns=turns, dollars=cost, **flaws)

    major = _case("9f2c41d7be", "Move to pydantic 2 (#412)", "pydantic 1.10.18 2.9.2 major")
    several = _case(
        "47ab09e1c3",
        "chore(deps): bump the database group, and replace Query.get with Session.get everywhere",
        *(
            "sqlalchemy 1.4.52 2.0.30 major",
            "alembic 1.11.1 1.13.1 minor",
            "flask-sqlalchemy 2.5.1 3.1.1 major",
        ),
    )
    minor = _case("c01d5e88fa", "Upgrade Celery", "celery 5.2.7 5.4.0 minor")
    results = [
        Result(major, hidden=14, replays=(replay(9), replay(17, missed=MISSED), replay(11))),
        Result(_case("5be7730a12", "Bump urllib3", "urllib3 2.2.1 2.2.2 patch"), skipped=NO_REPAIR),
        Result(
            several,
            hidden=3,
            replays=(replay(40, faults=(FAULT,)), replay(22, broken_rules=(RULE,)), replay(19)),
        ),
        Result(minor, hidden=1, replays=(replay(4), replay(5), replay(4))),
    ]
    data = msgspec.json.encode(results).decode()
    return models.Evaluation.objects.create(run=run, model="claude-opus-5-6", k=3, data=data)


def _case(commit, subject, *steps):
    return Case(commit * 4, "0" * 40, subject, tuple(Update("python", *step.split()) for step in steps))
