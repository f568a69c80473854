"""Repositories of many small packages, each with one test, for sweeps."""

from tests.support.acme import PYTHON_PROJECT

SOURCE = "def double(n):\n    return n * {}\n"
TEST = "def test_{0}():\n    import {0}\n\n    assert {0}.double(2) == 4\n\n\n"


def release(name, version, broken=False, **fields):
    return {"version": version, "files": {f"{name}/__init__.py": SOURCE.format(3 if broken else 2)}, **fields}


def releases(name, *versions, broken=()):
    return [release(name, version, version in broken) for version in ("1.0.0", *versions)]


def start(world, pypi, files=None, untested=(), **spec):
    """Every package is pinned at 1.0.0."""
    laid = {
        "requirements.txt": "".join(f"{name}==1.0.0\n" for name in pypi),
        "tests/test_parts.py": "".join(TEST.format(name) for name in pypi if name not in untested),
    }
    return world.start(laid | (files or {}), pypi, base=PYTHON_PROJECT, **spec)


def fates(groups):
    return {names: (one["class"], one["decision"], one["verdict"]) for names, one in groups.items()}
