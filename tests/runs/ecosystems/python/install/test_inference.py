from dataclasses import replace
from datetime import UTC, datetime

import pytest

from runs.ecosystems.installing import InstallError
from runs.ecosystems.python.install import installer, lines
from runs.ecosystems.python.install.interpreters import minor

COMMITTED = datetime(2024, 6, 1, tzinfo=UTC)
LISTED = {"requirements.txt": "acme\n"}
PROJECT = '[project]\nname = "shop"\nversion = "1"\ndependencies = ["acme"]\n'


@pytest.fixture
def pythons(sandbox):
    """The minor versions at hand, newest first."""
    found = dict.fromkeys(minor(runtime.version) for runtime in sandbox.runtimes("python"))
    return [f"3.{number}" for major, number in found if (major, number) >= (3, 8)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".python-version", "\ufeff%s.1\r\n"),
        (".tool-versions", "nodejs 20.1.0\npython %s.4\n"),
        ("runtime.txt", "python-%s.2"),
        ("Dockerfile", "FROM --platform=linux/amd64 python:%s-slim AS base\n"),
        ("setup.cfg", "[metadata]\nname = shop\nclassifiers =\n  Programming Language :: Python :: %s\n"),
    ],
)
def test_the_python_that_a_file_names_is_taken(rig, pythons, name, text):
    setup = rig.prepare(LISTED | {name: text % pythons[-1]})
    assert setup.runtime.version.startswith(f"{pythons[-1]}.")
    assert ("classifiers" if name == "setup.cfg" else name) in setup.reasons[0]


def test_the_newest_python_of_ci_that_the_target_runs_on_is_taken(rig, pythons):
    setup = rig.prepare(LISTED, runtimes=("2.7", "pypy3.10", *pythons), needs=[f"<={pythons[-1]}.99"])
    assert setup.runtime.version.startswith(f"{pythons[-1]}.")
    assert rig.prepare(LISTED, runtimes=tuple(pythons[::-1])).runtime.version.startswith(f"{pythons[0]}.")


def test_a_python_that_cannot_be_had_gives_way_to_the_nearest_unless_a_person_set_it(rig, pythons):
    setup = rig.prepare(LISTED | {".python-version": "3.4\n"})
    assert setup.runtime.version.startswith(f"{pythons[-1]}.")
    assert "nearest" in setup.reasons[0]
    with pytest.raises(InstallError, match=r"Python 3\.4 is not installed"):
        rig.prepare(LISTED, runtime="3.4")


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (
            "requirements.txt requirements-dev.txt docs/requirements.txt",
            "requirements.txt requirements-dev.txt",
        ),
        (
            "requirements.txt dev-requirements.txt test_requirements.txt",
            "requirements.txt test_requirements.txt",
        ),
        (
            "requirements/base.txt requirements/local.txt requirements/prod.txt",
            "requirements/base.txt requirements/local.txt",
        ),
        ("requirements/prod.txt requirements/test-min.txt", "requirements/prod.txt"),
        ("requirements.txt tests/requirements.txt", "requirements.txt tests/requirements.txt"),
    ],
)
def test_requirements_files_are_chosen_by_name(rig, names, chosen):
    assert rig.prepare(dict.fromkeys(names.split(), "acme\n")).selection.files == tuple(chosen.split())


