"""What is installed in a virtual environment, read from its files."""

import csv
import re
from collections.abc import Iterator
from email.message import Message
from email.parser import HeaderParser
from pathlib import Path

from packaging.utils import canonicalize_name

from runs import files
from runs.ecosystems.installing import Installed
from runs.workspace import ENV
from sandbox.values import Runtime

MODULE = re.compile(r"((?:\w+/)*\w+)(?:\.pyw?|(?:\.[\w-]+)?\.so)")
PROGRAM = re.compile(r"(?:\.\./)+bin/([^/]+)")


def site_packages(runtime: Runtime) -> str:
    return f"venv/lib/python{'.'.join(runtime.version.split('.')[:2])}/site-packages"


def read(env: Path, runtime: Runtime) -> tuple[Installed, ...]:
    location = site_packages(runtime)
    site = files.inside(env, location)
    found = (_describe(site, info, f"{ENV}/{location}") for info in _records(site))
    return tuple(package for package in found if package.name)


def from_registries(env: Path, runtime: Runtime) -> set[str]:
    """The installed names, less those that came from a path, a URL or git."""
    site = files.inside(env, site_packages(runtime))
    plain = (info for info in _records(site) if not files.read_text(site, f"{info}/direct_url.json"))
    return {canonicalize_name(info.partition("-")[0]) for info in plain}


def _records(site: Path) -> Iterator[str]:
    return (path.name for path in sorted(site.glob("*.dist-info")))


def _describe(site: Path, info: str, location: str) -> Installed:
    headers = files.read_text(site, f"{info}/METADATA").replace("\r\n", "\n").partition("\n\n")[0]
    metadata = HeaderParser().parsestr(headers)
    record = (line[:4096] for line in files.read_text(site, f"{info}/RECORD").splitlines())
    paths = [row[0] for line in record for row in csv.reader([line]) if row]
    needs = (re.match(r"[\w.-]*", str(line)) for line in metadata.get_all("Requires-Dist", []))
    return Installed(
        name=canonicalize_name(str(metadata.get("Name", ""))),
        version=str(metadata.get("Version", "")),
        root=site,
        location=location,
        modules=_modules(paths),
        programs=tuple(match[1] for match in map(PROGRAM.fullmatch, paths) if match),
        requires=tuple(dict.fromkeys(canonicalize_name(match[0]) for match in needs if match)),
        license=_license(metadata),
        runtime=str(metadata.get("Requires-Python", "")),
    )


def _modules(paths: list[str]) -> tuple[str, ...]:
    """Under a namespace, which others share, the importing name is the first real package: google.auth."""
    stems = {match[1] for match in map(MODULE.fullmatch, paths) if match}
    modules = set()
    for parts in (stem.split("/") for stem in stems):
        depths = (n for n in range(1, len(parts)) if "/".join([*parts[:n], "__init__"]) in stems)
        modules.add(".".join(parts[: next(depths, len(parts))]))
    return tuple(sorted(module for module in modules if not module.startswith("__editable__")))


def _license(metadata: Message) -> str:
    if expression := metadata.get("License-Expression"):
        return str(expression)
    text = str(metadata.get("License", "")).strip()
    if text and text != "UNKNOWN" and "\n" not in text:  # Some put the whole licence here.
        return text
    classifiers = map(str, metadata.get_all("Classifier", []))
    return " OR ".join(line.rpartition(" :: ")[2] for line in classifiers if line.startswith("License ::"))
