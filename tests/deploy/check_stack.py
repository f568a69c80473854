"""The Compose stack, as docs/deploying.md has it. It takes minutes, so pytest runs it only by name."""

import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
import time
from hashlib import sha256
from pathlib import Path

import pytest

from dashboard.sample import FILES
from tests.support.downloads import once
from tests.support.engine import BASE
from tests.support.index import Index
from tests.support.repos import make_repo
from tests.support.shell import eventually
from tests.support.stack import Stack
from tests.support.visitor import Visitor
from tests.support.web import Web

pytestmark = pytest.mark.docker
TARGET = "humanize==4.10.0"
MODEL_KEY = "made-up-model-key-5d1e"
START = "up --wait --wait-timeout 900"

LIBRARY = {"index.js": "function two() { return 2; }\nmodule.exports = { two };\n"}
PLAIN = [{"version": one, "files": LIBRARY} for one in ("1.0.0", "1.1.0")]
SHOP = {
    "package.json": '{"scripts": {"test": "node --test"}, "dependencies": {"plain": "1.0.0"}}',
    "a.test.js": 'require("node:test")("two", () => require("assert").equal(require("plain").two(), 2));',
}


def node_builds():
    """The image has no Node, so a mirror offers this host's, packed as an official build is."""
    prefix = Path(shutil.which("node")).resolve().parents[1]
    release, machine = subprocess.check_output(
        ["node", "-p", "`${process.version} ${process.arch}`"], text=True
    ).split()
    name, packed = f"node-{release}-linux-{machine}", io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=0) as archive:
        for part in ("bin/node", "bin/npm", "bin/npx", "include/node/node.h", "lib/node_modules/npm"):
            archive.add(prefix / part, f"{name}/{part}")
    files = {
        "/index.tab": f"{release}\t\n".encode(),
        f"/{release}/SHASUMS256.txt": f"{sha256(packed.getvalue()).hexdigest()}  {name}.tar.gz\n".encode(),
        f"/{release}/{name}.tar.gz": packed.getvalue(),
    }
    return {path: (200, {}, body) for path, body in files.items()}


def download_wheels(folder):
    for pins in (re.findall(r"[\w-]+==[\d.]+", FILES["pyproject.toml"]), [TARGET]):
        subprocess.run([sys.executable, "-m", "pip", "download", "--quiet", "-d", folder, *pins], check=True)


@pytest.fixture(scope="module")
def stack(docker_engine, tmp_path_factory):
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not on PATH")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GREENBUMP_SANDBOX_BASE", BASE)
        stack = Stack(docker_engine, tmp_path_factory.mktemp("stack"))
    stack.compose("down --volumes")
    try:
        stack.compose("create --build")
        offered = {"wheelhouse": once("wheels-sample", download_wheels), "npm": {"plain": PLAIN}}
        with Index(offered, host=stack.bridge()) as index, Web(node_builds(), host=stack.bridge()) as mirror:
            # The build reads PIP_INDEX_URL too, and needs the real index.
            stack.configure(**{name: url for name, url in index.env.items() if name != "PIP_INDEX_URL"})
            stack.configure(GREENBUMP_CHANGELOGS="off", GREENBUMP_NODE_MIRROR=mirror.url)
            stack.compose(START)
            yield stack
    finally:
        print(stack.compose("logs").decode())
        stack.compose("down --volumes")


@pytest.fixture(scope="module")
def admin(stack):
    visitor = Visitor(stack.url)
    visitor.become_admin(re.search(rf"{stack.url}/welcome/\w+/", stack.compose("logs web").decode())[0])
    visitor.submit("/repositories/sample/", page="/")
    visitor.submit("/settings/model/", model_key=MODEL_KEY, monthly_dollars=100)
    return visitor


