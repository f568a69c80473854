"""A made-up fleet written straight to the database, for tests of the pages, screenshots and benchmarks."""

import difflib
import random
from datetime import timedelta

import msgspec
from django.utils import timezone

from runs import models
from runs.agent.values import Report, Turn
from runs.impact.values import Affected, Change, Impact, Note, Use
from runs.triage.values import Update
from runs.trial.values import Outcome, TestChange
from runs.verify.values import Comparison, Gate, Moved, Proof, Tally, Verification

SERVICES = "checkout billing catalog search storefront shipping ledger accounts gateway reports mailer images"
PACKAGES = {
    "python": "pydantic django requests celery urllib3 sqlalchemy pillow redis httpx jinja2 pytest ruff",
    "javascript": "react eslint vite typescript axios zod express @types/node vitest dayjs postcss lodash",
}
# Decision, class, verdict, risk, the number of updates, and the headline.
STORIES = [
    ("escalated", "security", "verified", "", 1, "It fixes a high advisory in code that runs in production."),
    ("escalated", "major_migration", "verified", "medium", 1, "A major update. The agent repaired 3 files."),
    ("escalated", "major_migration", "failed", "", 1, "4 tests that passed now fail, on a removed function."),
    ("accepted", "safe_patch", "verified", "", 7, "Every gate passed, and 412 tests ran all 7 packages."),
    ("accepted", "minor_feature", "verified", "", 1, "Every gate passed, and 188 tests ran the package."),
    ("accepted", "safe_patch", "unverified", "", 3, "Nothing failed, but no check ran these packages."),
    ("deferred", "blocked", "", "", 1, "Released yesterday, and `cooldown_days` is 3."),
]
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


def diff_of(path, before, after):
    lines = difflib.unified_diff(before.splitlines(True), after.splitlines(True), f"a/{path}", f"b/{path}")
    return f"diff --git a/{path} b/{path}\nindex 1111111..2222222 100644\n" + "".join(lines)


def person(name, role, teams=()):
    user = models.User.objects.create(username=name, role=role)
    user.teams.set(teams)
    return user


