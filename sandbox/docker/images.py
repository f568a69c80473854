"""Builds Greenbump's own image on first use, and pulls those that repositories name."""

import hashlib
import io
import logging
import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.request import getproxies_environment

from docker import DockerClient
from docker.errors import APIError, BuildError, ImageNotFound
from docker.models.images import Image
from filelock import FileLock

from sandbox.values import SandboxError

DEFAULT_BASE = "debian:bookworm-slim"
IMAGE_NAME = re.compile(r"([a-z0-9][a-z0-9._:-]*/)*[a-z0-9][\w.:@-]*", re.ASCII)

log = logging.getLogger(__name__)


def own_image(client: DockerClient, home: Path) -> Image:
    recipe = Path(__file__).with_name("Dockerfile").read_bytes()
    arguments = {
        "BASE": os.environ.get("GREENBUMP_SANDBOX_BASE") or DEFAULT_BASE,
        "MIRROR": os.environ.get("GREENBUMP_APT_MIRROR", ""),
    }
    tag = "greenbump-sandbox:" + hashlib.sha256(recipe + repr(arguments).encode()).hexdigest()[:12]
    with suppress(ImageNotFound):
        return client.images.get(tag)
    with FileLock(home / "image.lock"):  # Whoever waits here then builds from the engine's cache.
        log.warning("Building the sandbox image. This takes a few minutes, and happens once.")
        proxies = {f"{scheme}_proxy": url for scheme, url in getproxies_environment().items()}
        try:
            # The host's network, so that a proxy on its loopback works. No untrusted code runs here.
            return client.images.build(
                fileobj=io.BytesIO(recipe),
                tag=tag,
                buildargs=proxies | arguments,
                network_mode="host",
                forcerm=True,
            )[0]
        except BuildError as error:
            printed = "".join(str(step.get("stream", "")) for step in error.build_log)
            lines = re.sub(r"\x1b\[\d*m", "", printed).splitlines()
            cause = next((line for line in lines if line.startswith("E: ")), error.msg)
            raise SandboxError(
                f"The sandbox image could not be built: {cause.rstrip('. ')}. Set GREENBUMP_SANDBOX_BASE or "
                "GREENBUMP_APT_MIRROR to one that Docker can reach, or GREENBUMP_SANDBOX to bubblewrap."
            ) from error


def named_image(client: DockerClient, name: str) -> Image:
    """A repository may name an image, but may not make the host contact a registry of its choosing."""
    if not IMAGE_NAME.fullmatch(name):
        raise SandboxError(f"{name!r} is not the name of an image. Write it like python:3.12-bookworm.")
    with suppress(ImageNotFound):
        return client.images.get(name)
    registry, slash, _ = name.partition("/")
    if slash and ("." in registry or ":" in registry or registry == "localhost"):
        raise SandboxError(f"Greenbump pulls only from Docker's default registry. Run: docker pull {name}")
    try:
        client.api.pull(name, auth_config={})
        return client.images.get(name)
    except APIError as error:
        raise SandboxError(
            f"The image {name} could not be pulled. Check its name, or pull it by hand."
        ) from error
