"""Times a cold `greenbump scan` beside Renovate and `uv pip list --outdated`, on a loopback index.

    python -m tests.benchmarks.bench_scan [--renovate PROGRAM] [--node FOLDER] [--runs N] [PART ...]

The parts are peers, scaling, sweep and large. Everything runs in a network namespace that has
only loopback, which needs bubblewrap. Times are medians of wall time, and memory is peak RSS.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from tests.support.repos import lay, make_repo

BIN = Path(sys.executable).parent
LATENCY_MS = 30
ADVISORY = {
    "id": "x_BENCH-1",
    "modified": "2026-01-01T00:00:00Z",
    "affected": [
        {
            "package": {"ecosystem": ecosystem, "name": "synth-0"},
            "ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": "1.0.1"}]}],
        }
        for ecosystem in ("PyPI", "npm")
    ],
}
SWEEP = """
import sys
from pathlib import Path
from runs.ecosystems.registries import Registries
from runs.ecosystems.scan import scan

for folder in sorted(Path(sys.argv[1]).iterdir()):
    found = scan(folder, Registries.from_env(), dates=True, max_age=float(sys.argv[2]))
    assert found.findings and all(finding.target for finding in found.findings) and not found.audit_error
"""


@contextmanager
def index(scratch, warm, **packages):
    spec = scratch / "spec.json"
    with spec.open("w") as file:  # Streamed, because a child's peak memory starts from this process's.
        json.dump({"osv": [ADVISORY], **packages}, file)
    options = ["--spec", spec, "--latency", str(LATENCY_MS), "--warm", str(warm)]
    command = [sys.executable, "-m", "tests.support.index", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def environment(url, home):
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "TMPDIR": str(home),
        "GREENBUMP_HOME": str(home),
        "GREENBUMP_OSV_URL": f"{url}/osv",
        "UV_DEFAULT_INDEX": f"{url}/simple/",
        "npm_config_registry": f"{url}/npm/",
    }


def counts(url):
    with urllib.request.urlopen(f"{url}/stats") as reply:
        served = json.load(reply)
    return served.get("simple", 0) + served.get("npm", 0)


def measure(command, cwd, env):
    """Seconds, megabytes and what it printed."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, env=env, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    assert status == 0, text[-2000:]
    return seconds, usage.ru_maxrss / 1024, text


def cold(command, cwd, url, runs, packages, proof):
    """Each run starts with empty caches, must ask for every package, and must print `proof` for each."""
    results = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as home:
            before = counts(url)
            results.append(measure(command, cwd, environment(url, home)))
            assert counts(url) - before >= packages, results[-1][2][-2000:]
            assert not proof or results[-1][2].count(proof) >= packages, results[-1][2][-2000:]
    return statistics.median(result[0] for result in results), max(result[1] for result in results)


def greenbump(folder, url, runs, packages, target="3.3.4"):
    return cold(
        [BIN / "greenbump", "scan", ".", "--json"], folder, url, runs, packages, f'"target": "{target}"'
    )


def manifest(ecosystem, url, names):
    if ecosystem == "python":
        return {
            "requirements.txt": f"--index-url {url}/simple/\n" + "".join(f"{name}==1.0.0\n" for name in names)
        }
    package = {"name": "app", "version": "1.0.0", "dependencies": dict.fromkeys(names, "1.0.0")}
    return {"package.json": json.dumps(package, indent=2), ".npmrc": f"registry={url}/npm/\n"}


def synthetic(count):
    return [f"synth-{number}" for number in range(count)]


def row(label, seconds, megabytes, note=""):
    print(f"{label:<44} {seconds:7.2f} s {megabytes:6.0f} MB  {note}", flush=True)


