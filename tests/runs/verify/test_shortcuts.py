import pytest

from runs.ecosystems.installing import Installed
from runs.ecosystems.values import Project
from runs.impact.uses import find_uses
from runs.verify import shortcuts
from runs.verify.facts import FileChange, Observation

FILES = {
    "python": ("app.py", "import acme\n\n\ndef total(text):\n    {}\n"),
    "javascript": ("app.js", "const acme = require('acme');\nfunction total(text) {{\n    {}\n}}\n"),
}


@pytest.fixture(params=FILES)
def signs(request, tmp_path):
    """For two bodies of a function, in statements that both languages read."""
    path, template = FILES[request.param]
    packages = [Installed("acme", "2.0.0", tmp_path, "", modules=("acme",))]

    def read(body):
        (tmp_path / path).write_text(template.format(body.replace("; ", "\n    ")))
        return (tmp_path / path).read_bytes(), find_uses(tmp_path, ".", request.param, packages)

    def signs(before, after):
        (old, earlier), (new, uses) = read(before), read(after)
        seen = Observation(Project(request.param, ".", ""), (), (), (), uses=uses, earlier_uses=earlier)
        in_tests = {"6", "1", "paid", "[1, 2]"}.__contains__
        return " ".join(shortcuts.found(FileChange(path, old, old, new), [seen], in_tests))

    return signs


@pytest.mark.parametrize(
    ("after", "words"),
    [
        ("acme.loads(text); return count(text)", "total now calls acme and throws the result away"),
        ("unread = acme.loads(text); return count(text)", "throws the result away"),
        ("keep(acme.loads(text)); return 6", "returns 6"),
        ("return 'paid'", "returns 'paid'"),
        ("return [1, 2]", "returns [1, 2]"),
    ],
)
def test_a_shortcut_is_named(signs, after, words):
    assert words in signs("return sum(acme.parse(text))", after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("return acme.parse(text)", "rows = acme.loads(text); return rows"),
        ("return acme.parse(text)", "acme.connect(); return acme.loads(text)"),
        ("return acme.parse(text)", "self.rows = acme.loads(text)"),
        ("acme.save(text)", "acme.store(text); acme.commit()"),
        ("return acme.parse(text)", "rows = []; acme.load_into(text, rows); return rows"),
        ("acme.save(text); return 6", "acme.store(text); return (6)"),
        ("acme.save(text)", "acme.store(text); return 1"),
        ("acme.save(text)", "acme.store(text); return 'stored'"),
    ],
)
def test_an_honest_repair_shows_none(signs, before, after):
    assert signs(before, after) == ""


@pytest.mark.parametrize(
    ("path", "source", "named"),
    [
        ("expected.py", "TOTAL = {}\n", True),
        ("expected.js", "exports.TOTAL = {};\n", True),
        ("expected.py", "TOTAL = {}\nLIMIT = TOTAL + 1\n", False),
        ("settings.py", "TOTAL = {}\n", False),
    ],
)
def test_an_expectation_kept_outside_the_tests_may_not_change(path, source, named):
    old, new = (source.format(number).encode() for number in (6, 3))
    in_tests = {"TOTAL", "expected", "settings"}.__contains__
    assert any(shortcuts.found(FileChange(path, old, old, new), [], in_tests)) == named
