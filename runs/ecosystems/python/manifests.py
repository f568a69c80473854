"""Reads and edits Python projects."""

import posixpath
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runs.ecosystems.python import layout
from runs.ecosystems.python.editing import edit
from runs.ecosystems.python.locks import MANAGERS
from runs.ecosystems.python.projects import Assembly
from runs.ecosystems.python.shelf import Shelf
from runs.ecosystems.values import Project, Reading

__all__ = ["edit", "lock_command", "read"]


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
    """To be run in the project's folder."""
    if not project.lockfiles:
        return None
    if project.manager in MANAGERS.values():
        return f"{project.manager} lock" + (" --update-reuse" if project.manager == "pdm" else "")
    outputs = ", ".join(shlex.quote(posixpath.relpath(file, project.folder)) for file in project.lockfiles)
    compiler = "pip-compile" if project.manager == "pip-tools" else "uv pip compile"
    return f"{compiler}  # with the arguments at the top of {outputs}"
