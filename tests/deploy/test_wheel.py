"""The wheel, installed outside the checkout. Only its dependencies come from the tests' own environment."""

import json
import re
import subprocess
import sys
import zipfile

import pytest
from uv import find_uv_bin

from tests.support import acme
from tests.support.downloads import wheelhouse
from tests.support.home import Home
from tests.support.server import serving
from tests.support.source import copy_source
from tests.support.visitor import Visitor


def uv(*words):
    subprocess.run([find_uv_bin(), *words, "--quiet", "--no-config", "--no-index"], check=True)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """By way of the source archive, as a release is."""
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", copy_source(folder / "source"), "--out-dir", folder, "--find-links", wheelhouse("hatchling"))
    uv(
        "pip",
        "install",
        *folder.glob("*.whl"),
        "--no-deps",
        "--python",
        sys.executable,
        "--target",
        folder / "installed",
    )
    return folder


@pytest.fixture
def installed(built, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(built / "installed"))
    return built / "installed"


def test_it_holds_every_file_of_the_three_packages_and_no_other(built):
    [wheel] = built.glob("*.whl")
    source = built / "source"
    files = [path for name in ("dashboard", "runs", "sandbox") for path in (source / name).rglob("*")]
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert held == {str(path.relative_to(source)) for path in files if path.is_file()}
    assert "sandbox/docker/Dockerfile" in held


def test_it_serves_its_pages_and_static_files(installed, tmp_path):
    (installed / "dashboard/static/only-here.txt").write_text("installed")
    with serving("--workers", "0", env=Home(tmp_path / "home").env) as server:
        admin = Visitor(server.url)
        admin.become_admin(server.link)
        assets = set(re.findall(r'"(/static/[^"]+)"', admin.get("/").text))
        assert len(assets) > 3 and all(admin.get(path).content for path in assets)
        assert admin.get("/static/only-here.txt").text == "installed"


def test_its_command_repairs_and_verifies_an_upgrade(installed, world, tmp_path):
    world.start().model(acme.writes({"app.py": acme.FIXED}))
    command = [installed / "bin/greenbump", "upgrade", world.repo, "acme", "--json"]
    done = subprocess.run(command, env=Home(tmp_path / "home").env, stdout=subprocess.PIPE)
    assert json.loads(done.stdout)["verdict"] == "verified" and world.requests
