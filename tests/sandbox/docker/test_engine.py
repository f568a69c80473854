"""What only Docker does. The contract and strain suites cover the rest."""

import os
import sys
import time
from contextlib import closing
from pathlib import Path

import docker
import pytest

from sandbox.docker.engine import CELL, CELLS, EXPIRES
from sandbox.values import Access, Command, Limits, SandboxError
from tests.support.engine import BASE
from tests.support.shell import sh

pytestmark = pytest.mark.docker
ROOT = Path(__file__).parents[3]


@pytest.fixture
def client(docker_sandbox, docker_engine):
    with closing(docker.DockerClient(docker_engine)) as client:
        yield client
        assert client.containers.list(all=True, filters={"label": CELL}) == []


def test_an_image_without_python_gets_the_gateway_and_services(docker_sandbox, client, serve_web):
    registry = serve_web({"/": (200, {}, b"from the registry\n")})
    script = rf"""command -v python3; whoami; pwd
        exec 3<>/dev/tcp/127.0.0.1/3128; printf 'GET {registry.url}/ HTTP/1.0\r\n\r\n' >&3; tail -n 1 <&3
        exec 4<>/dev/tcp/127.0.0.1/6379; echo ping >&4; head -c 5 <&4; exit 7"""
    command = Command(("bash", "-c", script), image=BASE, access=Access((registry.url,)), services=("redis",))
    result = docker_sandbox.run(command)
    assert (result.exit_code, result.output) == (7, "sandbox\n/tmp\nfrom the registry\n+PONG")


@pytest.mark.parametrize(
    ("script", "limits", "ending"),
    [
        ("sleep 60", Limits(seconds=2), "deadline"),
        ("head -c 200M /dev/zero | tail", Limits(memory_mb=64), "memory"),
        ("exec >&- 2>&-; sleep 0.5", Limits(), "exited"),
    ],
)
def test_the_limits_hold_in_a_named_image(docker_sandbox, client, script, limits, ending):
    result = sh(docker_sandbox, script, image=BASE, limits=limits)
    assert (result.ending, result.ok) == (ending, ending == "exited")


def test_a_named_image_offers_its_own_interpreters(docker_sandbox):
    offered = docker_sandbox.runtimes("python", docker_sandbox.system_id())
    assert [(runtime.executable, runtime.mounts) for runtime in offered] == [("/usr/bin/python3.11", ())]


def test_an_image_name_cannot_make_the_host_contact_another_registry(docker_sandbox, serve_web):
    registry = serve_web()
    with pytest.raises(SandboxError, match="Run: docker pull"):
        sh(docker_sandbox, "true", image=f"{registry.host}/image")
    with pytest.raises(SandboxError, match="not the name of an image"):
        sh(docker_sandbox, "true", image="../containers")
    assert registry.seen == []


def test_a_failed_build_names_the_settings(docker_sandbox, serve_web, monkeypatch):
    monkeypatch.setenv("GREENBUMP_APT_MIRROR", serve_web().url)
    with pytest.raises(SandboxError, match=r"does not have a Release file.*GREENBUMP_APT_MIRROR"):
        sh(docker_sandbox, "true")


def test_another_workers_container_is_removed_only_once_it_has_expired(docker_sandbox, client):
    def create(name, seconds):
        labels = {CELLS: "/elsewhere", CELL: name, EXPIRES: str(int(time.time()) + seconds)}
        return client.containers.create(BASE, ["true"], labels=labels, network_mode="none")

    create("expired", -1)
    current = create("current", 600)
    assert docker_sandbox.remove_orphans() == 1
    current.remove()


def test_a_worker_in_a_container_starts_siblings(docker_sandbox, docker_engine, client):
    source = """import pathlib
from sandbox.choose import open_sandbox
from sandbox.values import Access, Command, Mount
from tests.support.web import Web
tree = pathlib.Path("/data/tree")
tree.mkdir()
with Web({"/": (200, {}, b"fetched")}) as registry:
    # The container's own files, such as this program, are ones that the engine cannot see.
    mounts = (Mount(tree, "/tree", True), Mount(pathlib.Path("/usr/bin/curl"), "/tools/fetch"))
    access = Access((registry.url,))
    command = Command(("/tools/fetch", "-so", "/tree/file", registry.url), mounts=mounts, access=access)
    open_sandbox(pathlib.Path("/data/home"), "docker").run(command)
print((tree / "file").read_text())"""
    code = {ROOT, Path(sys.prefix), Path(sys.base_prefix)} - {Path("/usr")}
    volume = client.volumes.create()
    volumes = [f"{path}:{path}:ro" for path in code]
    volumes += [f"{volume.name}:/data", f"{docker_engine.removeprefix('unix://')}:/engine"]
    printed = client.containers.run(
        docker_sandbox.system_id(),
        [sys.executable, "-c", source],
        volumes=volumes,
        environment={
            "DOCKER_HOST": "unix:///engine",
            "GREENBUMP_SANDBOX_BASE": os.environ["GREENBUMP_SANDBOX_BASE"],
        },
        working_dir=str(ROOT),
        network_mode="none",
        remove=True,
    )
    volume.remove()
    assert printed == b"fetched\n"
