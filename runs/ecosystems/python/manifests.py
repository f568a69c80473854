"""Reads and edits Python projects."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runs.ecosystems.python import layout
from runs.ecosystems.python.editing import edit
from runs.ecosystems.python.projects import Assembly
from runs.ecosystems.python.shelf import Shelf
from runs.ecosystems.values import Project, Reading

__all__ = ["edit", "lock_command", "read"]

LOCK_COMMANDS = {
    "uv": "uv lock --upgrade",
    "poetry": "poetry update --lock",
    "pdm": "pdm lock",
    "pipenv": "pipenv lock",
}


def read(root: Path, files: Sequence[str]) -> Reading:
    shelf = Shelf(root)
    projects = [Assembly(shelf, found).project() for found in layout.find(shelf, files)]
    # A path may lead to a workspace member, which belongs to the project at the workspace's top.
    owners = {layout.join(file, ".."): one.folder for one in projects for file in one.manifests}
    owners |= {one.folder: one.folder for one in projects}
    linked = (
        replace(one, uses=tuple(sorted({owners[path] for path in one.uses if path in owners} - {one.folder})))
        for one in projects
    )
    return Reading(tuple(linked), tuple(dict.fromkeys(shelf.problems)))


def lock_command(project: Project) -> str | None:
    """Brings the lockfile up to the targets, also where a range admitted them and so did not change."""
    if not project.lockfiles:
        return None
    outputs = ", ".join(posixpath.relpath(file, project.folder) for file in project.lockfiles)
    compiler = "pip-compile" if project.manager == "pip-tools" else "uv pip compile"
    return LOCK_COMMANDS.get(project.manager, f"{compiler}, as written at the top of {outputs}")
