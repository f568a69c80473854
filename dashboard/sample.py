"""A small project to try Greenbump on. Two of its upgrades are harmless, and that of packaging breaks it."""

import os
import subprocess
import tempfile
from pathlib import Path

from runs.home import home
from runs.models import Repository, User
from runs.pipeline.access import require_admin
from runs.pipeline.repositories import add_repository

FILES = {
    "README.md": "# Sample\n\nLists a project's releases. Run its tests with `python -m unittest`.\n",
    "greenbump.toml": 'schedule = "off"\n\n[checks]\ntest = "python -m unittest"\n',
    "pyproject.toml": """\
[project]
name = "sample"
version = "1.0"
requires-python = ">=3.11"
dependencies = [
    "humanize==4.9.0",
    "packaging==21.3",
    "python-slugify==8.0.1",
]

[tool.uv]
package = false
""",
    "releases.py": '''\
from humanize import naturalsize
from packaging.version import LegacyVersion, parse
from slugify import slugify


def newest(tags):
    """The highest version among tags, some of which are not versions at all."""
    versions = [parse(tag) for tag in tags]
    return str(max(version for version in versions if not isinstance(version, LegacyVersion)))


def download_link(title, size):
    return f"[{title}](/downloads/{slugify(title)}), {naturalsize(size)}"
''',
    "test_releases.py": """\
import unittest

import releases


class ReleasesTest(unittest.TestCase):
    def test_newest_compares_numbers(self):
        self.assertEqual(releases.newest(["1.9", "1.10", "1.2"]), "1.10")

    def test_newest_passes_over_other_tags(self):
        self.assertEqual(releases.newest(["nightly", "2.0"]), "2.0")

    def test_download_link(self):
        link = releases.download_link("Spring Release", 3_000_000)
        self.assertEqual(link, "[Spring Release](/downloads/spring-release), 3.0 MB")
""",
}


def add_sample(user: User) -> Repository:
    require_admin(user)
    folder = home().resolve() / "sample"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
            _commit(Path(draft, "sample")).rename(folder)
    return Repository.objects.filter(location=str(folder)).first() or add_repository(user, str(folder))


def _commit(folder: Path) -> Path:
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    git = ["git", "-c", "user.name=Greenbump", "-c", "user.email=greenbump@localhost"]
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "List releases"]):
        # With no HOME, the user's own hooks and signing stay out of it.
        subprocess.run(
            [*git, *words], cwd=folder, env={"PATH": os.environ["PATH"]}, capture_output=True, check=True
        )
    return folder
