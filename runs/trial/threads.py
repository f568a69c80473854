import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
CORES = max(2, len(os.sched_getaffinity(0)))


def together(jobs: Sequence[Callable[[], T]], bounded: bool = False) -> list[T]:
    """Runs them side by side. Unless `bounded`, the jobs must share out the cores themselves."""
    if len(jobs) < 2:
        return [job() for job in jobs]
    with ThreadPoolExecutor(CORES if bounded else len(jobs)) as pool:
        return list(pool.map(lambda job: job(), jobs))
