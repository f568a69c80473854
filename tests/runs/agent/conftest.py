import pytest

from tests.support.desk import APP, FolderDesk
from tests.support.repos import lay


@pytest.fixture
def desk(tmp_path):
    test = "import app\n\n\ndef test_total():\n    assert app.total('1,2') == 3\n"
    libraries = {
        "old/acme/__init__.py": "def parse(text): ...\n",
        "new/acme/__init__.py": "def loads(text): ...\n",
        "new/other/__init__.py": "def loads(): ...\n",
    }
    project = lay(tmp_path / "project", {"app.py": APP, "tests/test_app.py": test})
    return FolderDesk(project, lay(tmp_path / "libraries", libraries))
