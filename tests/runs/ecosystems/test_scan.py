import json
from dataclasses import replace
from itertools import repeat

import pytest

from runs.ecosystems.lookup import Lookup
from runs.ecosystems.osv import AuditError, audit
from runs.ecosystems.reading import read_repository
from runs.ecosystems.registries import Registries, Registry
from runs.ecosystems.scan import examine, scan
from runs.ecosystems.values import Advisory
from tests.support.index import Index
from tests.support.repos import lay

COMPILED = {"requirements.in": "a\n", "requirements.txt": "a==1.0\nb==1.0  # via a\nc==1.0  # via b\n"}


def releases(*rows):
    return [row if isinstance(row, dict) else {"version": row} for row in rows]


def record(id, name, *events, **fields):
    spans = [{"type": "ECOSYSTEM", "events": [dict([event.split()]) for event in events]}]
    return {
        "id": id,
        "affected": [{"package": {"ecosystem": "PyPI", "name": name}, "ranges": spans}],
        **fields,
    }


@pytest.fixture
def scanned(tmp_path):
    def scanned(files, *listed, **options):
        files = {"requirements.txt": files} if isinstance(files, str) else files
        return scan(lay(tmp_path, files), Registries.from_env(listed), **options)

    return scanned


def test_every_step_on_the_way_up_is_known(serve_index, scanned):
    rows = releases(
        {"version": "1.0.0", "yanked": "Broken"},
        *["1.0.1", "1.0.2", "1.1.0", "1.2.0", "2.0.0", "2.1.0", "2.1.0+cpu"],
        {"version": "3.0.0", "published": "2026-01-01T00:00:00Z"},
        {"version": "3.1.0", "yanked": True},
        {"version": "4.0.0", "requires_python": ">=3.12"},
        "5.0rc1",
    )
    serve_index({"pypi": {"a": rows}})
    [found] = scanned({"requirements.txt": "a==1.0\n", ".python-version": "3.11"}).findings
    assert (found.patch, found.minor, found.next_major, found.target) == ("1.0.2", "1.2.0", "2.1.0", "3.0.0")
    assert (found.status, found.kind, found.libyears, found.beyond) == ("outdated", "major", 2.0, "4.0.0")
    assert found.held == "4.0.0 needs Python >=3.12, and the project supports 3.11."
    assert found.notice == "1.0 is withdrawn: Broken"


@pytest.mark.parametrize(
    ("line", "status", "base", "target"),
    [
        ("a>=1", "current", "2.0", None),
        ("a<2", "outdated", "1.5", "2.0"),
        ("a==1.0,!=2.0", "outdated", "1.0", "1.5"),
        ("a==1.0+cpu", "outdated", "1.0+cpu", "1.5+cpu"),
        ("a==2.0rc1", "outdated", "2.0rc1", "2.0"),
        ("a==9", "current", "9", None),
        ("a>=9", "unknown", None, None),
        ("gone==1", "unknown", "1", None),
        ("a @ git+https://git.example/a", "unmanaged", None, None),
    ],
)
def test_status_and_target(serve_index, scanned, line, status, base, target):
    serve_index({"pypi": {"a": releases("1.0", "1.5", "1.5+cpu", "2.0")}})
    [found] = scanned(line).findings
    assert (found.status, found.base, found.target) == (status, base, target)
    assert bool(found.error) == (status == "unknown")


def test_a_newer_release_without_the_build_in_use_is_named(serve_index, scanned):
    serve_index({"pypi": {"a": releases("1.0+cpu", "1.5+cpu", "2.0")}})
    [found] = scanned("a==1.0+cpu").findings
    assert (found.target, found.held) == ("1.5+cpu", "2.0 has no +cpu build.")


def test_aliases_merge_across_pages_with_the_worst_severity_and_a_fix_for_all(serve_index, scanned):
    critical = [{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}]
    records = [
        record("PYSEC-1", "a", "introduced 0", "fixed 1.1", aliases=["CVE-1"], severity=critical),
        record(
            "X-2",
            "a",
            "introduced 0",
            "last_affected 1.0",
            related=["CVE-1"],
            database_specific={"severity": "MODERATE"},
        ),
        record(
            "GHSA-1",
            "A",
            "introduced 0",
            "fixed 1.2",
            "introduced 2",
            "fixed 2.1",
            aliases=["X-3"],
            summary="Bad",
        ),
        record(
            "X-3",
            "a",
            "introduced 0",
            "fixed 1.1",
            aliases=["CVE-1"],
            severity=[{"type": "CVSS_V4", "score": "?"}],
        ),
    ]
    serve_index({"pypi": {"a": releases("1.0")}, "osv": records}, page_size=3)
    assert scanned("a==1.0").findings[0].advisories == (
        Advisory("GHSA-1", ("CVE-1", "PYSEC-1", "X-3"), "Bad", "critical", "1.2"),
        Advisory("X-2", severity="medium"),
    )


