import subprocess
import sys

import pytest

from runs.ecosystems.installing import Environment
from runs.ecosystems.registries import Registries
from runs.impact.codemods import CODEMODS, applicable, apply_codemods
from runs.workspace import Site, Tools, Workspace
from tests.support.downloads import wheelhouse
from tests.support.repos import Notebook, lay

CLOCK = "from django.utils.timezone import utc\n\nprint(utc)\n"


@pytest.fixture
def migrate(sandbox, serve_index, tmp_path):
    def run(update, files, given=None, served=True):
        wheels = wheelhouse(*dict.fromkeys(each.requirement for each in CODEMODS))
        serve_index({"wheelhouse": wheels} if served else {})
        site = Site(sandbox, Registries.from_env(), Notebook(), tmp_path / "cache", tmp_path / "tools")
        (tmp_path / "env").mkdir()
        space = Workspace(site, lay(tmp_path / "tree", files), tmp_path / "env")
        environment = Environment("python", sandbox.runtimes("python")[0], Tools(), ())
        ran = apply_codemods(space, environment, ".", [update], given or list(files))
        return ran, {name: (space.tree / name).read_text() for name in files}, site.journal.lines

    return run


def test_a_django_break_is_repaired_in_the_given_files_only(migrate, tmp_path):
    def works(name):
        return subprocess.run([sys.executable, tmp_path / "tree" / name], capture_output=True).returncode == 0

    older = "from django.utils.encoding import force_text\nrequest.META['HTTP_HOST']\n"
    files = {"clock.py": CLOCK, "protected.py": CLOCK, "older.py": older}
    ran, after, _ = migrate(("django", "4.2.16", "5.2.1"), files, ["clock.py", "older.py"])
    assert ran == ("django-upgrade",)
    assert (works("clock.py"), works("protected.py")) == (True, False)
    assert after["older.py"] == older


def test_every_django_fixer_in_the_table_exists(migrate):
    assert migrate(("django", "1.8", "6.0"), {"clock.py": CLOCK})[0] == ("django-upgrade",)


@pytest.mark.parametrize(
    ("update", "source", "expected"),
    [
        (
            ("numpy", "1.26.4", "2.0.2"),
            "import os\nimport numpy as np\nnp.float_(np.NaN)\n",
            "np.float64(np.nan)",
        ),
        (
            ("apache-airflow", "2.10.0", "3.0.1"),
            "import os\nfrom airflow import DAG\nDAG('a', schedule_interval=1)\n",
            "schedule=1",
        ),
    ],
)
def test_ruff_applies_only_the_rule_for_the_upgrade(migrate, update, source, expected):
    ran, after, _ = migrate(update, {"app.py": source, "ruff.toml": "lint.extend-select = ['F401']"})
    assert len(ran) == 1
    assert expected in after["app.py"]
    assert "import os" in after["app.py"]


def test_a_tool_that_cannot_be_had_is_noted_and_skipped(migrate):
    ran, after, lines = migrate(("django", "4.2", "5.0"), {"clock.py": CLOCK}, served=False)
    assert (ran, after["clock.py"]) == ((), CLOCK)
    assert any("django-upgrade is skipped" in line for line in lines)


@pytest.mark.parametrize(
    ("ecosystem", "update", "expected"),
    [
        ("python", ("numpy", "1.26.4", "2.2.0"), True),
        ("python", ("numpy", "2.0.0", "2.2.0"), False),
        ("python", ("django", "4.2.1", "4.2.9"), False),
        ("javascript", ("django", "4.2.1", "5.0.0"), False),
    ],
)
def test_a_codemod_applies_only_across_its_versions(ecosystem, update, expected):
    assert applicable(ecosystem, [update]) == expected
