import os

import pytest

from runs.agent.tools import Toolbox
from runs.redact import Redactor
from tests.support.desk import APP
from tests.support.repos import lay

SECRET = "made-up-secret-5521"
REPORT = {"broke": "a", "changed": "b", "risk": "low", "risk_reason": "c"}


@pytest.fixture
def toolbox(desk):
    return Toolbox(desk, Redactor([SECRET]))


@pytest.fixture
def use(toolbox):
    def use(name, **arguments):
        result = toolbox.answer({"id": "1", "name": name, "input": arguments}, [])
        return f"error: {result['content']}" if result["is_error"] else result["content"]

    return use


def edit(old, new, path="app.py", **more):
    return {"path": path, "old": old, "new": new, **more}


def test_reading_a_range(use):
    assert (
        use("read_file", path="app.py", start=4, end=4)
        == "4\tdef total(text):\n[The file goes on to line 5.]"
    )


def test_a_long_file_is_read_in_parts(use, desk):
    lay(desk.root, {"big.py": "value = 1\n" * 100_000})
    text = use("read_file", path="big.py")
    assert len(text) < 50_000 and text.endswith("[The file goes on to line 100000.]")


def test_listing_and_searching_skip_the_git_directory_and_binaries(use, desk):
    lay(desk.root, {".git/config": "parse", "logo.png": b"\0parse"})
    assert use("list_files") == "app.py\nlogo.png\ntests/test_app.py"
    assert use("search", pattern=r"\bparse", context=0) == "app.py\n5\t    return sum(acme.parse(text))"


def test_a_pattern_that_would_backtrack_for_ever_is_answered(use, desk):
    lay(desk.root, {"a.txt": "a" * 5_000 + "!"})
    assert use("search", pattern="^(a+)+$") == "No matches."


def test_both_versions_of_a_library_can_be_read_but_not_its_neighbours(use):
    assert "def parse" in use("read_file", package="acme", version="old", path="acme/__init__.py")
    assert use("search", package="acme", pattern="loads") == "acme/__init__.py\n1\tdef loads(text): ..."
    assert use("list_files", package="acme") == "acme/__init__.py"
    assert "not in this package" in use("read_file", package="acme", path="acme/../other/__init__.py")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\nb\n", b"a\nx\ny\n"),
        (b"a\r\nb\r\n", b"a\r\nx\r\ny\r\n"),
        (b"\xef\xbb\xbfa\r\nb", b"\xef\xbb\xbfa\r\nx\r\ny"),
        (b"# caf\xe9\na\nb\n", b"# caf\xe9\na\nx\ny\n"),
        (b"1\r\n2\n3\na\nb\n", b"1\r\n2\n3\na\nx\ny\n"),
    ],
)
def test_an_edit_keeps_line_ends_and_encoding(use, desk, before, after):
    lay(desk.root, {"app.py": before})
    assert use("edit", edits=[edit("a\nb", "a\nx\ny")]) == "Made 1 of 1 edits."
    assert (desk.root / "app.py").read_bytes() == after


def test_two_encodings_are_never_mixed(use, desk):
    lay(desk.root, {"app.py": b"# caf\xe9\na\n"})
    assert "only ASCII" in use("edit", edits=[edit("\na", "\n\u00e9")])


def test_rewriting_a_file_keeps_its_mark_and_line_ends(use, desk):
    lay(desk.root, {"app.py": b"\xef\xbb\xbfa\r\n"})
    use("write_file", path="app.py", content="b\nc\n")
    assert (desk.root / "app.py").read_bytes() == b"\xef\xbb\xbfb\r\nc\r\n"


def test_failed_edits_say_where_to_look_and_the_rest_apply(use, desk):
    edits = [edit("text", "s"), edit("def total(text):\n  return", ""), edit("acme", r"\1", all=True)]
    said = use("edit", edits=edits)
    assert "Made 1 of 3" in said and "2 times (lines 4, 5)" in said and "5\t    return sum(" in said
    assert (desk.root / "app.py").read_text() == APP.replace("acme", r"\1")


def test_a_masked_secret_is_not_written_over(use, desk):
    lay(desk.root, {"app.py": f"KEY = '{SECRET}'\n"})
    assert use("write_file", path="app.py", content="KEY = '[redacted]'\n").startswith("error")
    assert SECRET in (desk.root / "app.py").read_text()


