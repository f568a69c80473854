"""A work tree whose git directory lies outside it."""

import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from runs import files
from runs.forges.git import git, names
from runs.forges.mirror import Mirror

# Files come out byte for byte as they are stored, whatever .gitattributes asks for.
RAW = "* -text -filter -ident -working-tree-encoding\n"


@dataclass(frozen=True)
class Checkout:
    mirror: Mirror
    commit: str
    tree: Path
    history: Path

    @classmethod
    def make(cls, mirror: Mirror, commit: str, folder: Path, submodules: Mapping[str, str]) -> "Checkout":
        checkout = cls(mirror, commit, folder / "tree", folder / "history")
        checkout._fill()
        for number, (path, linked) in enumerate(submodules.items()):
            cls(mirror, linked, files.inside(checkout.tree, path), folder / f"submodule-{number}")._fill()
        return checkout

    def modified(self) -> list[str]:
        """Tracked files that differ from the commit, deleted ones too."""
        return names(self._git("ls-files", "-z", "--modified"))

    def added(self) -> list[str]:
        return names(self._git("ls-files", "-z", "--others", "--exclude-standard"))

    def contents(self, paths: Collection[str]) -> dict[str, bytes | None]:
        present = {path for path in paths if files.inside(self.tree, path).exists()}
        return {path: files.read_bytes(self.tree, path) if path in present else None for path in paths}

    def _fill(self) -> None:
        self.tree.mkdir(parents=True, exist_ok=True)
        for name in ("objects", "refs", "info"):
            (self.history / name).mkdir(parents=True)
        (self.history / "HEAD").write_text(f"{self.commit}\n")
        (self.history / "info/attributes").write_text(RAW)
        tags = git(self.mirror.path, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (self.history / "packed-refs").write_bytes(tags)
        if (self.mirror.path / "shallow").exists():
            shutil.copy(self.mirror.path / "shallow", self.history)
        self._git("read-tree", "--reset", "-u", self.commit)

    def _git(self, *args: str) -> bytes:
        places = {"GIT_DIR": self.history, "GIT_WORK_TREE": self.tree}
        places["GIT_OBJECT_DIRECTORY"] = self.mirror.path / "objects"
        return git(self.tree, *args, env={name: str(path) for name, path in places.items()})
