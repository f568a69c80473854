"""A repository at its base commit, and throwaway checkouts of that and later commits."""

import stat
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from runs import files
from runs.checks.infer import infer
from runs.checks.values import Plan
from runs.ecosystems.reading import read_repository
from runs.ecosystems.values import Project, Reading
from runs.errors import UserError
from runs.forges.checkout import Checkout
from runs.forges.mirror import Mirror
from runs.triage import policy
from runs.triage.values import Update
from sandbox.folders import remove_folder


@dataclass(frozen=True)
class Source:
    mirror: Mirror
    base: str
    scratch: Path  # Whoever made this folder removes it, and with it every checkout.
    submodules: Mapping[str, str]
    fleet_policy: str = ""
    own_policy: str = ""
    _plans: dict[tuple[str, str], Plan] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def root(self) -> Path:
        """The base commit's files. No sandbox ever sees this copy."""
        return self.keep(self.base).tree

    @cached_property
    def policy_file(self) -> str:
        """From the base alone, so that no branch can set the rules that it is judged by."""
        return files.read_text(self.root, policy.FILE)

    @cached_property
    def policy(self) -> policy.Policy:
        return policy.load_policy(self.fleet_policy, self.policy_file, self.own_policy)

    @cached_property
    def reading(self) -> Reading:
        return self.read(self.root)

    def read(self, root: Path) -> Reading:
        return read_repository(root, (*self.policy.exclude, *self.submodules))

    def plan(self, project: Project) -> Plan:
        if (place := (project.ecosystem, project.folder)) not in self._plans:
            self._plans[place] = infer(self.root, project, self.policy.overrides(project.folder))
        return self._plans[place]

    def affected(self, updates: tuple[Update, ...]) -> list[Project]:
        """The projects that have these updates, and those that depend on one of them by path."""
        ecosystems = {update.ecosystem for update in updates}
        projects = [project for project in self.reading.projects if project.ecosystem in ecosystems]
        folders = {folder for update in updates for folder in update.projects}
        while more := {project.folder for project in projects if folders & set(project.uses)} - folders:
            folders |= more
        if not (found := [project for project in projects if project.folder in folders]):
            raise UserError("The project that had this dependency is gone. Scan the repository again.")
        return found

    def nested(self, project: Project) -> list[str]:
        """The folders inside this project that are projects of their own."""
        prefix = "" if project.folder == "." else f"{project.folder}/"
        others = (one.folder for one in self.reading.projects if one.ecosystem == project.ecosystem)
        return [folder for folder in others if folder != project.folder and folder.startswith(prefix)]

    def keep(self, commit: str) -> Checkout:
        """A checkout that lasts as long as the scratch folder."""
        return Checkout.make(self.mirror, commit, Path(tempfile.mkdtemp(dir=self.scratch)), self.submodules)

    @contextmanager
    def checkout(self, commit: str) -> Iterator[Checkout]:
        checkout = self.keep(commit)
        try:
            yield checkout
        finally:  # An environment has thousands of files, and nothing need wait for them to go.
            threading.Thread(target=remove_folder, args=(checkout.tree.parent,)).start()


@contextmanager
def scratch_folder(parent: Path, prefix: str = "") -> Iterator[Path]:
    """Removed even where a check has taken away its own permissions."""
    parent.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    try:
        yield folder
    finally:
        remove_folder(folder)
