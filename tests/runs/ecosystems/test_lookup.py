import gzip
import subprocess
import sys
import time
from datetime import UTC, datetime
from itertools import repeat

import pytest

from runs.ecosystems.lookup import Lookup, LookupFailed
from runs.ecosystems.registries import Registries, Registry
from runs.ecosystems.values import Dependency
from runs.home import home
from tests.support.index import Index
from tests.support.repos import lay

ACME = Dependency("python", "acme", "requirements.txt", ".")
PAGE = "/simple/acme/"
RELEASES = [
    {"version": "1.10", "requires": ["B_its<2", "x; extra == 'y'"], "license": "BSD"},
    {"version": "1.9"},
]


@pytest.fixture
def index(serve_index):
    return serve_index({"pypi": {"acme": RELEASES}, "npm": {"acme": [{"version": "1.0.0"}]}})


def lookup(*listed, **options):
    return Lookup(Registries.from_env(listed), **options)


def numbers(releases):
    return [release.version for release in releases]


def answer(status, body=b"", **headers):
    return lambda handler: handler.reply(
        status, body, headers={k.replace("_", "-"): v for k, v in headers.items()}
    )


def test_releases_come_sorted_with_dates_and_hashes(index):
    releases = lookup().releases(ACME)
    assert numbers(releases) == ["1.9", "1.10"]
    assert releases[0].published == datetime(2024, 1, 1, tzinfo=UTC)
    assert releases[0].hashes[0].startswith("sha256:")


def test_an_html_index(index):
    page = b"""<meta name="pypi:project-status" content="archived"><a href="../">Up</a>
    <A HREF='../f/Acme-1.0.tar.gz#sha256=aa' data-requires-python="&gt;=3.9">x</A>
    <a href="acme-9.win32.exe">x</a>
    <a data-requires-python=">=3" href="acme-2.0%2Bcpu-py3-none-any.whl#md5=bb" data-yanked="Oops">x</a>
    <a href=acme-1.0-py3-none-any.whl#sha256=cc data-yanked>x</a>"""
    index.faults[PAGE] = repeat(answer(200, page))
    listing = lookup().answers([ACME])[ACME].listing
    assert listing.notice == "The project is archived."
    assert [
        (one.version, one.runtime, one.withdrawn, one.hashes, one.published) for one in listing.releases
    ] == [
        ("1.0", ">=3.9", "", ("sha256:aa",), None),
        ("2.0", ">=3", "Oops", (), None),
        ("2.0+cpu", ">=3", "Oops", (), None),
    ]


def test_details_for_many(index):
    node = Dependency("javascript", "acme", "package.json", ".")
    found = lookup().details([(ACME, "1.10"), (ACME, "7"), (node, "1.0.0")])
    assert {key: (one.license, one.requires) for key, one in found.items()} == {
        ("acme", "1.10"): ("BSD", {"b-its": "<2"}),
        ("acme", "1.0.0"): ("MIT", {}),
    }


def test_details_come_from_the_index_when_its_files_lie_elsewhere(index):
    info = {
        "name": "acme",
        "license_expression": "MIT",
        "project_urls": {"Release Notes": "https://a.example/news"},
    }
    with Index() as elsewhere:
        file = {"filename": "acme-1-py3-none-any.whl", "url": f"{elsewhere.url}/a.whl"}
        index.faults[PAGE] = repeat(answer(200, {"files": [file]}))
        index.faults["/pypi/acme/1/json"] = repeat(answer(200, {"info": info}))
        details = lookup().details([(ACME, "1")])["acme", "1"]
    assert (details.license, details.changelog, elsewhere.requests) == ("MIT", "https://a.example/news", [])


@pytest.mark.parametrize("listed", [True, False])
def test_strict_details_tell_an_outage_from_a_refusal(index, listed):
    wanted = [(Dependency("javascript", "acme", "package.json", "."), "1.0.0")]
    if listed:
        lookup().releases(wanted[0][0])
    paths = ("/npm/acme", "/npm/acme/1.0.0")
    index.faults = dict.fromkeys(paths, repeat(answer(403)))
    assert lookup(max_age=60).details(wanted, strict=True) == {}
    index.faults = dict.fromkeys(paths, repeat(answer(503)))
    assert lookup(max_age=60).details(wanted) == {}
    with pytest.raises(LookupFailed, match="answered 503"):
        lookup(max_age=60).details(wanted, strict=True)


