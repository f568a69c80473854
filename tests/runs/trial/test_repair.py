from runs.impact.codemods import CODEMODS
from tests.support import acme
from tests.support.acme import FIXED, UNBROKEN, writes
from tests.support.repos import git

OLD = """

def parse(text):
    import warnings

    warnings.warn("parse is deprecated; use `loads` instead.", DeprecationWarning, stacklevel=2)
    return loads(text)
"""
LIBRARY = '[project]\nname = "shop"\nversion = "1"\ndependencies = ["acme>=1,<2"]\n'
LIBRARY += '[build-system]\nrequires = ["setuptools"]\n[tool.setuptools]\npy-modules = ["app"]\n'


def first_message(world):
    return world.requests[0]["messages"][0]["content"][0]["text"]


def test_a_break_that_a_codemod_mends_costs_no_model_call(world):
    releases = [
        {"version": version, "files": {"numpy/__init__.py": f"def {name}(values):\n    return 6\n"}}
        for version, name in (("1.26.4", "product"), ("2.0.0", "prod"))
    ]
    files = {
        "requirements.txt": "numpy==1.26.4\n",
        "app.py": "import numpy as np\n\n\ndef volume():\n    return np.product([1, 2, 3])\n",
        "tests/test_app.py": "import app\n\n\ndef test_volume():\n    assert app.volume() == 6\n",
    }
    tools = dict.fromkeys(each.requirement for each in CODEMODS)
    result = world.start(files, {"numpy": releases}, wheels=tools).model().upgrade(package="numpy")
    assert (result.verdict, result.outcome["codemods"], world.requests) == ("verified", ["Ruff NPY201"], [])
    assert "np.prod([" in git(world.repo, "show", f"{result.branch}:app.py")


def test_a_deprecated_use_is_migrated_although_the_tests_pass(world):
    lenient = {"version": "2.0.0", "files": {"acme/__init__.py": acme.LIBRARY.format("loads") + OLD}}
    world.start(pypi={"acme": [acme.RELEASES[0], lenient]}).model(writes({"app.py": FIXED}))
    result = world.upgrade()
    assert (result.verdict, git(world.repo, "show", f"{result.branch}:app.py")) == ("verified", FIXED.strip())
    assert "acme.parse: deprecated" in first_message(world)
    assert "app.py:5: parse is deprecated" in first_message(world)  # The trial's own warning.


def test_the_agent_gets_the_projects_notes_and_its_other_uses(world):
    notes = {"AGENTS.md": "Use double quotes.", "greenbump.toml": 'notes = "Totals are in cents."'}
    world.start(notes | {"tidy.py": "import acme\n\nNAME = acme.clean(' a ')\n"})
    world.model(writes({"app.py": FIXED})).upgrade()
    text = first_message(world)
    assert all(words in text for words in ("Use double quotes.", "in cents", "3\tNAME = acme.clean"))
    assert "still admits" not in text


def test_the_agent_is_told_that_a_library_still_admits_the_old_version(world):
    world.start({"pyproject.toml": LIBRARY, "requirements.txt": None, "requirements-dev.txt": "pytest\n"})
    world.model(writes({"app.py": FIXED})).upgrade("--from", "1.0.0")
    assert "pyproject.toml still admits acme 1.0.0: >=1,<3" in first_message(world)


def test_a_site_is_called_untested_only_when_no_test_broke_on_the_way(world):
    world.start({"app.py": UNBROKEN, "unused.py": "import acme\n\n\ndef later():\n    acme.parse('1')\n"})
    (impact,) = world.cli("impact", world.repo, "acme", "--json", "--tests").impacts
    assert [(one["use"]["file"], one["tested"]) for one in impact["affected"]] == [("unused.py", False)]


def test_a_companions_nearest_and_newest_releases_are_named(world):
    plugin = [{"version": f"1.{n}", "requires": ["acme"], "files": {"plugin.py": ""}} for n in range(12)]
    world.start({"requirements.txt": "acme==1.0.0\nplugin==1.0\n"}, {"plugin": plugin})
    world.model(writes({"app.py": FIXED})).upgrade()
    assert "plugin 1.0 (newer: 1.1, 1.2, 1.3, 1.4, 1.5, …, 1.10, 1.11)" in first_message(world)
