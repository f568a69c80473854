import pytest

from runs.verify.edits import functions
from runs.verify.facts import FileChange


def altered(path, old, new):
    found = functions(FileChange(path, old.encode(), old.encode(), new.encode()))
    return [(edit.what, sorted(line for _, line in edit.after)) for edit in found]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "def f(a):\n    return g('x', a)\n", 'def f(a: int) -> str:\n    return g(\n"x", a,\n)\n'),
        (
            "a.ts",
            "function f(a: Old) { return g('x') }",
            'function f(a: New): void {\n  return g("x"); // So.\n}',
        ),
        ("a.py", "def f():\n    return 1\n", "def new():\n    return 2\n\n\ndef f():\n    return 1\n"),
    ],
)
def test_layout_types_and_new_functions_need_no_test(path, old, new):
    assert altered(path, old, new) == []


@pytest.mark.parametrize(
    ("path", "old", "new", "found"),
    [
        ("a.py", "def f():\n    return 'a\\n'\n", "def f():\n    return 'b\\n'\n", ("f at a.py:1", [2])),
        (
            "a.py",
            "def f(a):\n    if a:\n        g()\n    h()\n",
            "def f(a):\n    if a:\n        g()\n        h()\n",
            ("f at a.py:1", [2, 3, 4]),
        ),
        ("a.js", "const f = () => {\n  g(1);\n};", "\nconst f = () => {\n  g(2);\n};", ("f at a.js:1", [3])),
        (
            "a.js",
            "function f() {\n  on(() => 1);\n}",
            "function f() {\n  on(() => 2);\n}",
            ("the function at a.js:2", []),
        ),
        ("a.py", "def f():\n    return 1\n", "", ("f at a.py:1", [])),
    ],
)
def test_a_changed_function_is_named_with_the_lines_that_would_prove_it(path, old, new, found):
    assert altered(path, old, new) == [found]
