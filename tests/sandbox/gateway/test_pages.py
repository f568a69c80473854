import json

import pytest
from yarl import URL

from sandbox.gateway import pages


@pytest.mark.parametrize(
    ("path", "page"),
    [
        ("/a/b/Acme_Lib-1.0-py3-none-any.whl", ("python", "acme-lib/")),
        ("/acme.lib-1.0-py3-none-any.whl.metadata", ("python", "acme-lib/")),
        ("/acme-lib-2.0rc1.tar.gz", ("python", "acme-lib/")),
        ("/npm/left-pad/-/left-pad-1.3.0.tgz", ("npm", "left-pad")),
        ("/npm/@corp/ui/-/ui-1.0.0.tgz", ("npm", "@corp%2fui")),
        ("/blob/3f9a", None),
    ],
)
def test_a_file_name_tells_its_page(path, page):
    assert pages.page_of(URL(f"https://files.test{path}")) == page


def test_a_packument_opens_its_tarballs_only():
    release = {
        "dist": {"tarball": "https://Files.test:443/a.tgz"},
        "extra": {"tarball": "https://author.test/a.tgz"},
    }
    body = json.dumps({"homepage": "https://author.test", "versions": {"1.0.0": release}}).encode()
    assert pages.downloads(body, "application/json") == {URL("https://files.test")}


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"null",
        b"[" * 10_000,
        b'{"versions": {"1": 2}}',
        b'{"versions": {"1": {"dist": {"tarball": "http://["}}}}',
    ],
    ids=range(6),
)
def test_nonsense_opens_nothing(body):
    assert pages.downloads(body, "application/json") == set()