def test_a_malicious_release_is_never_offered_and_a_range_that_installs_it_is_flagged(serve_index, scanned):
    serve_index(
        {"pypi": {"a": releases("1.0", "1.1", "1.2")}, "osv": [record("MAL-1", "a", "introduced 1.2")]}
    )
    pinned, open_range = scanned("a==1.0\na>=1; os_name == 'nt'").findings
    assert (pinned.target, pinned.held, pinned.advisories) == ("1.1", "1.2 is malicious.", ())
    assert open_range.advisories == (Advisory("MAL-1", malicious=True),)


def test_a_transitive_package_is_looked_up_for_an_advisory_only(serve_index, scanned):
    records = [record("X-1", "c", "introduced 0", "fixed 1.1"), record("MAL-1", "c", "introduced 1.2")]
    index = serve_index({"pypi": dict.fromkeys("abc", releases("1.0", "1.1", "1.2")), "osv": records})
    found = scanned(COMPILED).findings
    assert [(one.status, one.target, one.error) for one in found] == [
        ("outdated", "1.2", ""),
        ("unknown", None, ""),
        ("outdated", "1.1", ""),
    ]
    assert (index.counts["simple"], found[2].advisories[0].fixed) == (2, "1.1")
    assert scanned(COMPILED, transitive=True).findings[1].target == "1.2"


def test_examining_one_dependency_at_an_assumed_version(serve_index, tmp_path):
    index = serve_index({"pypi": {"b": releases("0.9", "1.0")}})
    [project] = read_repository(lay(tmp_path, COMPILED)).projects
    [found], error = examine([replace(project.dependencies[1], current="0.9")], Lookup(Registries.from_env()))
    assert (found.target, error, index.counts["simple"]) == ("1.0", "", 1)


def test_an_audit_goes_in_batches_and_keeps_private_names(serve_index):
    index = serve_index({"osv": [record("X-1", "p-2400", "introduced 0")]})
    packages = [("python", f"p-{number}", "1") for number in range(2500)]
    lookup = Lookup(Registries.from_env([Registry(index.url, private=("corp-*",))]))
    found = audit([*packages, ("python", "corp-x", "1")], lookup)
    assert {key: one for key, one in found.items() if one} == {packages[2400]: (Advisory("X-1"),)}
    assert (len(index.queries), index.counts["osv"]) == (2500, 4)


@pytest.mark.parametrize(("status", "body"), [(500, {}), (404, {}), (200, {"results": []}), (200, b"<html>")])
def test_a_failed_audit_is_said_so_and_updates_are_still_found(serve_index, scanned, status, body):
    index = serve_index()
    index.faults["/osv/v1/querybatch"] = repeat(lambda handler: handler.reply(status, body))
    found = scanned("synth-1==1.0.0")
    assert found.audit_error.startswith("OSV could not be asked")
    assert found.findings[0].target == "3.3.4"


def test_an_audit_that_is_off_is_not_a_clean_one():
    with pytest.raises(AuditError, match=r"^off$"):
        audit([("python", "a", "1")], Lookup(Registries()))


def told(index):
    return json.dumps([[path for path, _ in index.requests], index.queries])


def test_private_names_reach_only_their_registry(serve_index, scanned):
    spec = {"pypi": {"corp-a": releases("1.0", "1.1")}, "npm": {"@corp/b": releases("1.0.0", "1.1.0")}}
    public = serve_index({"pypi": {"corp-a": releases("99")}})
    files = {
        "requirements.txt": "corp_a==1.0\nsynth-1==1.0.0",
        "package.json": '{"dependencies": {"@corp/b": "1.0.0"}}',
    }
    with Index(spec, authorization="Basic bWU6cHc=") as python, Index(spec, authorization="Bearer t") as npm:
        found = scanned(
            files,
            Registry(f"{python.url}/simple", "python", "me", "pw", private=("corp-*",)),
            Registry(f"{npm.url}/npm", "javascript", token_command="echo t", private=("@corp/*",)),
        )
    assert [(one.target, one.private) for one in found.findings] == [
        ("1.1", True),
        ("3.3.4", False),
        ("1.1.0", True),
    ]
    assert "corp" not in told(public)


@pytest.mark.parametrize("mirror", [False, True])
def test_an_extra_index_beats_a_public_namesake(serve_index, scanned, mirror):
    records = [record(f"X-{name}", name, "introduced 0") for name in ("corp-a", "b")]
    public = serve_index({"pypi": {"corp-a": releases("99"), "b": releases("1")}, "osv": records})
    with Index({"pypi": {"corp-a": releases("1.0", "1.1")}}) as extra:
        text = f"--extra-index-url {extra.url}/simple\ncorp-a==1.0\nb==1"
        ours, theirs = scanned(text, Registry(extra.url, mirror=mirror)).findings
    assert (ours.target, bool(ours.advisories), bool(theirs.advisories)) == ("1.1", mirror, True)
    assert ("corp" in told(public)) == mirror


def test_an_index_that_nobody_listed_is_not_contacted(serve_index, scanned):
    public = serve_index()
    with Index() as stranger:
        [found] = scanned(f"--extra-index-url {stranger.url}/simple\ncorp-a==1.0").findings
    assert found.status == "unknown"
    assert "GREENBUMP_REGISTRIES" in found.error
    assert stranger.requests == public.requests == []
