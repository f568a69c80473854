"""A made-up library whose 2.0.0 renames `parse` to `loads`, and a small application that uses it."""

import sys

from runs.triage.values import Update

LIBRARY = """def {}(text):
    return [int(part) for part in text.split(",")]


def clean(text):
    return text.strip()
"""
RELEASES = [
    {"version": "1.0.0", "files": {"acme/__init__.py": LIBRARY.format("parse")}},
    {"version": "2.0.0", "files": {"acme/__init__.py": LIBRARY.format("loads")}},
]
UPDATE = Update("python", "acme", "1.0.0", "2.0.0")
APP = """import acme


def total(text):
    return {}


def label():
    return acme.clean(" total ")
"""
BROKEN = APP.format("sum(acme.parse(text))")
FIXED = APP.format("sum(acme.loads(text))")
UNBROKEN = APP.format('sum(int(acme.clean(part)) for part in text.split(","))')
TESTS = """import app


def test_total():
    assert app.total("1,2,3") == 6


def test_label():
    assert app.label() == "total"
"""
PYTHON_PROJECT = {
    ".python-version": f"{sys.version_info.major}.{sys.version_info.minor}\n",
    "requirements-dev.txt": "-r requirements.txt\npytest\n",
    "pytest.ini": "[pytest]\npythonpath = .\n",
}
FILES = PYTHON_PROJECT | {"requirements.txt": "acme==1.0.0\n", "app.py": BROKEN, "tests/test_app.py": TESTS}


def writes(files):
    """A scripted model's turn that writes these files."""
    return {"calls": [call("write_file", path=path, content=text) for path, text in files.items()]}


def call(name, /, **fields):
    return {"name": name, "input": fields}


def advisory(name, package, fixed=None, introduced="0"):
    events = [{"introduced": introduced}, *([{"fixed": fixed}] if fixed else [])]
    ranges = [{"type": "ECOSYSTEM", "events": events}]
    affected = [{"package": {"ecosystem": "PyPI", "name": package}, "ranges": ranges}]
    return {"id": name, "modified": "2026-06-01T00:00:00Z", "summary": "A flaw.", "affected": affected}
