"""Finds where a project's source uses its packages, without running any of it."""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from runs.ecosystems.installing import Installed
from runs.files import inside, read_text
from runs.impact.javascript.source import JavaScriptSource
from runs.impact.names import Linker, Mention
from runs.impact.python.source import PythonSource
from runs.impact.values import INSTANCE, Use

MAX_SOURCE_BYTES = 2 * 1024 * 1024
FOREIGN = {".git", ".hg", ".tox", ".nox", ".yarn", ".next", "__pycache__", "node_modules", "site-packages"}
NEWLINE = re.compile(r"\r\n?")

Source = PythonSource | JavaScriptSource


def find_uses(
    root: Path, folder: str, ecosystem: str, packages: Sequence[Installed], skip: Sequence[str] = ()
) -> tuple[Use, ...]:
    """Every use of `packages` under `folder`, by file and line. `skip` holds folders of nested projects."""
    language = PythonSource if ecosystem == "python" else JavaScriptSource
    folder = "" if posixpath.normpath(folder) == "." else posixpath.normpath(folder)
    files = sorted(_files(root, folder, {posixpath.normpath(name) for name in skip}, language.suffixes))
    texts = {file: NEWLINE.sub("\n", read_text(root, file)) for file in files}
    names = {module.partition(".")[0] for package in packages for module in package.modules or [package.name]}
    if not any(name in text for text in texts.values() for name in names):
        return ()
    source = (
        PythonSource(files, folder, packages)
        if ecosystem == "python"
        else JavaScriptSource(root, files, folder, packages)
    )
    linker = Linker(source.owners, source.constructor)
    mentions = {file: _read(source, file, text, linker) for file, text in texts.items()}
    uses: list[Use] = []
    for file, found in mentions.items():
        uses += (
            _unread(file, texts[file], packages) if found is None else _link(linker, file, texts[file], found)
        )
    return tuple(sorted(dict.fromkeys(uses), key=lambda use: (use.file, use.line)))


def _files(root: Path, folder: str, skip: set[str], suffixes: tuple[str, ...]) -> Iterator[str]:
    top = os.path.realpath(root)
    for path, folders, names in os.walk(inside(root, folder)):
        prefix = f"{path}/"[len(top) + 1 :]
        if "pyvenv.cfg" in names and prefix.rstrip("/") != folder:
            folders.clear()
            continue
        folders[:] = [name for name in folders if name not in FOREIGN and prefix + name not in skip]
        wanted = (name for name in names if name.endswith(suffixes) and not name.endswith(".min.js"))
        yield from (prefix + name for name in wanted if not Path(path, name).is_symlink())


def _read(source: Source, file: str, text: str, linker: Linker) -> list[Mention] | None:
    try:
        return source.read(file, text, linker.attributes) if len(text) <= MAX_SOURCE_BYTES else None
    except RecursionError:
        return None


def _unread(file: str, text: str, packages: Sequence[Installed]) -> Iterator[Use]:
    for package in packages:
        for module in package.modules or [package.name]:
            if re.search(rf"\b(import|from|require)[ (]+['\"]?{re.escape(module)}\b", text):
                yield Use(package.name, file, 1, module, kind="unread", runs=False, certain=False)


def _link(linker: Linker, file: str, text: str, mentions: list[Mention]) -> Iterator[Use]:
    lines = text.split("\n")
    for mention in mentions:
        for route, ref in linker.targets(mention):
            # Setting an attribute of one's own instance changes nothing in the package.
            own = mention.kind == "assignment" and INSTANCE in route
            for package in linker.owners(route):
                yield Use(
                    package,
                    file,
                    mention.line,
                    _symbol(route),
                    code=lines[mention.line - 1][:400].strip()[:200],
                    kind="override" if own else mention.kind,
                    guarded=mention.probe or linker.guarded(package, route, mention.guards + ref.guards),
                    runs=mention.runs,
                    certain=ref.certain,
                    route=route,
                    positional=mention.positional,
                    keywords=mention.keywords,
                    unpacked=mention.unpacked,
                )


def _symbol(route: tuple[str, ...]) -> str:
    """`acme.Client.fetch` for a class's instance, and `acme.connect().fetch` for a function's result."""
    return re.sub(r"(\.[A-Z]\w*)\(\)", r"\1", ".".join(route).replace(f".{INSTANCE}", INSTANCE))
