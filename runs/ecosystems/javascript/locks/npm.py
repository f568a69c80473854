"""package-lock.json and npm-shrinkwrap.json, formats 1 to 3."""

import re
from typing import Any

from runs.ecosystems.javascript import specs
from runs.ecosystems.javascript.documents import MAX_DEPTH, TOO_DEEP, Broken, parse_json, string, table
from runs.ecosystems.javascript.locks.graph import Entry, Lock

EDGES = ("peerDependencies", "dependencies", "optionalDependencies")


def read(file: str, text: str) -> Lock:
    data = parse_json(file, text)
    rows = table(data, "packages") or _flattened(file, data)
    if any(path.count("/") > 2 * MAX_DEPTH for path in rows):
        raise Broken(file, 1, TOO_DEEP)

    def find(folder: str, key: str, value: str = "") -> str | None:
        """Looks upward through node_modules folders, as Node does."""
        while folder not in ("", "."):
            if (path := f"{folder}/node_modules/{key}") in rows:
                return path
            folder = folder.rpartition("/")[0]
        return path if (path := f"node_modules/{key}") in rows else None

    entries = {}
    for path, row in rows.items():
        if "node_modules/" in path and isinstance(row, dict):
            home = string(row, "resolved") if row.get("link") else path
            ranges = {key: spec for section in EDGES for key, spec in table(rows.get(home), section).items()}
            entries[path] = Entry(
                string(row, "name") or path.rpartition("node_modules/")[2],
                string(row, "version"),
                "path" if row.get("link") else source(string(row, "resolved"), string(row, "version")),
                tuple(found for key in ranges if (found := find(home, key))),
                table(row, "peerDependencies"),
                ranges,
            )
    return Lock(str(data.get("lockfileVersion", 1)), entries, find)


def source(resolved: str, version: str) -> str:
    """A registry's address ends in the version, or holds it as a folder."""
    found = specs.source(resolved) if ":" in resolved else ""
    in_registry = found == "url" and (
        "/-/" in resolved or re.search(rf"[/-]{re.escape(version)}(/|\.tgz)", resolved)
    )
    return "" if in_registry else found


def _flattened(file: str, data: dict[str, Any]) -> dict[str, Any]:
    """Format 1 nests its entries. This lays them out by path, as later formats do."""
    rows = {}
    stack = [("", data, 0)]
    while stack:
        folder, parent, depth = stack.pop()
        if depth > MAX_DEPTH // 2:
            raise Broken(file, 1, TOO_DEEP)
        for key, row in table(parent, "dependencies").items():
            spec = specs.parse(key, string(row, "version"))
            rows[f"{folder}node_modules/{key}"] = {
                "name": spec.name,
                "version": spec.range,
                "resolved": spec.range if spec.unmanaged else string(row, "resolved"),
                "dependencies": table(row, "requires"),
            }
            stack.append((f"{folder}node_modules/{key}/", row, depth + 1))
    return rows
