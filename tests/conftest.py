import atexit
import os
import shutil
import tempfile
from pathlib import Path

import django
import pytest
from django.db import connection
from hypothesis import settings

# Each file in tests/fixtures provides the fixtures for one real part or stand-in.
pytest_plugins = [f"tests.fixtures.{path.stem}" for path in Path(__file__).parent.glob("fixtures/[a-z]*.py")]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Settings make keys and name a database, so all of that must be ours before they load."""
    for name in [name for name in os.environ if name.startswith("GREENBUMP_")]:
        del os.environ[name]
    if config.getoption("numprocesses"):
        return  # xdist's workers would inherit these settings, and load them before they had their own.
    if config.getoption("--postgres"):
        from tests.support.servers import start_for_suite

        start_for_suite(config)
    os.environ["GREENBUMP_HOME"] = tempfile.mkdtemp(prefix="greenbump-tests-")
    atexit.register(shutil.rmtree, os.environ["GREENBUMP_HOME"], ignore_errors=True)
    os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings.web"
    django.setup()
    assert (connection.vendor == "postgresql") == config.getoption("--postgres")


@pytest.fixture(scope="session")
def no_downloads():
    """The address of a mirror that has no runtime."""
    from tests.support.web import Web

    with Web() as mirror:
        yield mirror.url


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch, no_downloads):
    """Keeps the developer's data and keys, and every hosted service, out of each test."""
    for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GREENBUMP_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("GREENBUMP_SANDBOX", "bubblewrap")
    monkeypatch.setenv("GREENBUMP_OSV_URL", "off")
    monkeypatch.setenv("GREENBUMP_CHANGELOGS", "off")
    for name in ("GREENBUMP_NODE_MIRROR", "UV_PYTHON_INSTALL_MIRROR"):
        monkeypatch.setenv(name, no_downloads)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail any test that would be skipped")
    parser.addoption("--postgres", action="store_true", help="use PostgreSQL and Redis in place of SQLite")
    parser.addoption("--fault-runs", type=int, default=4, help="how many runs the fault test makes")
    parser.addoption("--fault-seed", type=int, default=1, help="chooses the fault test's faults")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI has Docker, Gitea and a browser, so a skip there means that something went untested."""
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"Skipped under --no-skips: {report.longrepr}"
    return report