def peers(scratch, args):
    if not args.renovate:
        print("Renovate is skipped. Install it from npm, and name it with --renovate.")
    with index(scratch, 300) as url:
        for ecosystem, count in [(name, count) for name in ("python", "npm") for count in (30, 300)]:
            folder = make_repo(scratch / f"{ecosystem}-{count}", manifest(ecosystem, url, synthetic(count)))
            ours = greenbump(folder, url, args.runs * 3, count)
            row(f"{ecosystem}, {count}: greenbump scan", *ours)
            others = {}
            if args.renovate:
                flags = ["--platform=local", "--onboarding=false", "--require-config=optional"]
                others["Renovate"] = cold([args.renovate, *flags], folder, url, args.runs, count, "")
            if ecosystem == "python":
                others["uv pip list --outdated"] = uv_outdated(folder, url, args.runs * 3, count)
            for name, theirs in others.items():
                row(f"{ecosystem}, {count}: {name}", *theirs, f"{theirs[0] / ours[0]:.1f} times our time")


def uv_outdated(folder, url, runs, count):
    venv, uv = folder.with_name(f"{folder.name}-venv"), BIN / "uv"
    env = environment(url, folder.parent)
    measure([uv, "venv", "--python", sys.executable, venv], folder, env)
    measure([uv, "pip", "install", "--python", venv, "-r", "requirements.txt"], folder, env)
    return cold([uv, "pip", "list", "--outdated", "--python", venv], folder, url, runs, count, "3.3.4")


def scaling(scratch, args):
    with index(scratch, 3000) as url:
        for ecosystem in ("python", "npm"):
            times = []
            for count in (30, 300, 3000):
                folder = lay(scratch / f"{ecosystem}-{count}", manifest(ecosystem, url, synthetic(count)))
                seconds, megabytes = greenbump(folder, url, args.runs, count)
                note = f"{seconds / times[-1]:.1f} times the row above" if times else ""
                row(f"{ecosystem}, {count} dependencies", seconds, megabytes, note)
                times.append(seconds)


def sweep(scratch, args):
    """200 repositories with 50 dependencies each, out of 300 Python and 300 npm packages."""
    with index(scratch, 300) as url:
        for number in range(200):
            names = [f"synth-{(number // 2 * 7 + step) % 300}" for step in range(50)]
            lay(scratch / f"fleet/{number}", manifest(("python", "npm")[number % 2], url, names))
        env = environment(url, scratch / "home")
        for label, max_age in (("cold", 900), ("warm", 900), ("revalidating all", 0)):
            before = counts(url)
            command = [sys.executable, "-c", SWEEP, scratch / "fleet", str(max_age)]
            seconds, megabytes, _ = measure(command, Path.cwd(), env)
            row(f"200 repositories, {label}", seconds, megabytes, f"{counts(url) - before} registry requests")


def large(scratch, args):
    """Ten npm documents of 2,500 releases and over 10 MB each."""
    tools = {f"@scope/development-tool-{number}": "^1.2.3" for number in range(100)}
    releases = [{"version": f"1.{minor}.0", "package": {"devDependencies": tools}} for minor in range(2500)]
    names = [f"large-{number}" for number in range(10)]
    with index(scratch, 0, npm=dict.fromkeys(names, releases)) as url:
        heads = (urllib.request.Request(f"{url}/npm/{name}", method="HEAD") for name in names)
        sizes = [int(urllib.request.urlopen(head).headers["Content-Length"]) for head in heads]
        folder = lay(scratch / "large", manifest("npm", url, names))
        row(
            f"10 npm documents of {min(sizes) / 1e6:.0f} MB",
            *greenbump(folder, url, args.runs, 10, "1.2499.0"),
        )


PARTS = {part.__name__: part for part in (peers, scaling, sweep, large)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART")
    parser.add_argument("--renovate", default=shutil.which("renovate"), metavar="PROGRAM")
    parser.add_argument("--node", metavar="FOLDER", help="where the node that Renovate needs is")
    parser.add_argument("--runs", type=int, default=3, metavar="N")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.isolated:
        again = [sys.executable, "-m", __spec__.name, "--isolated", *sys.argv[1:]]
        sys.exit(
            subprocess.call(["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", *again])
        )
    if args.node:
        os.environ["PATH"] = f"{args.node}{os.pathsep}{os.environ['PATH']}"
    for name in args.parts:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](Path(scratch), args)


if __name__ == "__main__":
    main()
