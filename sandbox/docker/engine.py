"""The Docker back end: a labelled container for each command."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import docker
from docker.errors import APIError, DockerException
from docker.models.images import Image
from docker.types import LogConfig, Ulimit
from docker.types import Mount as Bind
from requests import RequestException

from sandbox import runtimes
from sandbox.backend import Backend
from sandbox.cell import MB, SUPERVISOR, SYSTEM_PATH, Cell, environment, is_abandoned
from sandbox.docker.images import named_image, own_image
from sandbox.docker.paths import EnginePaths, copy_of
from sandbox.folders import sandbox_user
from sandbox.values import Ending, Mount, Runtime, SandboxError

CELLS, CELL, EXPIRES = "greenbump.cells", "greenbump.cell", "greenbump.expires"
LATE_SECONDS = 600  # After its deadline and this, any worker may remove a container.
KERNEL_FEATURES = {"MemoryLimit": "memory", "CpuCfsQuota": "CPU"}


class Docker(Backend):
    name = "docker"

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        try:
            with closing(docker.from_env(timeout=5)) as impatient:
                version = impatient.api.api_version
                self._info = impatient.info()
        except (DockerException, OSError) as error:
            raise SandboxError(
                "Docker does not answer. Start it, check DOCKER_HOST, or set GREENBUMP_SANDBOX to bubblewrap."
            ) from error
        self._connect = partial(docker.from_env, version=version, timeout=120, environment=dict(os.environ))
        self._clients: dict[int, docker.DockerClient] = {}
        self._paths = EnginePaths(self._client)

    @property
    def _client(self) -> docker.DockerClient:
        """Forked workers must not share connections."""
        if os.getpid() not in self._clients:
            self._clients[os.getpid()] = self._connect()
        return self._clients[os.getpid()]

    def system_id(self, image: str | None = None) -> str:
        with _engine_errors():
            own = self._image(None)
            return str((self._image(image) if image else own).id)

    def _image(self, name: str | None) -> Image:
        return named_image(self._client, name) if name else own_image(self._client, self.home)

    def adopt(self, runtime: Runtime) -> Runtime | None:
        if not runtime.mounts and runtime.language == "node":
            runtime = runtimes.node_apart_from_system(runtime, self.home)
        reachable = all(self._paths.translate(mount.source) for mount in runtime.mounts)
        return runtime if runtime.mounts and reachable else None

    def unenforced(self) -> list[str]:
        missing = [limit for feature, limit in KERNEL_FEATURES.items() if not self._info.get(feature)]
        return [f"This Docker engine cannot hold the {limit} limit: its cgroup is off." for limit in missing]

    def remove_orphans(self) -> int:
        orphans = set()
        with _engine_errors():
            for container in self._client.api.containers(all=True, filters={"label": CELL}):
                labels = container["Labels"]
                ours = labels[CELLS] == self._paths.translate(self.cells)
                if is_abandoned(self.cells / labels[CELL]) if ours else int(labels[EXPIRES]) < time.time():
                    _remove(self._client.api, container["Id"])
                    if not (self.cells / labels[CELL]).exists():
                        orphans.add(labels[CELL])
        return len(orphans) + super().remove_orphans()

    @contextmanager
    def start(self, cell: Cell) -> Iterator["_Running"]:
        command = cell.command
        # Another image may have no Python, so ours holds the namespaces and the command's joins them.
        cell.write_plan({}, hide=True, **({"argv": []} if command.image else {}))
        with _engine_errors(), ExitStack() as stack:
            containers = [self._create(stack, cell, self._image(None), ["python3", *SUPERVISOR], joins=None)]
            if command.image:
                image = self._image(command.image)
                inherited = dict(
                    entry.partition("=")[::2] for entry in image.attrs["Config"].get("Env") or []
                )
                env = environment(command, inherited.get("PATH", SYSTEM_PATH))
                line = 'exec 2>&1; cd "$0" || exit 127; exec "$@"'
                argv = ["/bin/sh", "-c", line, command.cwd, *command.argv]
                containers.append(self._create(stack, cell, image, argv, joins=containers[0], env=env))
            yield _Running(stack, self._client.api, containers)

    def _create(
        self,
        stack: ExitStack,
        cell: Cell,
        image: Image,
        argv: list[str],
        joins: str | None,
        env: dict[str, str] | None = None,
    ) -> str:
        api, limits = self._client.api, cell.command.limits
        shared = f"container:{joins}" if joins else None
        # Under a rootless engine, a container's root is the unprivileged user who owns the work trees.
        rootless = "name=rootless" in (self._info.get("SecurityOptions") or [])
        host_config = api.create_host_config(
            mounts=[self._bind(mount) for mount in cell.mounts],
            network_mode=shared or "none",
            pid_mode=shared,
            read_only=True,
            init=False,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mem_limit=limits.memory_mb * MB,
            memswap_limit=limits.memory_mb * MB,
            nano_cpus=min(limits.cpus, self._info["NCPU"]) * 10**9 if self._info.get("CpuCfsQuota") else None,
            pids_limit=limits.processes + 8,
            ulimits=[_ulimit("core", 0), _ulimit("fsize", limits.disk_mb * MB)],
            log_config=LogConfig(type="none"),
        )
        labels = {
            CELLS: self._paths.translate(self.cells) or "",
            CELL: cell.folder.name,
            EXPIRES: str(int(time.time() + limits.seconds + LATE_SECONDS)),
        }
        container: str = api.create_container(
            image.id,
            entrypoint=argv,
            user="0:0" if rootless else "{}:{}".format(*sandbox_user()),
            hostname=None if joins else "sandbox",
            working_dir="/",
            environment=env,
            labels=labels,
            host_config=host_config,
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,  # The client's own proxy settings may hold a password.
        )["Id"]
        stack.callback(_remove, api, container)
        return container

    def _bind(self, mount: Mount) -> Bind:
        source = self._paths.translate(mount.source)
        if not source and not mount.writable and mount.source.is_file():  # Such as the image's own uv.
            source = self._paths.translate(copy_of(mount.source, self.home / "copies"))
        if not source:
            raise SandboxError(
                f"{mount.source} exists only in this container. Put GREENBUMP_HOME on a volume."
            )
        return Bind(mount.target, source, type="bind", read_only=not mount.writable)


class _Running:
    """The supervisor's container, and the command's where that is another."""

    def __init__(self, stack: ExitStack, api: docker.APIClient, containers: list[str]) -> None:
        self._api, self._waiting = api, containers[1:]
        self._started: list[str] = []
        self.output, unused = os.pipe()
        stack.callback(os.close, self.output)
        os.close(unused)
        self._begin(containers[0])

    def _begin(self, container: str) -> None:
        stream = self._api.attach(container, stream=True)
        self._api.start(container)
        self._started.append(container)
        # The output ends with its last writer.
        descriptor = os.open(f"/proc/self/fd/{self.output}", os.O_WRONLY)
        threading.Thread(target=self._copy, args=(container, stream, descriptor), daemon=True).start()

    def _copy(self, container: str, stream: Iterator[bytes], descriptor: int) -> None:
        with suppress(OSError, DockerException), open(descriptor, "wb", buffering=0) as pipe:
            for chunk in stream:
                with suppress(BrokenPipeError):  # The engine removes no container whose output is unread.
                    while chunk:
                        chunk = chunk[pipe.write(chunk) :]
            if container in self._waiting:
                self._api.wait(container)
                self._kill()

    def ready(self) -> None:
        for container in self._waiting:
            self._begin(container)

    def over_memory(self) -> bool:
        return False  # The kernel holds the limit, and `wait` learns of it.

    def kill(self) -> None:
        # The engine answers only once the output has been read, which is the caller's job.
        threading.Thread(target=self._kill, daemon=True).start()

    def _kill(self) -> None:
        with suppress(APIError, RequestException):  # It has already stopped.
            self._api.kill(self._started[0])

    def wait(self) -> tuple[int, Ending]:
        codes = [self._api.wait(container)["StatusCode"] for container in self._started]
        starved = any(self._api.inspect_container(c)["State"]["OOMKilled"] for c in self._started)
        return codes[-1], "memory" if starved else "exited"


def _ulimit(name: str, value: int) -> Ulimit:
    return Ulimit(name=name, soft=value, hard=value)


def _remove(api: docker.APIClient, container: str) -> None:
    with suppress(APIError):  # Another worker is removing it; failing that, `remove_orphans` will.
        api.remove_container(container, force=True, v=True)


@contextmanager
def _engine_errors() -> Iterator[None]:
    try:
        yield
    except (DockerException, RequestException) as error:
        cause = error.explanation if isinstance(error, APIError) else type(error).__name__
        raise SandboxError(f"Docker failed: {cause}. Check that the engine is healthy.") from error
