"""Finds the host's interpreters, and keeps those that really run in a sandbox."""

import hashlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sandbox.values import Command, Language, Limits, Mount, Runtime, SandboxError

if TYPE_CHECKING:
    from sandbox.backend import Backend

PROGRAMS = {"python": ("python3.[0-9]", "python3.[0-9][0-9]"), "node": ("node",)}
# Where version managers keep their installations: a variable that moves the place, its default, and the rest.
MANAGERS = {
    "python": (
        ("PYENV_ROOT", "~/.pyenv", "versions/*"),
        ("UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python", "cpython-*"),
        ("ASDF_DATA_DIR", "~/.asdf", "installs/python/*"),
        ("MISE_DATA_DIR", "~/.local/share/mise", "installs/python/*"),
    ),
    "node": (
        ("NVM_DIR", "~/.nvm", "versions/node/*"),
        ("FNM_DIR", "~/.local/share/fnm", "node-versions/*/installation"),
        ("VOLTA_HOME", "~/.volta", "tools/image/node/*"),
        ("ASDF_DATA_DIR", "~/.asdf", "installs/nodejs/*"),
        ("MISE_DATA_DIR", "~/.local/share/mise", "installs/node/*"),
    ),
}
LANDMARKS = {"python": "lib/python3*/os.py", "node": "include/node/node.h"}
SETTINGS_FILES = ("etc/npmrc", "pip.conf", ".condarc")  # These may hold a registry's password.
ASK_VERSION = {
    "python": "-I -S -c 'import _ssl, sys, zlib; print(sys.version.split()[0])'",
    "node": "--version",
}
# Prints "version path" for the given programs and for those on the sandbox's own PATH.
PROBE = """
ask() {{ version=$("$1" {question} 2>/dev/null) && echo "${{version#v}} $1"; }}
for program; do ask "$program" & done
IFS=:
for folder in $PATH; do
    [ -L "$folder" ] || for program in {patterns}; do [ -x "$program" ] && ask "$program" & done
done
wait
"""


def downloads_folder(home: Path) -> Path:
    return home / "runtimes"


def working(backend: "Backend", language: Language, image: str | None) -> list[Runtime]:
    """One sandbox tries all candidates. Its answer is kept until a candidate or the system changes."""
    found = list(_on_host(backend.home, language))
    candidates = {runtime.executable: runtime for runtime in map(backend.adopt, found) if runtime}
    stamps = [(runtime.executable, Path(runtime.executable).stat().st_mtime) for runtime in found]
    key = hashlib.sha256(repr((backend.system_id(image), stamps, list(candidates))).encode()).hexdigest()
    record = downloads_folder(backend.home) / f"{backend.name}-{language}-{key[:16]}.json"
    if not record.exists():
        versions = _probe(backend, language, image, candidates)
        record.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=record.parent, delete=False) as draft:
            json.dump(versions, draft)
        Path(draft.name).replace(record)
    offered = [
        replace(candidates.get(executable, Runtime(language, "", executable)), version=version)
        for executable, version in json.loads(record.read_text()).items()
    ]
    if image:  # Whoever names an image means its interpreters.
        offered = [runtime for runtime in offered if not runtime.mounts] or offered
    # Of two with one version, the system's own comes first: it needs no mount.
    return sorted(
        offered, key=lambda r: ([-int(n) for n in r.version.split(".")], len(r.mounts), r.executable)
    )


def _probe(
    backend: "Backend", language: Language, image: str | None, candidates: dict[str, Runtime]
) -> dict[str, str]:
    patterns = " ".join(f'"$folder"/{pattern}' for pattern in PROGRAMS[language])
    script = PROBE.format(question=ASK_VERSION[language], patterns=patterns)
    mounts = tuple(mount for runtime in candidates.values() for mount in runtime.mounts)
    argv = ("sh", "-c", script, "sh", *candidates)
    result = backend.run(Command(argv, mounts=mounts, image=image, limits=Limits(seconds=120)))
    if not result.ok:
        raise SandboxError(f"The sandbox could not list its {language} versions: {result.output.strip()}")
    return {path: version for version, path in re.findall(r"^(\d+\.\d+\.\d+)\+? (/.+)$", result.output, re.M)}


def _on_host(home: Path, language: Language) -> Iterator[Runtime]:
    prefixes = [Path(sys.base_prefix), *sorted(downloads_folder(home).glob(f"{language}/[a-z]*"))]
    for variable, default, pattern in MANAGERS[language]:
        prefixes += sorted(Path(os.environ.get(variable) or default).expanduser().glob(pattern))
    folders = [prefix / "bin" for prefix in prefixes]
    folders += [Path(folder) for folder in os.get_exec_path() if folder.startswith("/")]
    programs = (
        program.resolve()
        for folder in dict.fromkeys(map(os.path.realpath, folders))
        if os.access(folder, os.R_OK)
        for pattern in PROGRAMS[language]
        for program in sorted(Path(folder).glob(pattern))
    )
    for program in dict.fromkeys(programs):
        prefix = program.parent.parent
        if not os.access(program, os.X_OK):
            continue
        if prefix in (Path("/usr"), Path("/usr/local")):
            yield Runtime(language, "", str(program))
        elif any(prefix.glob(LANDMARKS[language])) and _stands_alone(prefix, home):
            yield Runtime(language, "", str(program), prefix_mounts(prefix, home))


def _stands_alone(prefix: Path, home: Path) -> bool:
    """A prefix such as ~/.local holds far more than an interpreter."""
    return not any(private.is_relative_to(prefix) for private in (home, Path.home().resolve() / ".local"))


def prefix_mounts(prefix: Path, home: Path) -> tuple[Mount, ...]:
    """A prefix keeps its path, because interpreters find their libraries by it."""
    blank = downloads_folder(home) / "blank"
    hidden = [prefix / name for name in SETTINGS_FILES if (prefix / name).is_file()]
    hidden = [path for path in hidden if path.resolve() == path]
    if hidden and not blank.exists():
        blank.parent.mkdir(parents=True, exist_ok=True)
        blank.touch()
    return (Mount(prefix, str(prefix)), *(Mount(blank, str(path)) for path in hidden))


def node_apart_from_system(node: Runtime, home: Path) -> Runtime:
    """A Node that is installed in /usr, as a prefix of its own for a sandbox that has another /usr."""
    prefix = Path(node.executable).parent.parent
    target = f"/greenbump/node{str(prefix).replace('/', '-')}"
    parts = [
        part for part in ("bin/node", "lib/node_modules/npm", "include/node") if (prefix / part).exists()
    ]
    frame = downloads_folder(home) / f"node-frame-{hashlib.sha256(repr(parts).encode()).hexdigest()[:8]}"
    for part in parts:
        (frame / part).parent.mkdir(parents=True, exist_ok=True)
        (frame / part).touch() if part == "bin/node" else (frame / part).mkdir(exist_ok=True)
    for program in ("npm", "npx") if "lib/node_modules/npm" in parts else ():
        with suppress(FileExistsError):
            (frame / "bin" / program).symlink_to(f"../lib/node_modules/npm/bin/{program}-cli.js")
    mounts = (Mount(frame, target), *(Mount(prefix / part, f"{target}/{part}") for part in parts))
    return replace(node, executable=f"{target}/bin/node", mounts=mounts)
