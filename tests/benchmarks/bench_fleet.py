"""Times the API, exports, bulk actions and the operator's commands over the made-up fleet of bench_pages.

    python -m tests.benchmarks.bench_fleet --repositories 1000

Requests go through the whole application in this process, so that their queries can be counted.
It uses a fresh SQLite database, or the empty one that GREENBUMP_DATABASE_URL names.
"""

import argparse
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

from tests.benchmarks.bench_pages import installation, plant

LISTS = ["repositories", "groups", "runs", "audit"]
EXPORTS = ["repositories/", "packages/", "packages/python/pydantic", "advisories/", "settings/audit/"]
POLICIES = {
    "one rule": '[[ignore]]\npackage = "react"',
    "a cooldown": "cooldown_days = 7",
    "no majors": '[[ignore]]\npackage = "*"\nkinds = ["major"]',
}


def heading(title):
    print(f"\n{title:52}{'ms':>8}{'cpu':>8}{'queries':>9}")


def measure(name, request, repeats=1):
    """Prints the medians, and gives the last answer."""
    from django.db import connection

    def counted(execute, *args):
        nonlocal queries
        queries += 1
        return execute(*args)

    walls, cpus = [], []
    for _ in range(repeats):
        queries, wall, cpu = 0, time.perf_counter(), time.process_time()
        with connection.execute_wrapper(counted):
            response = request()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
        assert response.status_code == 200, response.text
    print(f"{name:52}{median(walls) * 1000:8.0f}{median(cpus) * 1000:8.0f}{queries:9}", flush=True)
    return response


def time_reads(client, group):
    own = f"repositories/{group.repository_id}"
    lists = [*LISTS, f"{own}/dependencies"]
    api = [*lists, *(f"{name}?limit=500" for name in lists), "runs?offset=45000", f"groups/{group.pk}"]
    exports = [f"{path}?format=csv" for path in EXPORTS]
    heading("Reading, median of 5")
    for path in [*(f"api/v1/{path}" for path in api), "metrics", *exports]:
        measure(f"/{path}", partial(client.get, f"/{path}"), repeats=5)


def time_previews(client):
    heading("Previewing the fleet's policy")
    for name, text in POLICIES.items():
        measure(name, partial(client.post, "/settings/policy/preview/", {"policy": text}))


def time_actions(client, size):
    from dashboard.bulk import MAX_GROUPS
    from runs.models import Group

    def act(name, path, body):
        results = measure(name, partial(client.post, f"/api/v1/{path}", body, "application/json")).json()
        assert results and all(one["ok"] for one in results), results
        return len(results)

    def waiting(category):
        groups = Group.objects.filter(state="waiting", category=category, verdict="verified")
        # Each repository has one of a class, and both snoozing and rejecting need some.
        return dict(groups.values_list("pk", "run__commit")[: min(MAX_GROUPS, size // 2)])

    heading("Acting on many")
    commits = waiting("minor_feature")
    act(f"approve {len(commits)} groups", "groups/approve", {"commits": commits})
    for verb in ("snooze", "reject"):
        ids = list(waiting("safe_patch"))
        act(f"{verb} {len(ids)} groups of 7 updates", f"groups/{verb}", {"ids": ids, "reason": "A freeze."})
    upgraded = act("upgrade everywhere", "packages/upgrade", {"ecosystem": "python", "name": "pydantic"})
    fixed = act("fix everywhere", "advisories/DEMO-react/fix", {})
    print(f"Those two started {upgraded} and {fixed} upgrades.")


def time_commands(home):
    from django.db import connection

    connection.close()
    backup = home / "backup.jsonl.gz"
    print(f"\n{'Commands':52}{'ms':>8}{'cpu':>8}")
    for name, *words in (["status"], ["backup", backup], ["restore", backup, "--replace"]):
        command = [Path(sys.executable).with_name("greenbump"), name, *words]
        before = os.times()
        done = subprocess.run(command, capture_output=True, text=True)
        *_, user, system, wall = (1000 * (new - old) for new, old in zip(os.times(), before, strict=True))
        assert done.returncode == (name == "status"), done.stderr  # It reports that no worker is running.
        print(f"greenbump {name:42}{wall:8.0f}{user + system:8.0f}", flush=True)
    print(f"{done.stdout.strip()} The backup is {backup.stat().st_size / 1e6:.0f} MB.")


def main(home, size):
    from django.test import Client

    from dashboard.accounts import create_token
    from tests.support import fleet

    group, admin = plant(size), fleet.person("admin", "admin")
    client = Client(headers={"Host": "127.0.0.1", "Authorization": f"Bearer {create_token(admin, 'bench')}"})
    client.force_login(admin)
    time_reads(client, group)
    time_previews(client)
    time_actions(client, size)
    time_commands(home)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repositories", type=int, default=1000)
    size = parser.parse_args().repositories
    with installation() as home:
        main(home, size)
