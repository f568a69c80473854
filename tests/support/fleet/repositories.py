"""Repositories with their dependencies, inbox and history."""

import random
from datetime import timedelta

from django.utils import timezone

from runs import models
from runs.triage.values import Update
from tests.support.fleet.groups import group

SERVICES = "checkout billing catalog search storefront shipping ledger accounts gateway reports mailer images"
PACKAGES = {
    "python": "pydantic django requests celery urllib3 sqlalchemy pillow redis httpx jinja2 pytest ruff",
    "javascript": "react eslint vite typescript axios zod express @types/node vitest dayjs postcss lodash",
}
STEMS = ["cron", "csv", "date", "env", "form", "geo", "http", "json", "mime", "oauth", "queue", "yaml"]
ENDS = ["cache", "client", "codec", "core", "kit", "parser", "schema", "stream", "types", "utils"]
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


def fill(repositories=3, dependencies=12, runs=0, weeks=12):
    """Adds to what is there. Each repository gets a group for each story, and `runs` are shared out."""
    rng, now, start = random.Random(1), timezone.now(), models.Repository.objects.count()
    teams = [models.Team.objects.get_or_create(name=name)[0] for name in ("Payments", "Web")]
    rows = [_repository(rng, number, teams, dependencies) for number in range(start, start + repositories)]
    for repository in models.Repository.objects.bulk_create(rows):
        found = _dependencies(rng, repository, dependencies)
        _past(rng, repository, found, runs // repositories)
        _groups(rng, repository, found)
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
    others = [_made_up(number) for number in rng.sample(range(count * 8), count)]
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


def _made_up(number):
    lap, index = divmod(number, len(STEMS) * len(ENDS))
    return f"{STEMS[index % len(STEMS)]}-{ENDS[index // len(STEMS)]}{lap or ''}"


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


def _past(rng, repository, found, count):
    """Sweeps, and for one in three a pull request that has ended."""
    now = timezone.now()
    times = sorted(now - timedelta(days=rng.uniform(0, 365 if count > 40 else 84)) for _ in range(count))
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
    ended = [(at, rng.choice(found[:40]), "merged" if rng.random() < 0.88 else "closed") for at in times[::3]]
    story = {
        "repository": repository,
        "category": "safe_patch",
        "decision": "accepted",
        "verdict": "verified",
    }
    groups = models.Group.objects.bulk_create(
        models.Group(title=f"{row.name} → {row.current}", state=state, created_at=at, **story)
        for at, row, state in ended
    )
    models.Update.objects.bulk_create(
        models.Update(group=one, ecosystem=row.ecosystem, name=row.name, target=row.current, kind="patch")
        for one, (_, row, _) in zip(groups, ended, strict=True)
    )
    models.PullRequest.objects.bulk_create(
        models.PullRequest(
            repository=repository,
            number=number + 1,
            url=f"https://git.example.com/{repository.name}/pulls/{number + 1}",
            title=f"Upgrade {row.name} to {row.current}",
            group=groups[number],
            state=state,
            by_bot=number % 4 == 3,
            author="renovate[bot]" * (number % 4 == 3),
            checks="green",
            opened_at=at - timedelta(hours=rng.uniform(1, 30)),
            ended_at=at,
            reverted_at=at if rng.random() < 0.03 else None,
        )
        for number, (at, row, state) in enumerate(ended)
    )
