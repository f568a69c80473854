import re
import shutil
import subprocess
from pathlib import Path

import pytest


def test_the_documented_workflow_passes_actionlint():
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on PATH")
    page = (Path(__file__).parents[3] / "docs/forges.md").read_text()
    (workflow,) = re.findall(r"(?s)```yaml\n(.*?)```", page)
    linted = subprocess.run(["actionlint", "-"], input=workflow, text=True, capture_output=True)
    assert (linted.returncode, linted.stdout) == (0, "") and "greenbump triage . --pr" in workflow
