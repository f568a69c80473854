import html
import re

import pytest

from dashboard.display import diffs
from tests.support.fleet import diff_of
from tests.support.repos import commit, git, make_repo


def shown(file, split=False):
    rows = "".join(diffs.to_html(file, piece, split) for piece in file.pieces)
    cells = re.findall(r'<div class="(add|del|same)">.*?<code>(.*?)</code>', rows)
    return [(kind, html.unescape(re.sub("<[^>]+>", "", code))) for kind, code in cells]


def test_what_git_writes_for_unusual_files(tmp_path):
    repo = make_repo(tmp_path, {"old name.txt": "same\n" * 9, "gone.py": "x\n", "crlf.py": "a\r\n-- b"})
    new = {
        "new name.txt": "same\n" * 9,
        'ü "q".py': "y\n",
        "image.png": b"\0\1",
        "empty": "",
        "with space.py": "z\n",
    }
    commit(repo, new | {"old name.txt": None, "gone.py": None, "crlf.py": "a\r\n++ c\x0c"})
    files = {file.path: file for file in diffs.files_of(git(repo, "show", "--format=") + "\n")}
    assert {path: file.note for path, file in files.items()} == {
        **dict.fromkeys(['ü "q".py', "empty", "with space.py"], "new"),
        "crlf.py": "",
        "gone.py": "deleted",
        "image.png": "new, binary",
        "new name.txt": "was old name.txt",
    }
    assert shown(files["crlf.py"]) == [("same", "a"), ("del", "-- b"), ("add", "++ cU+000C")]


@pytest.mark.parametrize("name", ["a.py", "a.tsx", "a.json", "a.md", "a.yaml", "Dockerfile", "a.unknown"])
@pytest.mark.parametrize("split", [False, True])
def test_every_line_is_shown_once_as_it_was_written(name, split):
    lines = [text for number in range(150) for text in (f'x{number} = """<b>', "", '  & """ # /*')]
    [file] = diffs.files_of(diff_of(name, "before\n", "\n".join(lines) + "\n"))
    assert shown(file, split) == [("del", "before"), *(("add", line) for line in lines)]


def test_characters_that_reorder_code_are_made_visible():
    [file] = diffs.files_of(diff_of("a.py", "", "admin = False \u202e# True\n"))
    assert "<mark>U+202E</mark>" in diffs.to_html(file, 0, False)


@pytest.mark.parametrize(
    ("before", "after", "stressed"),
    [
        ("return order.dict()", "return order.model_dump()", ["dict", "model_dump"]),
        ("if a < b and c:", "if a > b and c:", ["&lt;", "&gt;"]),
        ("import os", "total = price * 3", []),
    ],
)
def test_the_words_that_changed_are_stressed(before, after, stressed):
    [file] = diffs.files_of(diff_of("a.py", f"{before}\n", f"{after}\n"))
    assert re.findall("<b>(.*?)</b>", diffs.to_html(file, 0, False)) == stressed
    assert shown(file) == [("del", before), ("add", after)]
