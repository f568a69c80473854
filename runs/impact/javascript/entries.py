"""Finds the files that an import of a JavaScript package leads to."""

import json
import posixpath
from typing import Any

from runs.impact.contents import Contents

CODE = ("", ".js", ".cjs", ".mjs", ".json", ".node", ".ts", ".tsx", ".jsx")
TYPES = (".d.ts", ".d.cts", ".d.mts")


def manifest(contents: Contents, folder: str = "") -> dict[str, Any]:
    try:
        data = json.loads(contents.text(posixpath.join(folder, "package.json")))
    except (ValueError, RecursionError):
        return {}
    return data if isinstance(data, dict) else {}


def entries(contents: Contents, subpath: str) -> list[str]:
    """The code and declarations behind `package/subpath`, under every condition."""
    exports = manifest(contents).get("exports")
    if exports is not None:
        targets = _exported(exports, f"./{subpath}" if subpath else ".")
    else:
        fields = manifest(contents, subpath)
        targets = [
            posixpath.join(subpath, each) for key in ("main", "module") for each in _leaves(fields.get(key))
        ]
        targets += [] if "main" in fields else [subpath or "index"]
    if exports is None or (targets and not subpath):
        fields = manifest(contents, subpath)
        targets += [
            posixpath.join(subpath, each) for each in _leaves(fields.get("types") or fields.get("typings"))
        ]
    found = (locate(contents, target, typed) for target in targets for typed in (False, True))
    return list(dict.fromkeys(filter(None, found)))


def is_import_only(contents: Contents, files: list[str]) -> bool:
    modules = manifest(contents).get("type") == "module"
    code = [file for file in files if not file.endswith(TYPES)]
    nested = any(manifest(contents, posixpath.dirname(file)).get("type") == "commonjs" for file in code)
    return (
        bool(code)
        and not nested
        and all(file.endswith((".mjs", ".js") if modules else ".mjs") for file in code)
    )


def locate(contents: Contents, path: str, typed: bool) -> str | None:
    path = posixpath.normpath(path)
    stems = [path, posixpath.normpath(f"{path}/index")]
    if typed:
        stems.insert(
            0, posixpath.splitext(path)[0] if path.endswith((".js", ".cjs", ".mjs", ".ts")) else path
        )
    names = (stem + suffix for stem in stems for suffix in (TYPES if typed else CODE))
    return next((name for name in names if contents.exists(name)), None)


def _exported(exports: Any, key: str) -> list[str]:
    if not (isinstance(exports, dict) and any(name.startswith(".") for name in exports)):
        exports = {".": exports}
    if key in exports:
        return _leaves(exports[key])
    targets = []
    for pattern, value in exports.items():
        head, star, tail = (f"{pattern}*" if pattern.endswith("/") else pattern).partition("*")
        if star and key.startswith(head) and key.endswith(tail):
            middle = key[len(head) : len(key) - len(tail)]
            targets += [
                each.replace("*", middle) if "*" in each else each + middle for each in _leaves(value)
            ]
    return targets


def _leaves(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [
            leaf for each in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(each)
        ]
    return [value] if isinstance(value, str) else []
