"""Finds the commits that moved a dependency and changed code with it. It runs nothing of the repository's."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from runs.ecosystems.lookup import Lookup
from runs.ecosystems.reading import read_repository
from runs.ecosystems.values import Dependency
from runs.evaluation.moves import added_tools, moves
from runs.evaluation.values import Case
from runs.forges.git import git, names, text
from runs.forges.mirror import Mirror
from runs.trial.source import scratch_folder
from runs.verify.patterns import patterns

MOST_COMMITS = 5000
# Past these a commit is more than an upgrade, and its tests ask for more than a repair.
MOST_UPDATES, MOST_CODE_FILES = 10, 60
DEPENDENCY_FILES = """
    pyproject.toml setup.py setup.cfg pipfile pipfile.lock uv.lock poetry.lock pdm.lock *require*.txt
    *constraint*.txt **/*require*/**/*.txt *.in *.pip package.json package-lock.json npm-shrinkwrap.json
    yarn.lock pnpm-lock.yaml pnpm-workspace.yaml greenbump.toml"""
CODE = {
    "python": (".py",),
    "javascript": (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".vue"),
}


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    subject: str
    paths: tuple[str, ...]


@dataclass(frozen=True)
class History:
    mirror: Mirror
    scratch: Path
    lookup: Lookup
    folder: str = "."  # Only the projects in and under it count.

    def cases(self, head: str) -> Iterator[Case]:
        """Newest first. A merge stands for its branch where no single commit of that made the upgrade."""
        trunk = set(text(git(self.mirror.path, "rev-list", "--first-parent", head)).split())
        commits = {commit.id: commit for commit in self._log(head, MOST_COMMITS)}
        seen = set()
        for commit in commits.values():
            if (len(commit.parents) == 1 or commit.id in trunk) and (case := self._case(commit)):
                case = self._narrowest(case, commit, commits)
                if case.updates not in seen:
                    seen.add(case.updates)
                    yield case

    def case_at(self, commit: str) -> Case | None:
        return self._case(next(self._log(commit, 1)))

    def _narrowest(self, case: Case, commit: Commit, commits: dict[str, Commit]) -> Case:
        branch = git(self.mirror.path, "rev-list", "--no-merges", *commit.parents[1:], f"^{case.parent}")
        inner = (self._case(commits[one]) for one in text(branch).split() if one in commits)
        return next((one for one in inner if one and one.updates == case.updates), case)

    def _log(self, head: str, most: int) -> Iterator[Commit]:
        options = ("-z", "--name-only", "--no-renames", "--diff-merges=first-parent", f"--max-count={most}")
        # No path is empty, so two NULs in a row can only be the start of a commit.
        output = git(self.mirror.path, "log", *options, "--format=%x00%H %P|%s", head)
        for record in islice(os.fsdecode(b"\0" + output).split("\0\0"), 1, None):
            header, *paths = record.split("\0")
            ids, _, subject = header.partition("|")
            commit, *parents = ids.split()
            readable = os.fsencode(subject).decode(errors="replace")
            yield Commit(commit, tuple(parents), readable, tuple(path.lstrip("\n") for path in paths))

    def _case(self, commit: Commit) -> Case | None:
        code = [path for path in commit.paths if not _declares(path)]
        sizes = {name: sum(path.endswith(endings) for path in code) for name, endings in CODE.items()}
        ecosystems = [name for name, size in sizes.items() if 0 < size <= MOST_CODE_FILES]
        if not commit.parents or not ecosystems or len(code) == len(commit.paths):
            return None
        sides = [self._dependencies(one) for one in (commit.parents[0], commit.id)]
        for ecosystem in ecosystems:
            old, new = ([one for one in side if one.ecosystem == ecosystem] for side in sides)
            updates = moves(old, new, self.lookup, self.mirror.committed_at(commit.id))
            if 0 < len(updates) <= MOST_UPDATES:
                return Case(commit.id, commit.parents[0], commit.subject, updates, added_tools(old, new))
        return None

    def _dependencies(self, commit: str) -> Sequence[Dependency]:
        """Only the files that can declare one are checked out, since there may be thousands of commits."""
        listed = names(git(self.mirror.path, "ls-tree", "-rz", "--name-only", commit))
        wanted = os.fsencode("".join(f"{path}\0" for path in listed if _declares(path)))
        with scratch_folder(self.scratch) as folder:
            (tree := folder / "tree").mkdir()
            env = {"GIT_INDEX_FILE": str(folder / "index"), "GIT_WORK_TREE": str(tree)}
            env["GIT_DIR"] = str(self.mirror.path)
            git(tree, "read-tree", commit, env=env)
            git(tree, "checkout-index", "-z", "--stdin", stdin=wanted, env=env)
            projects = read_repository(tree).projects
        return [
            one
            for project in projects
            for one in project.dependencies
            if one.direct and not one.unmanaged and Path(one.file).is_relative_to(self.folder)
        ]


def _declares(path: str) -> bool:
    return patterns(DEPENDENCY_FILES).match_file(path.lower())


def ending_at(mirror: Mirror, commits: Sequence[str], path: Path) -> Mirror:
    """A mirror that holds these commits, their ancestors, the first one's tags, and no other object."""
    tags = git(
        mirror.path, "for-each-ref", "--format=%(refname):%(refname)", f"--merged={commits[0]}", "refs/tags"
    )
    tips = "".join(f"{commit}:refs/kept/{commit}\n" for commit in set(commits)).encode()
    cut = Mirror.at(path)
    options = ("--quiet", "--no-tags", "--update-shallow", "--stdin")
    git(path, "fetch", *options, "--", str(mirror.path), stdin=tips + tags)
    return cut
