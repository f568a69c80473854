"""What the probe adds to CPU-bound suites: `python -m tests.benchmarks.bench_probe [3.11 3.12 node]`.

Each suite runs in the sandbox with and without the probe, in turns. The figure is the least CPU time of each.
"""

import re
import sys
import tempfile
from pathlib import Path

from sandbox.choose import open_sandbox
from tests.support.checking import node_bench, python_bench

ROUNDS = 3
TWENTY = "for n in $(seq 20); do {}; done"  # The cost of starting a process.
MANY = """import acme, pytest
@pytest.mark.parametrize("n", range(2000))
def test_tiny(n): acme.parse("1")
"""
WORK = """import acme, idle, pygments, pygments.lexers, pygments.formatters, pytest
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)
@pytest.mark.parametrize("n", range(100))
def test_work(n):
    for _ in range(10000):
        acme.parse("1")
    fib(23)
    text = open(__file__).read() * 10
    pygments.highlight(text, pygments.lexers.PythonLexer(), pygments.formatters.HtmlFormatter())
"""
WORK_JS = """const acme = require("acme"); require("idle");
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
for (let n = 0; n < 100; n++) it(`works ${n}`, () => {
  for (let i = 0; i < 100000; i++)
    acme.parse("1," + i);
  fib(30);
});
"""


def cpu_seconds(output):
    return sum(
        int(minutes) * 60 + float(rest) for minutes, rest in re.findall(r"(\d+)m([\d.]+)s", output)[-2:]
    )


def compare(label, bench, command, files, lines):
    command, probed, plain = f"{command} >/dev/null || exit; times", [], []
    for _ in range(ROUNDS):
        result = bench.run(command, files, lines)
        assert result.ok, result.output
        probed.append(cpu_seconds(result.output))
        plain.append(
            cpu_seconds(bench.space.check(("sh", "-c", command), ".", bench.environment.tools).output)
        )
    before, after = min(plain), min(probed)
    print(f"{label}: {before:.2f} s, probed {after:.2f} s ({after / before - 1:+.0%})", file=sys.stderr)


def main(versions):
    for version in versions:
        with tempfile.TemporaryDirectory() as scratch:
            sandbox = open_sandbox(Path(scratch, "home"), "bubblewrap")
            if version == "node":
                bench, files, lines = (
                    node_bench(sandbox, Path(scratch)),
                    {"a.test.js": WORK_JS},
                    {("a.test.js", 5)},
                )
                commands = ["mocha --timeout 0 a.test.js", "jest", TWENTY.format("node -e 0")]
            else:
                bench = python_bench(sandbox, Path(scratch), version, watched={"pygments": "pygments"})
                files, lines = {"test_a.py": WORK, "many.py": MANY}, {("test_a.py", 7), ("test_a.py", 9)}
                commands = [
                    "python -m pytest -q",
                    "python -m pytest -q many.py",
                    TWENTY.format("python -c pass"),
                ]
            for command in commands:
                compare(f"{version}, {command}", bench, command, files, lines)


if __name__ == "__main__":
    main(sys.argv[1:] or ["3.11", "3.12", "node"])
