import os
from pathlib import Path

import pytest
from hypothesis import settings

# Each file in tests/fixtures provides the fixtures for one real part or stand-in.
pytest_plugins = [f"tests.fixtures.{path.stem}" for path in Path(__file__).parent.glob("fixtures/[a-z]*.py")]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """Keeps the developer's data and keys, and every hosted service, out of each test."""
    for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GREENBUMP_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("GREENBUMP_SANDBOX", "bubblewrap")
    monkeypatch.setenv("GREENBUMP_OSV_URL", "off")
