"""Times the pages of a real `greenbump serve` over a made-up fleet, on loopback.

    python -m tests.benchmarks.bench_pages --repositories 100 1000

It uses a fresh SQLite database, or the empty one that GREENBUMP_DATABASE_URL names.
"""

import argparse
import asyncio
import os
import re
import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

import aiohttp
import httpx
import psutil

from dashboard.cli.database import open_database
from dashboard.collector import collect_seldom
from tests.support.server import chromium, serving

RUNS, DEPENDENCIES, VIEWERS = 50_000, 300, 200
TRIALS = 6  # Of each repository's groups, those that have a run.
HARDER = ["/?show=done", "/runs/?q=react", "/runs/?page=900", "/packages/?q=re", "/report/?days=7"]


class Page(NamedTuple):
    p95: float
    queries: int
    path: str


def p95(values):
    return quantiles(values, n=20, method="inclusive")[-1]


@contextmanager
def installation():
    """Starts Django as `greenbump serve` does, in a fresh home."""
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(GREENBUMP_HOME=home, GREENBUMP_OSV_URL="off", GREENBUMP_CHANGELOGS="off")
        collect_seldom()
        open_database("web")
        yield Path(home)


def plant(size):
    """A fresh fleet. All of its groups were decided in the last day, which is the report's worst case."""
    from django.core.management import call_command
    from django.db import connection, transaction

    from runs.models import AuditEntry
    from tests.support import fleet

    call_command("flush", interactive=False, verbosity=0)
    with transaction.atomic():
        rows = fleet.fill(size, DEPENDENCIES, runs=RUNS - TRIALS * size)
        AuditEntry.objects.bulk_create(AuditEntry(actor="admin", action="approved") for _ in range(RUNS // 3))
        group = fleet.repaired(rows[0])
    if connection.vendor == "postgresql":  # Autovacuum would have, in a database that grew over a year.
        connection.cursor().execute("VACUUM ANALYZE")
    return group


def time_pages(server, client, group, repeats):
    """Gives the p95 and the number of queries of each page."""
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    from tests.support import fleet

    process, found = psutil.Process(server.pid), []
    print(f"{'page':44}{'first':>8}{'p50':>8}{'p95':>8}{'cpu':>8}  queries   (ms)")
    with httpx.Client(base_url=server.url, cookies=cookies(client), trust_env=False, timeout=60) as http:
        for path in [*fleet.pages(group), *HARDER]:
            first = timed(http, path)
            before = sum(process.cpu_times()[:2])
            times = [timed(http, path) for _ in range(repeats)]
            cpu = (sum(process.cpu_times()[:2]) - before) * 1000 / repeats
            client.get(path)
            with CaptureQueriesContext(connection) as queries:
                client.get(path)
            figures = "".join(f"{one:8.0f}" for one in (first, median(times), p95(times), cpu))
            print(f"{path:44}{figures}{len(queries):9}", flush=True)
            found.append(Page(p95(times), len(queries), path))
    print(f"Slowest: {max(found).path}, {max(found).p95:.0f} ms at p95")
    return found


def timed(http, path):
    """A scan has always just ended, so no page gains by what it summed up for the last request."""
    from django.utils import timezone

    from runs.models import Repository

    Repository.objects.filter(name="acme/checkout").update(scanned_at=timezone.now())
    start = time.perf_counter()
    http.get(path).raise_for_status()
    return (time.perf_counter() - start) * 1000


def cookies(client):
    return {name: cookie.value for name, cookie in client.cookies.items()}


async def time_stream(server, client, run, lines=50):
    """From a line being handed to the run's journal until each viewer has read it."""
    from runs.models import Run
    from runs.pipeline.log import RunLog

    delays, connected = [], asyncio.Barrier(VIEWERS + 1)

    async def view(session):
        async with session.get(f"{server.url}/runs/{run.pk}/stream/") as response:
            await response.content.readline()
            await connected.wait()
            async for line in response.content:
                delays.extend(
                    (time.time() - float(sent)) * 1000 for sent in re.findall(rb"sent ([\d.]+)", line)
                )

    def write():
        with RunLog(run, str, lambda: False, None).writing() as log:
            for _ in range(lines):
                log.output(f"sent {time.time()}\n")
                time.sleep(0.13)
        Run.objects.filter(pk=run.pk).update(state="finished")

    async with aiohttp.ClientSession(
        cookies=cookies(client), connector=aiohttp.TCPConnector(limit=0)
    ) as session:
        viewers = asyncio.gather(*(view(session) for _ in range(VIEWERS)))
        await connected.wait()
        await asyncio.to_thread(write)
        await viewers
    assert len(delays) == lines * VIEWERS
    figures = f"p50 {median(delays):.0f} ms, p95 {p95(delays):.0f}, worst {max(delays):.0f}"
    print(f"\nA log line to {VIEWERS} viewers: {figures}")


def time_large(server, client, group):
    """From navigation until Chromium has loaded and laid out the page."""
    from runs.models import Event, Evidence
    from tests.support import fleet

    line = "tests/test_orders.py::test_case_{} \x1b[32mPASSED\x1b[0m\n"
    Event.objects.bulk_create(
        Event(run=group.run, kind="output", text=line.format(n)) for n in range(100_000)
    )
    source = "".join(f"value_{n} = compute({n}, 'text')  # A comment.\n" for n in range(1000))
    diff = "".join(fleet.diff_of(f"shop/part_{n}.py", "", source) for n in range(10))
    Evidence.objects.filter(run=group.run).update(diff=diff)
    pages = {
        "A 100,000-line log": f"/runs/{group.run_id}/",
        "A search in it": f"/runs/{group.run_id}/?q=case_99999",
    }
    with chromium(shutil.which("chromium")) as browser:
        page = browser.new_page(base_url=server.url)
        page.context.add_cookies(
            [{"name": k, "value": v, "url": server.url} for k, v in cookies(client).items()]
        )
        page.goto("/settings/account/")
        for name, path in (pages | {"A 10,000-line diff": f"/groups/{group.pk}/"}).items():
            assert page.goto(path).ok
            print(f"{name}: {page.evaluate('() => document.body.offsetHeight && performance.now()'):.0f} ms")


def main(args):
    from django.test import Client

    from runs.models import Run
    from tests.support import fleet

    client, sizes = Client(headers={"Host": "127.0.0.1"}), []
    for size in args.repositories:
        group = plant(size)
        client.logout()
        client.force_login(fleet.person("admin", "admin"))
        print(f"\n{size} repositories of {DEPENDENCIES} dependencies, {Run.objects.count()} runs")
        with serving("--workers", "0") as server:
            sizes.append(time_pages(server, client, group, args.repeats))
    grown = [many.path for few, many in zip(sizes[0], sizes[-1], strict=True) if many.queries > few.queries]
    print(f"\nPages whose query count grew: {', '.join(grown) or 'none'}")
    with serving("--workers", "0") as server:
        run = Run.objects.create(repository=group.repository, kind="upgrade", state="running")
        asyncio.run(time_stream(server, client, run))
        time_large(server, client, group)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repositories", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--repeats", type=int, default=25)
    args = parser.parse_args()
    with installation():
        main(args)
