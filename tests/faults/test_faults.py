"""For a long one: pytest tests/faults -s --fault-runs 100 --fault-seed 7, with and without --postgres."""

import random
from contextlib import nullcontext
from pprint import pformat

import pytest

from tests.support.ordeal import Ordeal

pytestmark = pytest.mark.gitea


def test_nothing_is_lost_or_doubled_under_faults(world, host, installation, pytestconfig, capsys):
    runs, seed = map(pytestconfig.getoption, ("--fault-runs", "--fault-seed"))
    ordeal = Ordeal(world, host, installation, random.Random(seed), runs)
    pickups = ordeal.havoc.pickups
    # The world has a capture of its own, which would hide the progress even from -s.
    with capsys.disabled() if pytestconfig.getoption("capture") == "no" else nullcontext():
        ordeal.go_through()
        print(f"Seed {seed}: {len(pickups)} pick-ups, the slowest after {max(pickups, default=0):.0f} s.")
    found = {
        "runs that went wrong": ordeal.failures,
        "lost or stuck": ordeal.lost_or_stuck(),
        "wrong on the forge": list(ordeal.wrong_on_the_forge()),
        "overspent": ordeal.overspent(),
        "left behind": ordeal.left_behind(),
        "picked up late": [seconds for seconds in pickups if seconds > 60],
    }
    assert not any(found.values()), pformat(found)
    assert pickups, "No worker died with a job in its hands."