def test_only_the_web_port_is_published_and_only_workers_reach_the_engine(stack):
    running = stack.containers()
    assert {name: one["State"]["Health"]["Status"] for name, one in running.items()} == dict.fromkeys(
        ["web", "worker", "scheduler", "postgres", "redis"], "healthy"
    )
    published = {
        (name, port["HostIp"])
        for name, one in running.items()
        for ports in one["NetworkSettings"]["Ports"].values()
        for port in ports or ()
    }
    assert published == {("web", "127.0.0.1")}
    mounts = [(name, mount) for name, one in running.items() for mount in one["Mounts"]]
    assert [name for name, mount in mounts if mount["Type"] == "bind"] == ["worker"]
    for name in ("web", "worker", "scheduler"):
        processes = stack.engine.api.top(running[name]["Id"], "-o pid,uid,args")["Processes"]
        assert {uid for _, uid, command in processes if "python" in command} == {"60900"}


def test_the_servers_have_generated_passwords_that_no_log_shows(stack, admin):
    passwords = stack.compose("exec -T web cat /secrets/postgres-password /secrets/redis-password").split()
    assert [len(one) for one in set(passwords)] == [64, 64]
    assert b"NOAUTH" in stack.compose("exec -T redis redis-cli ping")
    stack.compose("exec -T postgres psql --host=postgres --username=greenbump --no-password", code=2)
    shown = stack.compose("logs") + json.dumps(stack.containers()).encode()
    assert not [one for one in (*passwords, MODEL_KEY.encode()) if one in shown]


def test_an_upgrade_is_verified_in_sibling_containers_and_approved(stack, admin):
    started = int(time.time())
    run = admin.upgrade(1, "humanize")
    assert (run["error"], run["verdict"]) == ("", "verified"), admin.get(f"/runs/{run['id']}/log.txt").text
    sandboxes = {"label": "greenbump.cell"}
    assert list(stack.engine.events(since=started, until=int(time.time()), filters=sandboxes))

    group = admin.api(f"/groups/{run['group_id']}/approve", commit=run["commit"])
    eventually(lambda: admin.api(f"/groups/{group['id']}")["state"] == "published", 300)
    branch = admin.api(f"/groups/{group['id']}")["branch"]
    assert TARGET.encode() in stack.compose(f"exec -T web git -C /data/web/sample show {branch}")
    eventually(lambda: not stack.engine.containers.list(all=True, filters=sandboxes), 300)

    status = json.loads(stack.compose("exec -T web greenbump status --json"))
    assert [one["sandbox"] for one in status["processes"] if one["role"] == "slow"] == ["docker"]
    assert 'verdict="verified"} 1.0' in admin.get("/metrics").text
    records = [json.loads(line) for line in stack.compose("logs --no-log-prefix worker").splitlines()]
    assert f"run:{run['id']}" in {one.get("job") for one in records}
    assert [one for one in records if one["level"] == "error"] == []


def test_a_javascript_project_gets_its_node_and_is_verified(stack, admin, tmp_path):
    make_repo(tmp_path / "shop", SHOP | {".nvmrc": subprocess.check_output(["node", "--version"])})
    packed = subprocess.check_output(["tar", "-cC", tmp_path, "shop"])
    stack.compose("exec -T web tar -xC /data/web", stdin=packed)
    run = admin.upgrade(admin.api("/repositories", location="/data/web/shop")["id"], "plain")
    assert (run["error"], run["verdict"]) == ("", "verified"), admin.get(f"/runs/{run['id']}/log.txt").text


def test_a_backup_and_its_key_bring_back_a_stack_that_was_destroyed(stack, admin):
    before = admin.api("/repositories")["items"]
    backup, keys = (
        stack.compose("exec -T web greenbump backup -"),
        stack.compose("exec -T web cat /keys/keys"),
    )
    stack.compose("down --volumes")

    stack.compose("run --rm -T web tee /keys/old", stdin=keys)
    assert b"Restored" in stack.compose("run --rm -T web greenbump restore - --keys /keys/old", stdin=backup)
    stack.compose(START)
    assert [one["name"] for one in admin.api("/repositories")["items"]] == [one["name"] for one in before]

    stack.compose("stop web worker scheduler")
    assert b"Encrypted 1 secret " in stack.compose("run --rm -T web greenbump rotate-key")
    assert b"Restored" in stack.compose(
        "run --rm -T web greenbump restore - --replace --keys /keys/old", backup
    )
