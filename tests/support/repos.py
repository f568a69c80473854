"""Small git repositories, and a journal that keeps what it is told."""

import subprocess
from pathlib import Path


def git(repo, *args):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(["git", "-C", repo, *identity, *args], capture_output=True, text=True, check=True)
    return done.stdout.strip()


def lay(folder, files):
    """Writes text or bytes by name. None deletes."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(folder)


def commit(repo, files, message="Change"):
    lay(repo, files)
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--allow-empty", "-m", message)
    return git(repo, "rev-parse", "HEAD")


def make_repo(folder, files):
    Path(folder).mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet", "-b", "main")
    commit(folder, files, "Start")
    return Path(folder)


class Notebook:
    def __init__(self):
        self.lines = []
        self.stop = False

    def note(self, text):
        self.lines.append(text)
        print(text)

    step = command = output = note

    def cancelled(self):
        return self.stop
