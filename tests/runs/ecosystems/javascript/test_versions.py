import itertools
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runs.ecosystems.javascript import ranges, versions

PARTIALS = [
    "0",
    "1",
    "0.0",
    "0.2",
    "1.2",
    "1.x",
    "1.2.*",
    "0.0.3",
    "0.2.3",
    "1.2.3",
    "1.2.3-rc.2",
    "v2.0.0",
    "*",
]
SINGLES = [sign + rest for sign in ["", "=", "^", "~", "~>", ">", "> ", ">=", "<", "<="] for rest in PARTIALS]
SPECS = [
    *SINGLES,
    *(f"{low} - {high}" for low in ["1", "0.2.3", "1.2"] for high in ["1.2", "1.2.3", "2"]),
    *[">=1.2.3 <2", "^1.0.0 <1.2.0", "^0.2 || ^1.2.3", "1||2", ">= 0.2.3  < 1.2.3-rc.10", "1.2.3+build"],
]
VERSIONS = [
    *(".".join(parts) for parts in itertools.product("012", "0123", "034")),
    *["1.2.3-rc.1", "1.2.3-rc.2", "1.2.3-rc.10", "1.2.3-rc", "1.2.3-1", "2.0.0-beta", "1.2.4-rc.3", "3.0.0"],
]


def test_ranges_and_order_agree_with_the_library_in_npm():
    semver = Path(shutil.which("npm")).resolve().parents[1] / "node_modules/semver"
    script = """const [, path, input] = process.argv, s = require(path), [specs, all] = JSON.parse(input);
        console.log(JSON.stringify([specs.map(r => all.filter(v => s.satisfies(v, r))), s.sort(all)]))"""
    printed = subprocess.check_output(["node", "-e", script, semver, json.dumps([SPECS, VERSIONS])])
    admitted, ordered = json.loads(printed)

    assert {spec: [v for v in VERSIONS if versions.admits(spec, v)] for spec in SPECS} == dict(
        zip(SPECS, admitted, strict=True)
    )
    assert sorted(VERSIONS, key=versions.key) == ordered


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("1.2.3", "1.2.4", "patch"),
        ("1.2.3", "1.3.0", "minor"),
        ("1.2.3", "2.0.0", "major"),
        ("0.4.2", "0.4.3", "patch"),
        ("0.4.2", "0.5.0", "major"),
        ("0.0.3", "0.0.4", "major"),
        ("2.0.0-rc.1", "2.0.0", "patch"),
    ],
)
def test_kind(old, new, kind):
    assert versions.kind(old, new) == kind


@pytest.mark.parametrize(
    ("spec", "floor"),
    [
        (">=18", "18.0.0"),
        ("^20.9 || ^18.17.1", "18.17.1"),
        (">16", "17.0.0"),
        ("*", None),
        ("<20", None),
        ("lts", None),
    ],
)
def test_lowest(spec, floor):
    assert versions.lowest(spec) == floor


@pytest.mark.parametrize(
    ("spec", "version", "raised", "admitting", "widened"),
    [
        ("1.2.0", "1.3.0", "1.3.0", "1.3.0", "1.2.0 || 1.3.0"),
        ("=v1.2.0", "1.3.0", "=v1.3.0", "=v1.3.0", "=v1.2.0 || =v1.3.0"),
        ("^1.2.0", "1.3.0", "^1.3.0", "^1.2.0", "^1.2.0"),
        ("^8.0.0", "9.2.1", "^9.2.1", "^9.2.1", "^8.0.0 || ^9.0.0"),
        ("^7||^8", "9.2.1", "^7||^8||^9", "^7||^8||^9", "^7||^8||^9"),
        ("~1.2", "1.3.4", "~1.3", "~1.3", "~1.2 || ~1.3"),
        ("1.x", "2.0.1", "2.x", "2.x", "1.x || 2.x"),
        ("> 1.0.0", "1.0.5", ">= 1.0.5", "> 1.0.0", "> 1.0.0"),
        (">=1.1.0 <2.0.0", "2.1.0", ">=2.1.0 <3.0.0", ">=1.1.0 <3.0.0", ">=1.1.0 <3.0.0"),
        ("^1.0.0 <1.2.0", "1.3.0", "^1.3.0 <1.4.0", "^1.0.0 <1.4.0", "^1.0.0 <1.2.0 || ^1.3.0 <1.4.0"),
        ("1.0.0 - 1.5.0", "2.1.0", "1.0.0 - 2.1.0", "1.0.0 - 2.1.0", "1.0.0 - 2.1.0"),
        ("^1", "2.0.0-rc.1", "^2.0.0-rc.1", "^2.0.0-rc.1", "^1 || ^2.0.0-rc.1"),
        ("*", "2.0.0", "*", "*", "*"),
        ("latest", "2.0.0", "latest", "latest", "latest"),
    ],
)
def test_a_range_keeps_its_style(spec, version, raised, admitting, widened):
    rewritten = [rewrite(spec, version) for rewrite in (ranges.raised, ranges.admitting, ranges.widened)]
    assert rewritten == [raised, admitting, widened]


@given(st.sampled_from(SPECS), st.sampled_from(VERSIONS))
def test_a_rewritten_range_is_valid_and_admits_its_version(spec, version):
    for rewrite in (ranges.raised, ranges.admitting, ranges.widened):
        new = rewrite(spec, version)
        assert versions.is_range(new)
        assert versions.admits(new, version)
    wider = ranges.widened(spec, version)
    assert all(
        versions.admits(wider, old) for old in VERSIONS if versions.admits(spec, old) and "-" not in old
    )
