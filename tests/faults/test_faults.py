"""For a long one: pytest tests/faults -s --fault-runs 100 --fault-seed 7, with and without --postgres."""

import random

import pytest

from tests.support.ordeal import Ordeal

pytestmark = pytest.mark.gitea


def test_nothing_is_lost_or_doubled_under_faults(world, host, installation, pytestconfig):
    runs, seed = map(pytestconfig.getoption, ("--fault-runs", "--fault-seed"))
    ordeal = Ordeal(world, host, installation, random.Random(seed), runs)
    ordeal.go_through()
    pickups = ordeal.havoc.pickups
    print(
        f"{runs} runs, seed {seed}: {len(pickups)} pick-ups, the slowest in {max(pickups, default=0):.0f} s"
    )
    found = {
        "runs that went wrong": ordeal.failures,
        "lost or stuck": ordeal.lost_or_stuck(),
        "wrong on the forge": list(ordeal.wrong_on_the_forge()),
        "overspent": ordeal.overspent(),
        "left behind": ordeal.left_behind(),
        "picked up late": [seconds for seconds in pickups if seconds > 60],
    }
    assert {name: what for name, what in found.items() if what} == {}
