"""compose.yaml on the test's own engine, with every image built from a local base."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import docker
import yaml

from sandbox.docker.images import own_image
from tests.support.engine import BASE
from tests.support.source import ROOT, copy_source

# A company's proxy may sign with an authority of its own, which the base must then trust as the host does.
TRUSTING = f"FROM {BASE}\nCOPY . /usr/local/share/ca-certificates/\n"
AUTHORITIES = Path("/usr/local/share/ca-certificates")
# The engine has no default bridge and forwards nothing, so builds use the host's network.
OVERRIDE = {"services": {"secrets": {"build": {"network": "host"}}}}


class Stack:
    def __init__(self, engine, folder):
        self.engine, self.folder = docker.DockerClient(engine, timeout=1800), copy_source(folder / "source")
        self._env = {"PATH": os.environ["PATH"], "HOME": str(folder), "DOCKER_HOST": engine}
        self._env |= {name: value for name, value in os.environ.items() if name == "PIP_INDEX_URL"}
        (self.folder / "compose.override.yaml").write_text(yaml.safe_dump(OVERRIDE))
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.configure(
            GREENBUMP_PORT=port,
            GREENBUMP_DOCKER_SOCKET=engine.removeprefix("unix://"),
            GREENBUMP_SANDBOX_BASE=BASE,
            GREENBUMP_BASE=self._base(folder / "base"),
            GREENBUMP_POSTGRES_IMAGE=self._server("postgres"),
            GREENBUMP_REDIS_IMAGE=self._server("redis"),
        )
        # So that the worker has to build it, though the engine's cache then spares it the wait.
        self.engine.images.remove(own_image(self.engine, folder).tags[0], noprune=True)

    def configure(self, **variables):
        with (self.folder / ".env").open("a") as file:
            file.writelines(f"{name}={value}\n" for name, value in variables.items())

    def compose(self, words, stdin=b"", code=0):
        """What it printed on standard output."""
        command = ["docker-compose", *words.split()]
        done = subprocess.run(command, cwd=self.folder, env=self._env, input=stdin, capture_output=True)
        assert done.returncode == code, (done.stdout + done.stderr).decode(errors="replace")[-5000:]
        return done.stdout

    def containers(self):
        found = self.engine.containers.list(filters={"label": "com.docker.compose.project=greenbump"})
        return {one.labels["com.docker.compose.service"]: one.attrs for one in found}

    def bridge(self):
        """The address at which the containers reach this host."""
        return self.engine.networks.get("greenbump_default").attrs["IPAM"]["Config"][0]["Gateway"]

    def _base(self, folder):
        shutil.copytree(AUTHORITIES, folder)
        (folder / "Dockerfile").write_text(TRUSTING)
        return self._build("base", path=str(folder))

    def _server(self, name):
        arguments = {"SERVERS": own_image(self.engine, self.folder.parent).id}
        with (ROOT / "tests/deploy/servers.Dockerfile").open("rb") as recipe:
            return self._build(name, fileobj=recipe, target=name, buildargs=arguments)

    def _build(self, name, **options):
        tag = f"greenbump-test-{name}:stack"
        self.engine.images.build(tag=tag, network_mode="none", forcerm=True, **options)
        return tag
