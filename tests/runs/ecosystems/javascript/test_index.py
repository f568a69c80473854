import json
from datetime import UTC, datetime

import pytest

from runs.ecosystems.javascript import index
from runs.ecosystems.values import Details, Release


def test_only_dates_need_the_whole_document():
    short, whole = (index.request("https://npm.example/", "@acme/a", dates) for dates in (False, True))
    assert short.url == whole.url == "https://npm.example/@acme%2Fa"
    assert "install-v1" in short.accept
    assert "install-v1" not in whole.accept


def test_odd_fields_of_old_releases_do_not_spoil_a_listing():
    document = {
        "dist-tags": {"latest": "2.0.0"},
        "time": {"1.0.0": "2015-01-02T03:04:05.000Z", "2.0.0": {}},
        "versions": {
            "1.0.0": {"engines": ["node >= 0.4"], "deprecated": False},
            "2.0.0": {"engines": {"node": ">=18"}, "deprecated": "Use another"},
        },
    }
    listing = index.parse(json.dumps(document).encode(), "")
    assert listing.releases == (
        Release("1.0.0", datetime(2015, 1, 2, 3, 4, 5, tzinfo=UTC)),
        Release("2.0.0", None, ">=18", "Use another"),
    )
    assert (listing.latest, listing.notice) == ("2.0.0", "deprecated: Use another")


@pytest.mark.parametrize("body", [b"<html>", b"{}", b'{"versions": []}', b'{"a":' + b"[" * 100_000], ids=len)
def test_nonsense_is_refused(body):
    with pytest.raises(ValueError, match="not a package document"):
        index.parse(body, "")


@pytest.mark.parametrize(
    "repository",
    [
        "a/b",
        "github:a/b",
        {"url": "git+ssh://git@github.com/a/b.git"},
        {"url": "git@github.com:a/b.git#main"},
    ],
)
def test_details_come_from_one_release_or_from_the_whole_document(repository):
    release = {
        "version": "1.0.0",
        "licenses": [{"type": "MIT"}, {"type": "ISC"}],
        "repository": repository,
        "dependencies": {"c": "1"},
        "peerDependencies": {"d": "2"},
        "scripts": {"postinstall": "make"},
    }
    expected = Details("MIT OR ISC", "https://github.com/a/b", "", {"c": "1", "d": "2"}, True, {"d": "2"})
    for document in (release, {"versions": {"1.0.0": release}}):
        assert index.parse_details(json.dumps(document).encode(), "1.0.0") == expected
