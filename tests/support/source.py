"""The project as someone would download it."""

import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]


def copy_source(folder):
    left_out = shutil.ignore_patterns(".git", ".env", ".venv", ".tools", ".*_cache", "__pycache__", "dist")
    return shutil.copytree(ROOT, folder, ignore=left_out)
