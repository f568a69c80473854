"""pnpm-lock.yaml, formats 5 to 9."""

import re
from typing import Any

from runs.ecosystems.javascript import specs
from runs.ecosystems.javascript.documents import parse_yaml, string, table
from runs.ecosystems.javascript.locks.graph import Entry, Lock

EDGES = ("dependencies", "optionalDependencies")
# An id is name/1.0.0_peers in format 5 and name@1.0.0(peers) later. Old ones begin with / or a host.
ID = re.compile(rf"(?:[^/@]*/)??({specs.NAME.pattern})[@/](\d+\.\d+\.\d+[^_(/]*)(?:[_(].*)?", re.A)


def read(file: str, text: str) -> Lock:
    data = parse_yaml(file, text)[-1]  # A document before the last locks pnpm itself.
    packages = table(data, "packages")
    rows = table(data, "snapshots") or packages
    importers = table(data, "importers") or {".": data}

    def identify(key: str, reference: Any) -> str | None:
        version = reference if isinstance(reference, str) else string(reference, "version")
        spellings = (f"{key}@{version}", f"/{key}@{version}", f"/{key}/{version}", version)
        return next((spelling for spelling in spellings if spelling in rows), None)

    def find(folder: str, key: str, value: str) -> str | None:
        sections = (table(importers, folder, section) for section in (*EDGES, "devDependencies"))
        return next((identify(key, section[key]) for section in sections if key in section), None)

    entries = {}
    for path, row in rows.items():
        facts = table(packages, path) or table(packages, path.partition("(")[0])
        needs = (identify(*pair) for section in EDGES for pair in table(row, section).items())
        match = ID.fullmatch(path)
        entries[path] = Entry(
            string(facts, "name") or (match[1] if match else specs.split(path)[0]),
            string(facts, "version") or (match[2] if match else ""),
            "" if match else _source(table(facts, "resolution"), path),
            tuple(filter(None, needs)),
            table(facts, "peerDependencies"),
        )
    return Lock(string(data, "lockfileVersion"), entries, find)


def _source(resolution: dict[str, Any], path: str) -> str:
    if "commit" in resolution:
        return "git"
    return "path" if "file:" in path else "url"
