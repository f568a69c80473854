"""The versions of Node that a repository asks its developers to use."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from runs import files
from runs.ecosystems.javascript import versions
from runs.ecosystems.javascript.documents import Document, string

VERSION_FILES = {
    ".nvmrc": r"^\s*v?([\w./*-]+)",
    ".node-version": r"^\s*v?([\w./*-]+)",
    ".tool-versions": r"^\s*node(?:js)?\s+v?(\S+)",
    "mise.toml": r"""^\s*node\s*=\s*["']v?([^"']+)""",
}
# The long-term releases are named in the order of the alphabet, from 4 on in steps of two.
LONG_TERM = "argon boron carbon dubnium erbium fermium gallium hydrogen iron jod krypton"


def wanted(root: Path, top: Document) -> Iterator[tuple[str, str]]:
    """Each version, with its source. The nearest folder goes first."""
    if volta := string(top.data, "volta", "node"):
        yield volta, "the volta setting"
    for parent in PurePosixPath(top.file).parents:
        for name, pattern in VERSION_FILES.items():
            text = files.read_text(root, str(parent / name)).lower()
            match = text and re.search(pattern, text, re.M)
            version = match[1].removeprefix("lts/") if match else ""
            if version in (names := LONG_TERM.split()):
                yield str(4 + 2 * names.index(version)), name
            elif version and versions.order(versions.lowest(version) or "")[0] > 0:
                yield version, name
