"""Lists the packages in node_modules, following no link."""

import os
import posixpath
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from runs import files
from runs.ecosystems.installing import Installed
from runs.ecosystems.javascript import documents, index, layout
from runs.ecosystems.javascript.documents import Broken, string, table
from runs.ecosystems.values import Project
from runs.workspace import TREE

STORES = (".pnpm", ".store")  # Where pnpm, and Yarn when it links like pnpm, keep the real folders.


def packages(tree: Path, project: Project) -> tuple[Installed, ...]:
    """The copies that the project's own code gets come first."""
    owners = dict.fromkeys(layout.folder_of(file) for file in project.manifests)
    queue = deque(layout.within(owner, "node_modules") for owner in owners)
    names: defaultdict[str, dict[str, None]] = defaultdict(dict)
    real = set()
    while queue:
        modules = queue.popleft()
        for key, path, target in _entries(tree, modules):
            names[target][key] = None
            if path == target:
                real.add(path)
                queue.append(f"{path}/node_modules")
        for slot in (slot for store in STORES for slot in _folders(tree, f"{modules}/{store}")):
            queue.append(f"{slot}/node_modules")
            real.add(f"{slot}/package")
    found = (_read(tree, path, tuple(keys)) for path, keys in names.items() if path in real)
    return tuple(filter(None, found))


def _listing(tree: Path, folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError, files.UnsafeFile):
        if (path := files.inside(tree, folder)) == tree.resolve() / folder:
            return sorted(os.scandir(path), key=lambda entry: entry.name)
    return []


def _folders(tree: Path, folder: str) -> list[str]:
    return [
        f"{folder}/{entry.name}" for entry in _listing(tree, folder) if entry.is_dir(follow_symlinks=False)
    ]


def _entries(tree: Path, modules: str, scope: str = "") -> Iterator[tuple[str, str, str]]:
    """Each name that can be imported from here, its path, and the path that it leads to."""
    folder = posixpath.join(modules, scope).rstrip("/")
    for entry in _listing(tree, folder):
        key, path = posixpath.join(scope, entry.name), f"{folder}/{entry.name}"
        if entry.name.startswith("@") and not scope:
            yield from _entries(tree, modules, entry.name)
        elif entry.is_symlink():
            yield key, path, layout.within(folder, str(Path(entry).readlink()))
        elif not entry.name.startswith("."):
            yield key, path, path


def _read(tree: Path, path: str, modules: tuple[str, ...]) -> Installed | None:
    try:
        manifest = documents.parse_json(path, files.read_text(tree, f"{path}/package.json"))
    except Broken:
        return None
    name = string(manifest, "name") or modules[0]
    return Installed(
        name,
        string(manifest, "version").lstrip("=v"),
        tree / path,
        f"{TREE}/{path}",
        modules,
        programs=(name.rpartition("/")[2],) if string(manifest, "bin") else tuple(table(manifest, "bin")),
        requires=tuple(index.requirements(manifest)),
        license=index.license_of(manifest),
        runtime=string(manifest, "engines", "node"),
        install_script=index.has_install_script(manifest) or os.path.lexists(tree / path / "binding.gyp"),
    )
