"""yarn.lock: Yarn 1's own format, and the YAML of Yarn 2 and later."""

import re
from collections import defaultdict
from typing import Any
from urllib.parse import unquote

from runs.ecosystems.javascript import specs, versions
from runs.ecosystems.javascript.documents import Broken, parse_yaml, string, table
from runs.ecosystems.javascript.locks import npm
from runs.ecosystems.javascript.locks.graph import Entry, Lock

CLASSIC = "classic"
EDGES = ("dependencies", "optionalDependencies")
FIELD = re.compile(r'("[^"]*"|[^\s":]+):?\s+(.+)')


def read(file: str, text: str) -> Lock:
    berry = re.search(r'^"?__metadata"?:', text, re.M)
    rows = parse_yaml(file, text)[-1] if berry else _classic(file, text)
    version = string(rows.pop("__metadata", None), "version") if berry else CLASSIC
    ids: dict[str, str] = {}
    by_key: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for heading in rows:
        for descriptor in descriptors(heading):
            ids[descriptor.partition("::")[0]] = heading
            by_key[specs.split(descriptor)[0]][heading] = None

    def find(folder: str, key: str, value: str) -> str | None:
        if found := ids.get(f"{key}@{value}") or ids.get(f"{key}@npm:{value}"):
            return found
        # A resolution has replaced the range, or the manifest has changed since.
        wanted, others = specs.parse(key, value).range, by_key.get(key, {})
        fitting = (other for other in others if versions.admits(wanted, string(rows[other], "version")))
        return next(fitting, None) or next(iter(others), None)

    entries = {}
    for heading, row in rows.items():
        name, unmanaged = _berry_origin(heading, row) if berry else _classic_origin(heading, row)
        edges = (pair for section in EDGES for pair in table(row, section).items())
        needs = (find("", key, value) for key, value in edges if isinstance(value, str))
        walked = () if unmanaged == "workspace" else tuple(filter(None, needs))  # Its manifest says more.
        entries[heading] = Entry(
            name, string(row, "version"), unmanaged, walked, table(row, "peerDependencies")
        )
    return Lock(version, entries, find)


def descriptors(heading: str) -> list[str]:
    return [part.strip().strip('"') for part in heading.split(",")]


def _berry_origin(heading: str, row: Any) -> tuple[str, str]:
    name, reference = specs.split(string(row, "resolution") or heading)
    if reference.startswith("patch:"):  # A patched release is still that release.
        reference = specs.split(unquote(reference.removeprefix("patch:")))[1]
    return name, "" if reference.startswith("npm:") else specs.source(reference)


def _classic_origin(heading: str, row: Any) -> tuple[str, str]:
    spec = specs.parse(*specs.split(descriptors(heading)[0]))
    return spec.name, spec.unmanaged or npm.source(string(row, "resolved"), string(row, "version"))


def _classic(file: str, text: str) -> dict[str, Any]:
    rows: dict[str, Any] = {}
    stack = [(-1, rows)]
    for number, line in enumerate(text.splitlines(), 1):
        content = line.strip()
        if not content or content.startswith("#"):
            continue
        indent = len(line) - len(line.lstrip())
        while stack[-1][0] >= indent:
            stack.pop()
        if content.endswith(":") and len(stack) < 3:
            stack.append((indent, stack[-1][1].setdefault(content[:-1], {})))
            if not isinstance(stack[-1][1], dict):
                raise Broken(file, number, "This key is given twice. Run yarn install to mend it.")
        elif len(stack) > 1 and (field := FIELD.fullmatch(content)):
            stack[-1][1][field[1].strip('"')] = field[2].strip('"')
        else:
            raise Broken(file, number, "This is not a line of a Yarn lockfile. Run yarn install to mend it.")
    return rows
