import pytest

from runs.impact.values import Use
from runs.verify.branches import set_apart


def apart(path, text):
    sites = [Use("acme", path, line, "acme.load") for line in range(1, 4)]
    content, moved = set_apart(path, text.encode(), sites)
    return content.decode(), moved


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "x = 'é😀' and acme.load(1)"),
        ("a.py", "x = acme.load(1) if y else None"),
        ("a.py", "if y: acme.load(1)"),
        ("a.js", "x = 'é😀' ? acme.load(1) : 0"),
        ("a.ts", "x = y ?? acme.load(1)"),
        ("a.js", "if (y) acme.load(1);"),
    ],
)
def test_a_call_that_its_line_may_skip_gets_a_line_of_its_own(path, text):
    assert apart(path, text) == (text.replace("acme.load(1)", "(\nacme.load(1)\n)"), {2: 1})


def test_later_lines_are_counted_past_the_new_ones():
    text, moved = apart(
        "a.py", "\ufeff\r\nx = y or acme.load(1)\r\nx = y or acme.load(2) or acme.load(3)\r\n"
    )
    assert moved == {3: 2, 6: 3, 8: 3}
    assert [text.splitlines()[line - 1] for line in moved] == [f"acme.load({n})" for n in (1, 2, 3)]


@pytest.mark.parametrize(
    "text",
    ["x = acme.load(1) + 1", "if y:\n    acme.load(1)", "x = y or f'{acme.load(1)}'", "x = y or other()"],
)
def test_any_other_call_stays(text):
    assert apart("a.py", text) == (text, {})
