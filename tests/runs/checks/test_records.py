import json

from runs.checks.records import Records
from runs.checks.values import Watch


def heard(tmp_path, *records):
    found = Records()
    with found.listening(tmp_path / "pipe"), (tmp_path / "pipe").open("w") as pipe:
        pipe.writelines(f"1 .{each if isinstance(each, str) else json.dumps(each)}\n" for each in records)
    return found


def test_a_failure_cannot_be_taken_back(tmp_path):
    found = heard(tmp_path, ["test", "1", "a", "failed", "\ud800"], ["test", "1", "a", "passed", ""])
    assert found.tests(Watch())["a"].outcome == "failed"


def test_nonsense_and_unwatched_names_are_dropped(tmp_path):
    found = heard(tmp_path, "[", "[]", "[1]", ["test"], ["ran", "other", ""], ["ran", "acme", ""])
    assert (found.tests(Watch()), found.trace(Watch(("acme",))).ran) == (None, {"acme"})