def test_extras_groups_and_loose_requirements_are_taken_from_ci(rig):
    extras = '[project.optional-dependencies]\nyaml = ["other"]\ndocs = ["stuck"]\nxml = ["eager"]\n'
    groups = '[dependency-groups]\ntests = ["eager"]\ndev = ["stuck"]\n'
    installs = ('python -m pip install -U pip tox -e ".[yaml,docs]"', "pip install 'acme==1.0.0' 'fresh<1.1'")
    rig.start({"pyproject.toml": PROJECT + extras + groups, "shop.py": ""}, installs=installs)
    expected = {"shop": "1", "acme": "3.0.0", "other": "1.1.0", "eager": "1.0.0", "fresh": "1.0.0"}
    assert rig.install() == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "pip install -qr dev.txt -c ./limits.txt && pytest x",
            {"files": ["dev.txt"], "constraints": ["limits.txt"]},
        ),
        (
            "pip3 install \\\n -rdev.txt --index-url http://127.0.0.1/ six",
            {"files": ["dev.txt"], "loose": ["six"]},
        ),
        ('pip install "Django~=${{ matrix.django }}.0" dist/*.whl $MORE', {"loose": ["Django"]}),
        ("uv sync --locked --all-extras --group=lint", {"extras": ["*"], "groups": ["lint"]}),
        ("uv run --with six --extra cli pytest --group x", {"extras": ["cli"], "loose": ["six"]}),
        (
            "poetry install --with test,lint -E 'a b' --without docs",
            {"groups": ["test", "lint"], "extras": ["a", "b"]},
        ),
        ("pdm install -dG test -G :all", {"groups": ["test", "*"]}),
        (
            "pip install --editable=.[dev] 'x @ git+https://example.com/x'",
            {"extras": ["dev"], "project": True},
        ),
        ("echo 'unclosed", {}),
    ],
)
def test_install_lines_are_parsed(line, expected):
    asked = lines.parse([line])
    found = vars(asked) | {"loose": list(map(str, asked.loose))}
    assert {key: value for key, value in found.items() if value} == expected


def next_setup(rig, trouble):
    rig.setup = installer.alternative(rig.space(), rig.setup, trouble, COMMITTED)
    rig.pins = installer.resolve(rig.space(), rig.setup, {})
    return rig.setup


def test_an_undeclared_module_is_added_but_not_one_of_the_project_or_of_python(rig):
    rig.start({"requirements.txt": "acme==1.0.0\n", "src/eager/__init__.py": ""})
    names = ["other", "eager", "cgi", "acme.gone", "unheard_of"]
    setup = next_setup(rig, "\n".join(f"ModuleNotFoundError: No module named '{name}'" for name in names))
    assert setup.selection.guessed == ("other", "unheard-of")
    assert rig.install() == {"acme": "1.0.0", "other": "1.1.0"}


def test_a_red_suite_goes_back_to_the_date_of_the_commit_and_still_takes_a_later_target(rig):
    rig.start({"requirements.txt": "acme\nother\n"})
    assert next_setup(rig, "1 failed").before == COMMITTED
    assert rig.install() == {"acme": "1.1.0", "other": "1.0.0"}
    rig.bump({"acme": "2.0.0"})
    assert rig.install() == {"acme": "2.0.0", "other": "1.0.0"}


def test_a_project_that_is_no_package_gets_only_its_dependencies(rig):
    rig.start({"pyproject.toml": PROJECT, "web/__init__.py": "", "jobs/__init__.py": ""})
    with pytest.raises(InstallError) as refusal:
        rig.install()
    assert not next_setup(rig, refusal.value.output).selection.editable
    assert rig.install().keys() == {"acme", "fresh"}


def test_development_requirements_that_do_not_install_are_cut_to_what_checks_need(rig):
    files = {"requirements.txt": "acme==2.0.0\n", "requirements-dev.txt": "stuck\nother==1.0.0\n"}
    with pytest.raises(InstallError) as refusal:
        rig.start(files, tools=["other"])
    rig.setup = replace(rig.setup, tried=("dated", "older"))
    next_setup(rig, refusal.value.output)
    assert rig.install() == {"acme": "2.0.0", "other": "1.0.0"}


def test_a_package_that_lacks_a_system_library_is_left_out_and_cannot_be_upgraded(rig):
    rig.start({"requirements.txt": "acme==1.0.0\nother==1.0.0\n"})
    next_setup(rig, "error: Failed to build `other==1.0.0`\nfatal error: sasl.h: No such file or directory")
    assert rig.install() == {"acme": "1.0.0"}
    with pytest.raises(InstallError, match="other"):
        rig.bump({"other": "1.1.0"})


def test_the_alternatives_end_on_the_oldest_python(rig, pythons):
    setups = [rig.prepare(LISTED, runtimes=tuple(pythons))]
    while setups[-1] and len(setups) < 20:
        trouble = f"No solution found. No module named 'lost{len(setups)}'"
        setups.append(installer.alternative(rig.space(), setups[-1], trouble, COMMITTED))
    assert setups[-1] is None
    assert setups[-2].runtime.version.startswith(f"{pythons[-1]}.")
