"""Times `greenbump triage` beside the usual loop: install one update, run the tests, keep it or undo it.

    python -m tests.benchmarks.bench_triage [--ecosystem npm] [--updates 24] [--culprits 1] [--seed 0]

Every package has one patch release. A culprit's returns a wrong value, so no traceback names it.
Both sides start with cold caches, on a loopback registry that answers after 30 ms.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import parts
from tests.support.acme import PYTHON_PROJECT
from tests.support.downloads import wheelhouse
from tests.support.index import Index
from tests.support.repos import commit, make_repo

PYTHON_TEST = "def test_{0}():\n    import time, {0}\n    time.sleep({1})\n    assert {0}.double(2) == 4\n"
NODE_TEST = """test("{0}", async () => {{
  await new Promise((done) => setTimeout(done, {1} * 1000));
  assert.equal(require("{0}").double(2), 4);
}});
"""


class Python:
    def __init__(self, scratch, env):
        self.env, self.python = env, f"{scratch}/venv/bin/python"

    @staticmethod
    def spec(names, culprits):
        pypi = {name: parts.releases(name, "1.0.1", broken=["1.0.1"] * (name in culprits)) for name in names}
        return {"pypi": pypi, "wheelhouse": wheelhouse()}

    def make(self, repo, names, pause):
        tests = "".join(PYTHON_TEST.format(name, pause) for name in names)
        pins = "".join(f"{name}==1.0.0\n" for name in sorted(names))
        make_repo(repo, PYTHON_PROJECT | {"requirements.txt": pins, "tests/test_parts.py": tests})

    def commands(self):
        pip = [self.python, "-m", "pip", "install"]
        venv = [sys.executable, "-m", "venv", Path(self.python).parents[1]]
        return (
            [venv, [*pip, "-r", "requirements-dev.txt"]],
            [*pip, "{}=={}"],
            [self.python, "-m", "pytest", "-q"],
        )


class Npm:
    def __init__(self, scratch, env):
        self.env = env

    @staticmethod
    def spec(names, culprits):
        def release(version, factor):
            return {"version": version, "files": {"index.js": f"exports.double = (n) => n * {factor};\n"}}

        return {
            "npm": {name: [release("1.0.0", 2), release("1.0.1", 2 + (name in culprits))] for name in names}
        }

    def make(self, repo, names, pause):
        manifest = {
            "name": "app",
            "scripts": {"test": "node --test"},
            "dependencies": dict.fromkeys(sorted(names), "1.0.0"),
        }
        tests = 'const test = require("node:test"), assert = require("node:assert");\n'
        tests += "".join(NODE_TEST.format(name, pause) for name in names)
        make_repo(repo, {"package.json": json.dumps(manifest, indent=2), "parts.test.js": tests})
        lock = ["npm", "install", "--package-lock-only", "--cache", repo.with_name("first-lock")]
        subprocess.run(lock, cwd=repo, env=self.env, check=True, capture_output=True)
        commit(repo, {})

    def commands(self):
        return [["npm", "ci"]], ["npm", "install", "--save-exact", "{}@{}"], ["npm", "test"]


def one_at_a_time(tools, repo, names):
    def run(command, *fields):
        words = [str(word).format(*fields) for word in command]
        return subprocess.run(words, cwd=repo, env=tools.env, capture_output=True).returncode == 0

    setup, install, test = tools.commands()
    assert all(run(command) for command in [*setup, test]), "the loop has no green baseline"
    kept = set()
    for name in names:
        if run(install, name, "1.0.1") and run(test):
            kept.add(name)
        else:
            run(install, name, "1.0.0")
    return kept


def triage(tools, repo, _names):
    command = [Path(sys.executable).with_name("greenbump"), "triage", repo, "--json"]
    groups = json.loads(subprocess.run(command, env=tools.env, capture_output=True, check=True).stdout)[
        "groups"
    ]
    accepted = [
        group for group in groups if (group["decision"], group["verdict"]) == ("accepted", "verified")
    ]
    return {update["name"] for group in accepted for update in group["updates"]}


def measure(kind, updates, culprits, seed, suite_seconds):
    chance = random.Random(seed)
    names = chance.sample([f"part{number}" for number in range(updates)], updates)
    broken, seconds = set(chance.sample(names, culprits)), []
    with Index(kind.spec(names, broken), latency_ms=30) as index, tempfile.TemporaryDirectory() as scratch:
        env = {
            name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "ANTHROPIC_"))
        }
        env |= {
            "GREENBUMP_HOME": f"{scratch}/home",
            "GREENBUMP_SANDBOX": "bubblewrap",
            "GREENBUMP_CHANGELOGS": "off",
        }
        env |= {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_CACHE_DIR": f"{scratch}/pip",
            "npm_config_cache": f"{scratch}/npm",
        }
        tools = kind(
            scratch, env | {"npm_config_audit": "false", "npm_config_update_notifier": "false"} | index.env
        )
        for way in (one_at_a_time, triage):
            tools.make(repo := Path(scratch, way.__name__), names, suite_seconds / updates)
            start = time.perf_counter()
            assert way(tools, repo, names) == set(names) - broken, (
                f"{way.__name__} accepted the wrong updates"
            )
            seconds.append(time.perf_counter() - start)
    loop, ours = seconds
    print(
        f"{kind.__name__}, {updates} updates, "
        f"{culprits} culprits: {loop:.1f} s / {ours:.1f} s = {loop / ours:.1f}x"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ecosystem", choices=["python", "npm"], nargs="+", default=["python", "npm"])
    parser.add_argument("--updates", type=int, default=24)
    parser.add_argument("--culprits", type=int, nargs="+", default=[0, 1, 3])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--suite-seconds", type=float, default=3)
    args = parser.parse_args()
    for ecosystem in args.ecosystem:
        for culprits in args.culprits:
            measure(
                {"python": Python, "npm": Npm}[ecosystem],
                args.updates,
                culprits,
                args.seed,
                args.suite_seconds,
            )
