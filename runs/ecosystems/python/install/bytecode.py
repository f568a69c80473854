"""Runs in the sandbox, on the project's Python: bytecode.py SITE_PACKAGES CACHE PROJECT

Checks cannot write to the environment, so each would compile all that it imports anew. Compiling
everything takes longer than most suites. This compiles what pytest and the project import, without
running any of it, and keeps the results for the repository's next environment.
"""

from __future__ import annotations

import dis
import importlib.util
import itertools
import marshal
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Iterator  # noqa: UP035  # For Python 3.8.

# pytest loads its own plugins by name.
RUNNERS = ["pytest", "pytest.__main__", "_pytest.*"]
IMPORT = re.compile(rb"^[ \t]*(?:from +([\w.]+) +import +\(?\s*([\w, ]*)|import +([\w.]+))", re.MULTILINE)
CHECKED_HASH = (0b11).to_bytes(4, "little")  # Python then ignores the file if its source has changed.
MAX_PROJECT_FILES = 2000


def project_files(folder: str) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        yield from (Path(parent, name) for name in names if name.endswith(".py"))


def project_imports(folder: str) -> Iterator[str]:
    for path in filter(Path.is_file, itertools.islice(project_files(folder), MAX_PROJECT_FILES)):
        for source, names, plain in IMPORT.findall(path.read_bytes()):
            module = (source or plain).decode()
            yield from [module, *(f"{module}.{name}" for name in re.findall(r"\w+", names.decode()))]


def compile_module(path: Path, package: list[str], source: bytes) -> tuple[list[str], bytes]:
    """The modules that it imports at its top level, and its code."""
    code = compile(source, str(path), "exec", dont_inherit=True)
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    imports = []
    for place, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, names = steps[place - 2].argval, steps[place - 1].argval
            base = package[: len(package) - level + 1] if level else []
            module = ".".join([*base, *filter(None, [step.argval])])
            imports += [module, *(f"{module}.{name}" for name in names or () if name != "*")]
    return imports, marshal.dumps(code)


def store(path: Path, package: list[str], cache: Path) -> list[str]:
    source = path.read_bytes()
    digest = importlib.util.source_hash(source)
    entry = cache / (importlib.util.source_hash(os.fsencode(path)) + digest).hex()
    try:
        imports, code = marshal.loads(entry.read_bytes())
    except (OSError, EOFError, ValueError):
        imports, code = compile_module(path, package, source)
        draft = cache / os.urandom(8).hex()  # Other installs read this folder at the same time.
        draft.write_bytes(marshal.dumps((imports, code)))
        draft.replace(entry)
    target = Path(importlib.util.cache_from_source(str(path)))
    target.parent.mkdir(exist_ok=True)
    target.write_bytes(importlib.util.MAGIC_NUMBER + CHECKED_HASH + digest + code)
    return list(imports)


def main(site: Path, cache: Path, project: str) -> None:
    cache.mkdir(parents=True, exist_ok=True)
    installed = {path.stem for path in site.iterdir()}
    waiting, seen = [*RUNNERS, *project_imports(project)], set()
    while waiting:
        module = waiting.pop()
        parts = module.split(".")
        if module in seen or parts[0] not in installed:
            continue
        seen.add(module)
        waiting.append(".".join(parts[:-1]))
        stem = site.joinpath(*parts)
        if parts[-1] == "*":
            waiting += [module[:-1] + path.stem for path in stem.parent.glob("[a-z]*.py")]
        for path, package in ((stem / "__init__.py", parts), (stem.with_suffix(".py"), parts[:-1])):
            try:
                waiting += store(path, package, cache)
                break
            except (OSError, SyntaxError, ValueError):
                continue


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
