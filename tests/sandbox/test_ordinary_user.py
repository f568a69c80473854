import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
USER = "60901"


@pytest.mark.skipif(os.geteuid() != 0, reason="The suite already runs as an ordinary user.")
def test_the_contract_holds_when_greenbump_is_not_root():
    """The outer bubblewrap only makes the interpreter and the checkout reachable."""
    needed = [Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve(), ROOT]
    closed = {folder for path in needed for folder in path.parents if not folder.stat().st_mode & 0o001}
    view = ["bwrap", "--dev-bind", "/", "/", "--cap-add", "ALL", "--die-with-parent"]
    view += [word for folder in sorted(closed) for word in ("--tmpfs", folder)]
    view += [word for path in needed for word in ("--dir", path, "--ro-bind", path, path)]
    become = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups", "--inh-caps=-all"]
    suites = ["tests/sandbox/test_contract.py", "tests/sandbox/test_strain.py"]
    tests = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", "not docker", *suites]
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, int(USER), int(USER))
        env = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, "HYPOTHESIS_STORAGE_DIRECTORY": home}
        done = subprocess.run([*view, *become, *tests], cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
