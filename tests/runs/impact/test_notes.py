import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from runs.ecosystems.installing import Installed
from runs.impact.assess import assess
from runs.impact.values import Use
from tests.support.repos import lay

MARKDOWN = """# Changelog
## [3.0.0]
- Something from the future.
## [2.0.0] - 2026-01-01
### Works with Other 3.7
- Faster start on every platform.
### Breaking changes
- The cache has a new layout.
## v1.1.0
- `parse` accepts bytes
  as well.
## 1.0.0
- The first release.
"""
REST = """Version 2.0.0
-------------

-   Faster start on every platform.
-   Removed the old cache layout.

1.1.0 (2025-01-01)
------------------

* :func:`parse` accepts bytes.

1.0.0
-----

* The first release.
"""
RELEASES = "/api.github.com/repos/org/acme/releases?per_page=50&page=1"
RAW = "/raw.githubusercontent.com/org/acme/HEAD/"


@pytest.fixture
def forge(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            status, text = server.pages.get(self.path, (404, ""))
            self.send_response(status)
            if status == 302:
                self.send_header("Location", text)
            self.end_headers()
            self.wfile.write(text.encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
    server.request_queue_size, server.pages, server.asked = 32, {}, []
    server.server_bind()
    server.server_activate()
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("GREENBUMP_CHANGELOGS", server.url)
    yield server
    server.shutdown()
    server.server_close()


def impact(tmp_path, description="", source="https://github.com/org/acme", **options):
    metadata = f"Name: acme\nProject-URL: Source, {source}\n\n{description}"
    root = lay(tmp_path / "site", {"acme-2.0.0.dist-info/METADATA": metadata, "acme/__init__.py": ""})
    old, new = (Installed("acme", version, root, "", ("acme",)) for version in ("1.0.0", "2.0.0"))
    return assess([Use("acme", "a.py", 1, "acme.parse")], "python", old, new, tmp_path / "cache", **options)


@pytest.mark.parametrize(
    ("file", "text"), [("CHANGELOG.md", MARKDOWN), ("CHANGES.rst", REST.replace("\n", "\r\n"))]
)
def test_the_span_is_cut_out_ranked_and_linked(tmp_path, forge, file, text):
    forge.pages[RAW + file] = 200, text
    notes = impact(tmp_path).notes
    assert [(note.version, note.mentions) for note in notes] == [
        ("1.1.0", ("parse",)),
        ("2.0.0", ()),
        ("2.0.0", ()),
    ]
    assert "cache" in notes[1].text and notes[1].breaking
    assert notes[0].url == f"https://github.com/org/acme/blob/HEAD/{file}"


def test_releases_are_fetched_once_and_those_of_other_packages_left_out(tmp_path, forge):
    tags = ("acme@2.0.0", "other@2.0.0", "v1.0.0")
    forge.pages[RELEASES] = 200, json.dumps([{"tag_name": tag, "body": f"- News of {tag}"} for tag in tags])
    first, asked = impact(tmp_path), len(forge.asked)
    assert [note.text for note in first.notes] == ["News of acme@2.0.0"]
    assert (impact(tmp_path), len(forge.asked)) == (first, asked)


def test_losses_and_the_major_release_come_before_small_fixes(tmp_path):
    text = (
        "## 2.0.0\n- Tune `parse` too.\n## 1.2.0\n- Fix a typo in `parse`.\n## 1.1.0\n- Deprecate `parse`.\n"
    )
    assert [note.version for note in impact(tmp_path, text).notes] == ["1.1.0", "2.0.0", "1.2.0"]


def test_a_private_name_gets_only_the_notes_that_it_ships(tmp_path, forge):
    assert (len(impact(tmp_path, MARKDOWN, private=True).notes), forge.asked) == (3, [])


def test_no_other_host_is_contacted(tmp_path, forge):
    impact(tmp_path, source=f"{forge.url}/github.com/org/acme", changelog=f"{forge.url}/CHANGELOG.md")
    assert forge.asked == []
    forge.pages[RELEASES] = 302, f"{forge.url}/elsewhere"
    assert "outside the public forges" in impact(tmp_path).gaps[0]
    assert not any("elsewhere" in path for path in forge.asked)


def test_a_failure_is_a_gap_and_is_not_cached(tmp_path, forge):
    forge.pages[RELEASES] = 403, "Slow down"
    assert "answered 403" in impact(tmp_path).gaps[0]
    forge.pages[RELEASES] = 200, json.dumps([{"tag_name": "v2.0.0", "body": "A long awaited release."}])
    assert impact(tmp_path).gaps == ()