def test_an_answer_is_revalidated_or_while_young_reused(index):
    assert lookup().releases(ACME) == lookup().releases(ACME) == lookup(max_age=60).releases(ACME)
    assert ["If-None-Match" in headers for _, headers in index.requests] == [False, True]


def test_a_damaged_cache_is_a_miss(index):
    lookup().releases(ACME)
    [entry] = (home() / "cache/lookups").iterdir()
    entry.write_bytes(entry.read_bytes()[:40])
    assert numbers(lookup(max_age=60).releases(ACME)) == ["1.9", "1.10"]


def test_a_cache_that_cannot_be_written_is_named(index):
    lay(home(), {"cache": "in the way"})
    with pytest.raises(LookupFailed, match="GREENBUMP_HOME"):
        lookup().releases(ACME)


def test_processes_share_one_look_up(serve_index, tmp_path):
    index = serve_index(latency_ms=200)
    lay(tmp_path, {"requirements.txt": "synth-1\nsynth-2\n"})
    code = "import sys, dashboard.cli as cli; sys.exit(cli.main())"
    command = [sys.executable, "-c", code, "scan", tmp_path, "--json", "--max-age", "60"]
    scans = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert [scan.communicate()[0].count(b'"base": "3.3.4"') for scan in scans] == [2, 2, 2]
    assert index.counts["simple"] == 2


def test_hiccups_are_tried_again_after_the_time_named(index):
    index.faults[PAGE] = iter([answer(503), answer(429, Retry_After="1")])
    start = time.monotonic()
    assert numbers(lookup().releases(ACME)) == ["1.9", "1.10"]
    assert time.monotonic() - start >= 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (answer(429, Retry_After="3600"), "limiting our requests"),
        (answer(500, Retry_After="soon"), "answered 500"),
        (answer(403), "credentials"),
        (answer(200, b'{"files": 3}'), "nonsense"),
        (answer(200, b'{"files": ['), "nonsense"),
        (answer(200, b'{"x": ' + b"[" * 100_000), "nonsense"),
        (answer(200, b"<html>Sign in</html>"), "nonsense"),
        (answer(404), "No release"),
        (answer(200, b"not gzip", Content_Encoding="gzip"), "broke off"),
        (answer(302, Location=PAGE), "circles"),
        (answer(302, Location="file:///etc/hostname"), "not an allowed"),
    ],
)
def test_a_failure_names_its_cause_and_hides_behind_no_old_answer(index, fault, cause):
    lookup().releases(ACME)
    index.faults[PAGE] = repeat(fault)
    with pytest.raises(LookupFailed, match=cause):
        lookup().releases(ACME)


def test_a_silent_registry_times_out(index):
    index.faults[PAGE] = repeat(lambda handler: time.sleep(1))
    with pytest.raises(LookupFailed, match="timed out"):
        lookup(timeout=0.05).releases(ACME)


def test_an_endless_reply_is_cut_off(index):
    index.faults[PAGE] = repeat(answer(200, gzip.compress(b" " * 2**20) * 130, Content_Encoding="gzip"))
    with pytest.raises(LookupFailed, match="kept sending over"):
        lookup().releases(ACME)


def test_a_registry_that_is_down_is_not_asked_for_every_package(index):
    many = [Dependency("python", f"synth-{number}", "", ".") for number in range(500)]
    index.faults = {f"/simple/{one.name}/": repeat(answer(503)) for one in many}
    assert all("503" in found.error for found in lookup().answers(many).values())
    assert index.counts["simple"] < len(many)


def test_redirects_reach_only_listed_registries_and_carry_no_credentials(index):
    guarded = Registry(f"{index.url}/simple", token="secret")
    with Index({"pypi": {"acme": [{"version": "5"}]}}) as other:
        index.faults[PAGE] = repeat(answer(301, Location=other.url + PAGE))
        with pytest.raises(LookupFailed, match="not an allowed registry"):
            lookup(guarded).releases(ACME)
        assert other.requests == []
        assert numbers(lookup(guarded, Registry(other.url)).releases(ACME)) == ["5"]
    assert index.requests[0][1]["Authorization"] == "Bearer secret"
    assert "Authorization" not in other.requests[0][1]


def test_the_proxy_in_the_environment_is_used(index, monkeypatch):
    with Index({"pypi": {"acme": [{"version": "5"}]}}) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "other.example")
        assert numbers(lookup().releases(ACME)) == ["5"]
    assert index.requests == []