def fill(repositories=3, dependencies=12, runs=0, weeks=12):
    """Adds to what is there. Each repository gets a group for each story, and `runs` are shared out."""
    rng, now, start = random.Random(1), timezone.now(), models.Repository.objects.count()
    teams = [models.Team.objects.get_or_create(name=name)[0] for name in ("Payments", "Web")]
    rows = [_repository(rng, number, teams, dependencies) for number in range(start, start + repositories)]
    for repository in models.Repository.objects.bulk_create(rows):
        found = _dependencies(rng, repository, dependencies)
        _groups(rng, repository, found)
        _past(rng, repository, runs // repositories)
        models.Snapshot.objects.bulk_create(
            models.Snapshot(
                repository=repository,
                day=now.date() - timedelta(weeks=week),
                libyears=repository.libyears * (1 + week * rng.uniform(0.05, 0.12)),
            )
            for week in range(weeks)
        )
    return rows


def _repository(rng, number, teams, dependencies):
    services = SERVICES.split()
    lap, index = divmod(number, len(services))
    name = f"acme/{services[index]}{f'-{lap}' if lap else ''}"
    return models.Repository(
        name=name,
        location=f"https://git.example.com/{name}.git",
        team=teams[number % 2],
        scanned_at=timezone.now(),
        swept_at=timezone.now() - timedelta(hours=rng.randrange(2, 70)),
        scan_error="The remote refused the token. Connect its forge again." * (number % 50 == 9),
        readiness={4: "no_tests", 7: "install"}.get(number % 12, "ready"),
        readiness_detail={4: "No test command was found.", 7: "`psycopg2` did not build."}.get(
            number % 12, ""
        ),
        inferred={
            ".": ["Python 3.12, from .python-version.", "Tests run with `pytest`, as in the CI workflow."]
        },
        dependency_count=dependencies,
        libyears=rng.uniform(2, 40),
    )


def _dependencies(rng, repository, count):
    ecosystem = list(PACKAGES)[repository.pk % 2]
    others = [f"{ecosystem[:2]}-lib-{number}" for number in rng.sample(range(count * 8), count)]
    rows = []
    for name in [*PACKAGES[ecosystem].split(), *others][:count]:
        a, b, c = random.Random(name).randrange(1, 9), rng.randrange(3), rng.randrange(4)
        targets = {"major": f"{a + 1}.1.0", "minor": f"{a}.4.2", "patch": f"{a}.{b}.7", "": ""}
        kind = rng.choice(["major", "minor", "patch", "patch", "", "", ""]) if rows else "patch"
        versions = {"current": f"{a}.{b}.{c}", "target": targets[kind], "kind": kind}
        file = "pyproject.toml" if ecosystem == "python" else "package.json"
        place = {"repository": repository, "ecosystem": ecosystem, "project": ".", "file": file}
        rows.append(
            models.Dependency(name=name, status="outdated" if kind else "current", **versions, **place)
        )
    models.Dependency.objects.bulk_create(rows)
    exposed = [row for row in rows if row.target][
        : rng.randrange(1, 6) if count > 50 else rng.randrange(1, 3)
    ]
    for row in exposed:
        facts = {
            "summary": f"A made-up flaw in {row.name}",
            "severity": rng.choice(["high", "medium", "low"]),
        }
        advisory, _ = models.Advisory.objects.get_or_create(pk=f"DEMO-{row.name.strip('@')}", defaults=facts)
        models.Exposure.objects.create(advisory=advisory, dependency=row, fixed=row.target)
    counts = {f"{kind}_count": sum(row.kind == kind for row in rows) for kind in ("major", "minor", "patch")}
    models.Repository.objects.filter(pk=repository.pk).update(advisory_count=len(exposed), **counts)
    return rows


def _groups(rng, repository, found):
    for rank, (decision, category, verdict, risk, size, reason) in enumerate(STORIES):
        kind = {"major_migration": "major", "minor_feature": "minor"}.get(category, "patch")
        updates = []
        for row in rng.sample(found[:12], size):
            a, b, _ = map(int, row.current.split("."))
            target = {"major": f"{a + 1}.1.0", "minor": f"{a}.4.2", "patch": f"{a}.{b}.7"}[kind]
            updates.append(Update(row.ecosystem, row.name, row.current, target, kind))
        made = timezone.now() - timedelta(minutes=rng.randrange(20, 900))
        story = {
            "decision": decision,
            "category": category,
            "verdict": verdict,
            "risk": risk,
            "reasons": [reason],
        }
        times = {"created_at": made, "decided_at": made, "wake": "" if verdict else "In two days."}
        group(repository, updates, urgency=rng.randrange(30) - rank * 10, **story, **times)


def group(repository, updates, outcome=None, diff=None, **fields):
    """A group in the inbox. With a verdict, it has a finished run and evidence."""
    title = str(updates[0]) if len(updates) == 1 else f"{len(updates)} patch updates"
    row = models.Group.objects.create(repository=repository, **{"title": title, "state": "waiting"} | fields)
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


def _past(rng, repository, count):
    """Sweeps, and for one in ten a pull request that has ended."""
    now = timezone.now()
    times = [now - timedelta(days=rng.uniform(0, 365 if count > 40 else 84)) for _ in range(count)]
    done = {"repository": repository, "kind": "sweep", "state": "finished"}
    runs = models.Run.objects.bulk_create(
        models.Run(
            created_at=at, started_at=at, finished_at=at + timedelta(seconds=rng.randrange(300)), **done
        )
        for at in times
    )
    models.Spend.objects.bulk_create(
        models.Spend(run=run, dollars=rng.uniform(0.05, 0.9), at=run.created_at) for run in runs[::4]
    )
    models.PullRequest.objects.bulk_create(
        models.PullRequest(
            repository=repository,
            number=number + 1,
            url=f"https://git.example.com/{repository.name}/pulls/{number + 1}",
            title=f"Upgrade {rng.randrange(2, 9)} packages",
            state="merged" if rng.random() < 0.88 else "closed",
            opened_at=at - timedelta(hours=rng.uniform(1, 30)),
            ended_at=at,
            reverted_at=at if rng.random() < 0.03 else None,
        )
        for number, at in enumerate(times[::3])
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
        *(Note("2.1.0", say("Validation of nested models is faster.")) for _ in range(6)),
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
        (
            say(
                "Numbers are no longer turned into strings. Callers that send a numeric item id will get an error."
            ),
        ),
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


def pages(group):
    """The path of each page, with `group` and what belongs to it as the subject."""
    used = group.repository.dependencies.filter(exposures__isnull=False).first()
    tabs = ("", "groups/", "runs/", "pulls/", "settings/")
    settings = "general model policy forges registries people teams sign-on audit account tokens"
    return [
        *(
            "/",
            "/?show=accepted",
            "/?q=re&sort=repository",
            f"/groups/{group.pk}/",
            f"/groups/{group.pk}/?diff=split",
        ),
        *("/repositories/", "/repositories/add/", "/repositories/readiness/"),
        *(f"/repositories/{group.repository_id}/{tab}" for tab in tabs),
        *("/packages/", f"/packages/{used.ecosystem}/{used.name}"),
        *("/advisories/", f"/advisories/{used.exposures.first().advisory_id}"),
        *("/runs/", f"/runs/{group.run_id}/", "/report/", "/insights/", "/api/"),
        *(f"/settings/{name}/" for name in settings.split()),
    ]
