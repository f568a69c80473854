"""Our own bare copy of a repository. Commits are made here, from bytes, and never in a work tree."""

import os
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from runs.forges.fence import before_write
from runs.forges.git import GitError, Remote, git, names, text

AUTHOR = "Greenbump <greenbump@noreply.invalid>"
FILE, LINK, SUBMODULE, ABSENT = "100644", "120000", "160000", "000000"
PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-renames")


class BranchMoved(GitError):
    """The remote branch is not where we last saw it."""


@dataclass(frozen=True)
class Mirror:
    path: Path

    @classmethod
    def at(cls, path: Path) -> "Mirror":
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            if not (path / "objects").exists():
                _remove_locks(path)
                git(path, "init", "--quiet", "--bare", "--template=")
        return cls(path)

    def fetch(self, remote: Remote, ref: str) -> str:
        """Brings `ref` and the tags, from which builds read their version. Returns its commit."""
        kept = f"refs/fetched/{uuid.uuid5(uuid.NAMESPACE_URL, ref)}"
        options = ("--quiet", "--update-shallow", "--no-recurse-submodules", "--force", "--tags")
        with FileLock(f"{self.path}.lock"):
            _remove_locks(self.path)
            git(self.path, "fetch", *options, "--", remote.location, f"{ref}:{kept}", remote=remote)
            return self.resolve(kept)

    def heads(self, remote: Remote, *branches: str) -> dict[str, str]:
        refs = [f"refs/heads/{branch}" for branch in branches]
        listed = text(git(self.path, "ls-remote", "--heads", "--", remote.location, *refs, remote=remote))
        rows = (line.split("\t") for line in listed.splitlines())
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in rows}

    def default_branch(self, remote: Remote) -> str:
        """Empty where HEAD is detached."""
        listed = text(git(self.path, "ls-remote", "--symref", "--", remote.location, "HEAD", remote=remote))
        return listed.split()[1].removeprefix("refs/heads/") if listed.startswith("ref:") else ""

    def push(self, remote: Remote, commit: str, branch: str, expected: str = "") -> None:
        """Moves the branch only from `expected`; an empty one means that it must not exist yet."""
        ref = f"refs/heads/{branch}"
        options = ["--quiet", f"--force-with-lease={ref}:{expected}"]
        # Between two folders git drops our settings, and would run the other repository's hooks.
        if remote.location.startswith("/"):
            options.append(f"--receive-pack=git -c core.hooksPath={os.devnull} receive-pack")
        before_write.get()()
        try:
            git(self.path, "push", *options, "--", remote.location, f"{commit}:{ref}", remote=remote)
        except GitError as error:
            if "stale info" in str(error):
                raise BranchMoved(f"Someone else has pushed to {branch}, so it was left as it is.") from None
            raise

    def resolve(self, revision: str) -> str:
        return text(git(self.path, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"))

    def merge_base(self, one: str, other: str) -> str:
        return text(git(self.path, "merge-base", one, other))

    def committed_at(self, commit: str) -> datetime:
        return datetime.fromisoformat(text(git(self.path, "show", "--no-patch", "--format=%cI", commit)))

    def read(self, commit: str, path: str) -> bytes | None:
        try:
            return git(self.path, "cat-file", "blob", f"{commit}:{path}")
        except GitError:
            return None

    def holding(self, commit: str, words: str) -> list[str]:
        """The files in which `words` stand whole."""
        try:
            rows = names(git(self.path, "grep", "-lzIwF", "-e", words, commit))
        except GitError:  # It exits with 1 when nothing matches.
            return []
        return [row.partition(":")[2] for row in rows]

    def entries(self, commit: str, paths: Sequence[str] = ()) -> dict[str, tuple[str, str]]:
        """Mode and object id by path."""
        rows = (row.split("\t", 1) for row in names(git(self.path, "ls-tree", "-rz", commit, "--", *paths)))
        return {path: (info.split()[0], info.split()[2]) for info, path in rows}

    def changed(self, old: str, new: str) -> dict[str, str]:
        """The new mode of each path that differs."""
        rows = names(git(self.path, "diff-tree", "-r", "-z", "--no-renames", old, new))
        return {path: info.split()[1] for info, path in zip(rows[::2], rows[1::2], strict=True)}

    def diff(self, old: str, new: str, *options: str) -> str:
        return git(self.path, "diff", *PLAIN_DIFF, *options, old, new).decode(errors="replace")

    def patch(self, old: str, new: str) -> bytes:
        return git(self.path, "format-patch", "--stdout", "--binary", "--no-signature", f"{old}..{new}")

    def commit(self, parent: str, files: Mapping[str, bytes | None], message: str) -> str:
        """A child of `parent` with these contents, where None deletes. `parent` itself if there are none."""
        return self.chain(parent, [(files, message)]) if files else parent

    def chain(self, parent: str, steps: Sequence[tuple[Mapping[str, bytes | None], str]]) -> str:
        """One commit on another, each from its contents and message. Returns the last."""
        modes = self.entries(parent, list({path for files, _ in steps for path in files}))
        ref = f"refs/made/{uuid.uuid4().hex}"
        script = [f"reset {ref}\nfrom {parent}\n".encode()]
        for files, message in steps:
            script.append(f"commit {ref}\nmark :1\ncommitter {AUTHOR} {int(time.time())} +0000\n".encode())
            script.append(_data(f"{message}\n".encode()))
            script += [_change(path, content, modes.get(path, (FILE,))[0]) for path, content in files.items()]
        return text(git(self.path, "fast-import", "--quiet", stdin=b"".join(script) + b"\nget-mark :1\n"))

    def bundle(self, base: str, commit: str) -> bytes:
        ref = f"refs/made/{commit}"
        git(self.path, "update-ref", ref, commit)
        return git(self.path, "bundle", "create", "--quiet", "-", f"{base}..{ref}")

    def unbundle(self, bundle: bytes) -> None:
        with tempfile.NamedTemporaryFile() as file:
            file.write(bundle)
            file.flush()
            git(self.path, "bundle", "unbundle", file.name)


def _change(path: str, content: bytes | None, mode: str) -> bytes:
    if content is None:
        return f"D {_quoted(path)}\n".encode()
    return f"M {mode.replace(LINK, FILE)} inline {_quoted(path)}\n".encode() + _data(content)


def _remove_locks(path: Path) -> None:
    """Those that a killed init or fetch leaves, which would stop every later one. Hold our own lock first."""
    for pattern in ("HEAD.lock", "config.lock", "shallow.lock", "refs/fetched/*.lock", "refs/tags/**/*.lock"):
        for lock in path.glob(pattern):
            lock.unlink(missing_ok=True)


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _quoted(path: str) -> str:
    """Every byte escaped, so that no file name can be read as a command."""
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'
