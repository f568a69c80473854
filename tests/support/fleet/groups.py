"""Groups with the evidence, diff and log that a review shows."""

import difflib
import random
from datetime import timedelta

import msgspec

from runs import models
from runs.agent.values import Report, Turn
from runs.impact.values import Affected, Change, Impact, Note, Use
from runs.triage.values import Update
from runs.triage.wording import title
from runs.trial.values import Outcome, TestChange
from runs.verify.values import Comparison, Gate, Moved, Proof, Tally, Verification

BEFORE = '''from pydantic import BaseModel, root_validator


class Order(BaseModel):
    """What a customer has in the basket."""

    items: list[str]
    total: int = 0

    @root_validator
    def has_items(cls, values):
        if not values.get("items"):
            raise ValueError("an order needs an item")
        return values


def as_json(order):
    return order.dict()  # Sent to the ledger.
'''
AFTER = (
    BEFORE.replace("@root_validator", '@model_validator(mode="after")')
    .replace("root_validator", "model_validator")
    .replace("cls, values", "self")
    .replace('values.get("items")', "self.items")
    .replace("return values", "return self")
    .replace(".dict()", ".model_dump()")
)
NOTES = [
    "Validation of nested models is faster.",
    "Error messages name the field's alias.",
    "Models can be copied with updates.",
    "Fixes a leak in generic models.",
    "JSON is parsed without a copy.",
    "Supports Python 3.13.",
]


def diff_of(path, before, after):
    lines = difflib.unified_diff(before.splitlines(True), after.splitlines(True), f"a/{path}", f"b/{path}")
    return f"diff --git a/{path} b/{path}\nindex 1111111..2222222 100644\n" + "".join(lines)


def group(repository, updates, outcome=None, diff=None, **fields):
    """A group in the inbox. With a verdict, it has a finished run and evidence."""
    fields = {"title": title(updates), "state": "waiting"} | fields
    row = models.Group.objects.create(repository=repository, **fields)
    models.Update.objects.bulk_create(
        models.Update(group=row, family=number, projects=["."], current=one.current, **_named(one))
        for number, one in enumerate(updates)
    )
    if row.verdict:
        commit = f"{random.Random(row.pk).getrandbits(160):040x}"
        ran = {
            "created_at": row.created_at,
            "started_at": row.created_at,
            "state": "finished",
            "kind": "trial",
        }
        ran |= {
            "finished_at": row.created_at + timedelta(seconds=74),
            "verdict": row.verdict,
            "commit": commit,
        }
        row.run = models.Run.objects.create(repository=repository, group=row, **ran)
        row.save(update_fields=["run"])
        found = Verification(row.verdict, tuple(row.reasons), _gates(row.verdict))
        outcome = outcome or Outcome(tuple((one,) for one in updates), "0" * 40, commit, found)
        pins = [
            "".join(f"{one.name}=={getattr(one, side)}\n" for one in updates)
            for side in ("current", "target")
        ]
        diff = diff or diff_of("requirements.txt", *pins)
        data = msgspec.json.encode(outcome).decode()
        models.Evidence.objects.create(
            run=row.run, data=data, diff=diff, patch=diff.encode(), lockfiles=["uv.lock"]
        )
    return row


def _named(update):
    return {name: getattr(update, name) for name in ("ecosystem", "name", "target", "kind")}


def _gates(verdict):
    tests = Gate(
        2, "passed", "All 412 tests that passed before still pass.", command="pytest", output="412 passed"
    )
    if verdict == "failed":
        tests = Gate(
            2, "failed", "4 tests that passed now fail.", ("tests/test_orders.py::test_total: ImportError",)
        )
    return (
        Gate(1, "passed", "The frozen install has the target version."),
        tests,
        Gate(3, "passed", "ruff and mypy report nothing new."),
        Gate(4, "passed", "No test, CI file or setting changed."),
        Gate(5, "passed", "It holds the new version and the repair."),
        Gate(6, "passed", "OSV knows of nothing new."),
        Gate(7, "passed", "Nothing that the release removed is still used."),
    )


