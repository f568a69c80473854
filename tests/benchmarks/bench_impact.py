"""Times the impact of pydantic 1 to 2 on 50,000 lines: python -m tests.benchmarks.bench_impact"""

import subprocess
import tempfile
import time
from pathlib import Path

import uv

from dashboard.collector import collect_seldom
from runs.ecosystems.installing import Installed
from runs.impact.assess import assess
from runs.impact.uses import find_uses
from tests.support.downloads import once
from tests.support.repos import lay

HEAD = """from pydantic import BaseModel, BaseSettings, Field, validator


class Order{n}(BaseModel):
    code: str = Field("a", regex="a+")

    @validator("code")
    def check(cls, value):
        return value.strip()

"""
FUNCTION = """
def step_{n}(order: Order{m}, prices, limit=10):
    total = 0
    for name, price in sorted(prices.items()):
        if price > limit and name.startswith(order.code):
            total += price * len(name)
    print(f"{{order.code}}: {{total}}")
    return {{"total": total, "order": order.dict()}}

"""


def pydantic(version):
    command = [uv.find_uv_bin(), "pip", "install", "--quiet", "--no-deps", f"pydantic=={version}", "--target"]
    root = once(f"pydantic-{version}", lambda folder: subprocess.run([*command, folder], check=True))
    return Installed("pydantic", version, root, "", ("pydantic",))


def main():
    old, new = pydantic("1.10.18"), pydantic("2.9.2")
    files = {
        f"shop/part_{m}.py": HEAD.format(n=m) + "".join(FUNCTION.format(n=n, m=m) for n in range(27))
        for m in range(200)
    }
    with tempfile.TemporaryDirectory() as folder:
        repo = lay(Path(folder, "repo"), files)
        print(sum(text.count("\n") for text in files.values()), "lines")
        for label in ("cold", "cached"):
            start, cpu = time.perf_counter(), time.process_time()
            uses = find_uses(repo, ".", "python", [old])
            found = time.process_time() - cpu
            impact = assess(uses, "python", old, new, Path(folder, "cache"), notes=False)
            seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
            print(f"{label}: {seconds:.2f} s, CPU {cpu:.2f} s, of which uses {found:.2f} s. {impact.summary}")


if __name__ == "__main__":
    collect_seldom()
    main()
