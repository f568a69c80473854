"""Finds every project in a folder."""

import os
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from runs import files
from runs.ecosystems import catalog
from runs.ecosystems.values import Problem, Reading
from runs.errors import UserError

INSTALLED = {"node_modules", "bower_components", "site-packages", "__pypackages__", "__pycache__"}
BUILT = {"build", "dist", "out", "target"}  # Skipped only where .gitignore names them.
# Folders of samples and of other people's code. "!examples" in `exclude` brings one back.
SAMPLES = {"fixtures", "__fixtures__", "testdata", "examples", "vendor", "_vendor", "third_party"}
SIGNS = {
    "python": re.compile(r"(?i)(\.txt|\.in|\.pip|pyproject\.toml|setup\.py|setup\.cfg|pipfile)$"),
    "javascript": re.compile(r"package\.json$"),
}


def read_repository(root: Path, exclude: Sequence[str] = ()) -> Reading:
    """`exclude` adds to the globs in greenbump.toml. They work like the lines of a .gitignore."""
    if not root.is_dir():
        raise UserError(f"{root} is not a folder. Give the path of a project.")
    configured, problems = _configured(root)
    names = sorted(_walk(root, _excluder([*configured, *exclude])))
    present = [ecosystem for ecosystem, sign in SIGNS.items() if any(map(sign.search, names))]
    readings = [catalog.manifests(ecosystem).read(root, names) for ecosystem in present]
    return Reading(
        tuple(project for reading in readings for project in reading.projects),
        (*problems, *(problem for reading in readings for problem in reading.problems)),
    )


def _configured(root: Path) -> tuple[list[str], list[Problem]]:
    try:
        globs = tomllib.loads(files.read_text(root, "greenbump.toml", 1024 * 1024)).get("exclude", [])
    except (ValueError, RecursionError) as error:
        line = int(found[1]) if (found := re.search(r"at line (\d+)", str(error))) else 0
        return [], [Problem("greenbump.toml", line, "This is not valid TOML. Correct it.")]
    if isinstance(globs, list) and all(isinstance(glob, str) for glob in globs):
        return globs, []
    return [], [Problem("greenbump.toml", 0, 'exclude is not a list of globs. Write exclude = ["demo/"].')]


def _excluder(globs: list[str]) -> Callable[[str], bool | None]:
    """True for a path that is excluded, False for one that is brought back, and None for the rest."""
    if not globs:
        return lambda path: None
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(re.sub(r"^(!?)\./", r"\1/", glob) for glob in globs)
    except ValueError as error:
        raise UserError(f"A glob in exclude is wrong: {error}. Write it as in a .gitignore.") from None
    return lambda path: spec.check_file(path).include


def _walk(root: Path, excluded: Callable[[str], bool | None]) -> Iterator[str]:
    submodules = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", files.read_text(root, ".gitmodules"))
    ignored = {line.strip().strip("*/") for line in files.read_text(root, ".gitignore").splitlines()}
    skipped = INSTALLED | SAMPLES | (BUILT & ignored)
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            entries = [entry for entry in os.scandir(root / folder) if entry.name.isprintable()]
        except OSError:
            continue
        if folder and any(entry.name in ("pyvenv.cfg", "conda-meta") for entry in entries):
            continue
        for entry in entries:
            path = folder + entry.name
            if not entry.is_dir(follow_symlinks=False):
                if not excluded(path):
                    yield path
            elif path not in submodules:
                verdict = excluded(f"{path}/")
                if verdict is False or not (verdict or entry.name in skipped or _hidden(entry.name)):
                    folders.append(f"{path}/")


def _hidden(name: str) -> bool:
    dotted = name.startswith(".") and name not in (".github", ".ci")
    return dotted or name.endswith((".egg-info", ".dist-info"))