def repaired(repository, text=None, test_change=False):
    """A major upgrade with everything that a review can show. `text` replaces each piece of outside text."""

    def say(usual):
        return text or usual

    update = Update("python", say("pydantic"), "1.10.18", "2.9.2")
    use = Use(update.name, say("shop/orders.py"), 10, say("pydantic.root_validator"), say("@root_validator"))
    change = Change(use.symbol, "changed", say("It now needs `skip_on_failure`."), (say("model_validator"),))
    notes = [
        Note(
            "2.0.0",
            say("`@root_validator` is **deprecated**. Use `@model_validator`."),
            say("https://example.com/2"),
            (say("root_validator"),),
            True,
        ),
        *(Note(f"2.{minor}.0", say(text)) for minor, text in enumerate(NOTES, 1)),
    ]
    found = Verification(
        "verified",
        (say("Every gate passed, and the tests ran pydantic 2.9.2."),),
        (*_gates("verified"), *([Gate(2, "failed", text, (text,), text, text, text)] if text else [])),
        (Proof(update.name, ".", True, say("The tests ran 38 of its 39 call sites."), 39, (use,)),),
        (Comparison(".", say("pytest"), "test", say("pytest -q"), Tally(0, 11.2, 412), Tally(0, 9.4, 412)),),
        (Impact(update.name, "1.10.18", "2.9.2", 39, (Affected(use, change, True),), tuple(notes)),),
        (Moved(update.name, "1.10.18", "2.9.2"), Moved("pydantic-core", "", "2.23.4")),
        notes=(say("Python 3.12, from .python-version."),),
    )
    report = Report(
        say(
            "`@root_validator` now refuses to run without `skip_on_failure`, so `shop.orders` did not import."
        ),
        say("Moved the check to `@model_validator`, and `.dict()` to `.model_dump()`."),
        (say("Numbers no longer become strings, so callers that send a numeric item id get an error."),),
        "medium",
        say("Stricter validation can refuse input that no test sends."),
    )
    changes = (TestChange("tests/test_orders.py", say("The test called `.dict()` itself.")),) * test_change
    outcome = Outcome(((update,),), "0" * 40, "1" * 40, found, test_changes=changes, report=report)
    diff = diff_of(say("shop/orders.py"), BEFORE, AFTER + (f"{text}\n" if text else ""))
    diff += diff_of("uv.lock", 'version = "1.10.18"\n', 'version = "2.9.2"\n')
    diff += (
        diff_of("tests/test_orders.py", "assert order.dict()\n", "assert order.model_dump()\n") * test_change
    )
    story = {"decision": "escalated", "category": "major_migration", "verdict": "verified", "risk": "medium"}
    reasons = [say("A major update. The agent repaired 1 file.")]
    row = group(repository, [update], outcome, diff, urgency=25, reasons=reasons, **story)
    _events(row.run, say)
    return row


def _events(run, say):
    call = {"type": "tool_use", "id": "1", "name": say("read_file"), "input": {"path": say("shop/orders.py")}}
    answer = {"type": "tool_result", "tool_use_id": "1", "content": say(BEFORE)}
    first = [{"type": "text", "text": say("The import fails in `shop/orders.py`. I will read it.")}, call]
    turns = [
        Turn([{"type": "text", "text": say("Upgrade pydantic.")}], first, 5210, 0, 88, 0.03),
        Turn([answer], [{"type": "text", "text": say("The checks pass now.")}], 5630, 5210, 412, 0.02),
    ]
    rows = [
        ("step", say("Baseline")),
        ("command", say("pytest -q")),
        (
            "output",
            say("\x1b[32m........................\x1b[0m [100%]\n\x1b[1;32m412 passed\x1b[0m in 11.2s\n"),
        ),
        ("step", say("Trial")),
        ("note", say("Locked pydantic 2.9.2.")),
        ("output", say("\x1b[31mE   PydanticUserError: use `skip_on_failure=True`\x1b[0m\n")),
        ("step", say("Repair")),
        *(("turn", msgspec.json.encode(turn).decode()) for turn in turns),
    ]
    models.Event.objects.bulk_create(
        models.Event(run=run, kind=kind, text=text, at=run.started_at + timedelta(seconds=7 * number))
        for number, (kind, text) in enumerate(rows)
    )
    models.Run.objects.filter(pk=run.pk).update(dollars=0.05)