def test_files_are_created_and_deleted(use, desk):
    use("write_file", path="new/config.js", content="x")
    use("delete_file", path="app.py")
    assert use("list_files") == "new/config.js\ntests/test_app.py"


def test_a_test_changes_only_by_proposal(use, desk):
    path, change = "tests/test_app.py", {"old": "total('1,2')", "new": "total('2,1')"}
    assert "protected" in use("edit", edits=[change | {"path": path}])
    use("propose_test_change", path=path, reason="It uses parse.", edits=[change])
    assert "2,1" in (desk.root / path).read_text() and desk.reasons == {path: "It uses parse."}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("shell", {"command": "ls"}),
        ("answer", {}),
        ("read_file", {}),
        ("read_file", {"path": 3}),
        ("read_file", {"path": "app.py", "start": 99}),
        ("read_file", {"path": "app.py", "lines": "1-2"}),
        ("read_file", {"path": "missing.py"}),
        ("read_file", {"path": "tests"}),
        ("read_file", {"path": "../outside.txt"}),
        ("read_file", {"path": "link"}),
        ("read_file", {"path": "pipe"}),
        ("read_file", {"path": "a\0b"}),
        ("read_file", {"path": "x" * 5_000}),
        ("read_file", {"path": ".git/config"}),
        ("list_files", {"path": ".."}),
        ("list_files", {"path": "missing"}),
        ("search", {"pattern": "("}),
        ("search", {"pattern": "(a{1000}){1000}"}),
        ("write_file", {"path": "link", "content": ""}),
        ("write_file", {"path": "../outside.txt", "content": ""}),
        ("write_file", {"path": "app.py/x", "content": ""}),
        ("write_file", {"path": "x.py", "content": "\ud800"}),
        ("delete_file", {"path": "missing.py"}),
        ("edit", {"edits": [edit("", "x")]}),
        ("run_checks", {"tests": ["--collect-only"]}),
        ("finish", REPORT | {"risk": "none"}),
    ],
)
def test_bad_input_is_a_tool_error(use, desk, name, arguments):
    outside = lay(desk.root.parent, {"outside.txt": "private"}) / "outside.txt"
    lay(desk.root, {".git/config": "private"})
    (desk.root / "link").symlink_to(outside)
    os.mkfifo(desk.root / "pipe")
    said = use(name, **arguments)
    assert said.startswith("error: ") and "private" not in said and str(desk.root) not in said
    assert outside.read_text() == "private" and use("search", pattern="private") == "No matches."


@pytest.mark.parametrize(
    "requirement",
    ["pydantic-settings", "a[x,y]>=2, <3", "a == 1.0.*", "@eslint/js@^9.1.0-rc.1", "globals@>=15 <17"],
)
def test_a_plain_requirement_is_passed_on(use, desk, requirement):
    use("require", requirement=requirement)
    assert desk.required == [requirement]


@pytest.mark.parametrize(
    "requirement",
    [
        *["-e .", "a --pre", "a==1 --no-deps", "a\nb", "a b", "./a", "user/repo", "a.whl", "a@x.tgz", "a@.."],
        *["a @ https://example.test/a", "a@npm:b", "a@file:x", "a@user/repo", "a; os_name=='x'", "a@ ..", ""],
    ],
)
def test_anything_else_is_refused(use, desk, requirement):
    assert use("require", requirement=requirement).startswith("error") and desk.required == []


def test_finish_repeats_no_run_that_already_passed(use, desk):
    use("edit", edits=[edit("acme.parse", "acme.loads")])
    use("run_checks", tests=["tests/test_app.py::test_total"])
    use("run_checks")
    assert use("finish", **REPORT) == "Finished." and desk.runs == [["tests/test_app.py::test_total"], []]


def test_finish_checks_again_after_a_change_unless_giving_up(use):
    use("edit", edits=[edit("acme.parse", "acme.loads")])
    use("run_checks")
    use("edit", edits=[edit("acme.loads", "acme.parse")])
    assert "no attribute 'parse'" in use("finish", **REPORT)
    assert use("finish", **REPORT, unresolved=True) == "Finished."


def test_finish_waits_when_a_call_before_it_failed(toolbox):
    call = {"id": "2", "name": "finish", "input": REPORT | {"unresolved": True}}
    assert toolbox.answer(call, [{"is_error": True}])["is_error"] and not toolbox.finished
