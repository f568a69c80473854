"""Each manager's real program, in the sandbox."""

import difflib
import json
import re
from base64 import b64encode
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from runs.ecosystems.installing import InstallError
from runs.ecosystems.python.install import installer
from runs.ecosystems.python.install.job import UV, VENV, Job
from runs.ecosystems.python.install.lockers import pipenv, programs
from runs.ecosystems.python.locks import read_lock
from runs.home import home
from runs.workspace import Tools
from tests.support.index import Index
from tests.support.repos import git, make_repo

PEP_621 = """[project]
name = "shop"
version = "1"
requires-python = ">=3.11"
dependencies = [
    "plugin%(plugin)s",  # Ours.
    "other%(other)s",
]

[dependency-groups]
dev = ["eager==1.0.0"]
"""
SOURCE = '\n[[tool.poetry.source]]\nname = "mirror"\nurl = "%(index)s"\n'
POETRY = """[tool.poetry]
package-mode = false

[tool.poetry.dependencies]
python = "^3.11"
plugin = "%(plugin)s"  # Ours.
other = "%(other)s"

[tool.poetry.group.dev.dependencies]
eager = "1.0.0"
"""
PIPFILE = """[packages]
plugin = "%(plugin)s"  # Ours.
other = "%(other)s"

[dev-packages]
eager = "==1.0.0"
"""
MANAGERS = {
    "uv": ("pyproject.toml", PEP_621, "uv.lock", f"{UV} lock"),
    "poetry": ("pyproject.toml", POETRY + SOURCE, "poetry.lock", f"{programs.BIN}/poetry lock"),
    "pdm": (
        "pyproject.toml",
        PEP_621 + "\n[tool.pdm]\ndistribution = false\n",
        "pdm.lock",
        f"{programs.BIN}/pdm lock --update-reuse",
    ),
    "pipenv": ("Pipfile", PIPFILE, "Pipfile.lock", f"{programs.BIN}/pipenv lock --pypi-mirror $PDM_PYPI_URL"),
}
COMPILERS = {
    "pip-tools": f"{programs.BIN}/pip-compile --no-emit-index-url requirements.in",
    "uv-pip": f"{UV} pip compile requirements.in -o requirements.txt",
}
EXACT, OPEN = {"plugin": "==1.0.0", "other": "==1.0.0"}, {"plugin": ">=1", "other": ">=1"}
BEFORE = {"acme": "1.1.0", "plugin": "1.0.0", "other": "1.0.0", "eager": "1.0.0"}


def made_by(rig, manager, line, files, output):
    """What the manager itself writes for these files."""
    rig.prepare({".python-version": "3.11\n"} | files)
    job, index = Job(rig.space(), rig.setup), rig.site.registries.default("python")
    env = {"VIRTUAL_ENV": VENV, "UV_DEFAULT_INDEX": index, "PDM_PYPI_URL": index}
    env |= programs.pip_settings(job) if manager == "pip-tools" else {}
    program = Tools() if manager == "uv" else programs.program(job, manager, [""], rig.setup.runtime).tools
    job.run(f"{job.venv()} && {line}", "lock", line, program | Tools(env, (f"{VENV}/bin",)))
    return job.text(output)


def locked_project(rig, manager):
    """Files whose ranges are open, and whose lockfile is behind."""
    name, template, lockfile, line = MANAGERS[manager]
    index = {"index": rig.site.registries.default("python")}
    exact, loose = template % (EXACT | index), template % (OPEN | index)
    if manager == "pipenv":  # It keeps no version when it locks again.
        return {name: exact, lockfile: made_by(rig, manager, line, {name: exact}, lockfile)}
    both = f"{line} && cp loose {name} && {line}"
    return {name: loose, lockfile: made_by(rig, manager, both, {name: exact, "loose": loose}, lockfile)}


def changed_lines(before, after):
    lines = difflib.ndiff(before.splitlines(keepends=True), after.splitlines(keepends=True))
    return [line for line in lines if line[0] in "+-"]


@pytest.mark.parametrize("manager", MANAGERS)
def test_a_transitive_target_is_locked_exactly_and_its_parent_moves_least(rig, manager):
    name, _, lockfile, _ = MANAGERS[manager]
    files = locked_project(rig, manager)
    files[lockfile] = files[lockfile].replace("\n", "\r\n")
    rig.start(files, tools=["fresh"])
    pins = rig.bump({"acme": "2.0.0"})

    assert pins.notes == ("plugin moves from 1.0.0 to 1.1.0, which the upgrade needs.",)
    assert manager != "pipenv" or "127.0.0.1" not in rig.files[lockfile]
    assert rig.files[name] == files[name].replace('plugin = "==1.0.0"', 'plugin = "==1.1.0"')
    changes = changed_lines(files[lockfile], rig.files[lockfile])
    assert len(changes) <= 16 and all(line.endswith("\r\n") for line in changes)
    assert not [line for line in changes if "other" in line or "eager" in line or "greenbump" in line]
    assert rig.install() == BEFORE | {"acme": "2.0.0", "plugin": "1.1.0", "fresh": "1.1.0"}

    rig.files[name] = rig.files[name].replace("eager", "synth-1")
    with pytest.raises(InstallError) as stale:
        rig.install()
    assert installer.alternative(rig.last, rig.setup, stale.value.output, datetime.now(UTC)).stale


@pytest.mark.parametrize("manager", MANAGERS)
def test_a_group_of_runtime_and_development_packages_keeps_each_in_its_scope(rig, manager):
    name, template, lockfile, line = MANAGERS[manager]
    text = (template % (EXACT | {"index": rig.site.registries.default("python")})).replace("plugin", "acme")
    text = text.replace('"eager==1.0.0"', '"fresh==1.0.0", "paint==1.0.0"')
    text = re.sub(r"(?m)^eager( = .*)", r"fresh\1\npaint\1", text)
    locked = made_by(rig, manager, line, {name: text}, lockfile)
    rig.start({name: re.sub(r'(fresh(?: = ")?)=*1.0.0', r"\1>=1", text), lockfile: locked})

    assert rig.bump({"acme": "3.0.0", "paint": "2.0.0"}).notes == ()

    assert rig.install() == {"acme": "3.0.0", "fresh": "1.0.0", "other": "1.0.0", "paint": "2.0.0"}
    scopes = {(one.name, one.scope) for one in read_lock(rig.last.tree, lockfile)}
    assert manager == "uv" or {("acme", "runtime"), ("fresh", "runtime"), ("paint", "development")} <= scopes


@pytest.mark.parametrize("manager", MANAGERS)
def test_a_requirement_is_added_and_locked(rig, manager):
    name, _, lockfile, _ = MANAGERS[manager]
    rig.start(locked_project(rig, manager))
    pins = rig.add("synth-1<2")
    assert {name: version for name, [version] in pins.versions.items()} == BEFORE | {"synth-1": "1.3.4"}
    assert all("synth-1" in rig.files[file] for file in (name, lockfile))
    assert "# Ours." in rig.files[name]


def test_a_poetry_project_with_no_source_or_lockfile_uses_the_mirror_and_gets_neither(rig):
    rig.start({"pyproject.toml": POETRY % OPEN}, held={"acme": "1.0.0"})
    assert "127.0.0.1" not in rig.pins.files["lockfile"]
    assert rig.pins.versions["acme"] == ("1.0.0",)
    rig.bump({"acme": "2.0.0"})
    assert rig.install()["acme"] == "2.0.0"
    assert not (rig.last.tree / "poetry.lock").exists()


def test_a_uv_workspace_is_relocked_and_installed_whole(rig):
    top = '[project]\nname = "top"\nversion = "1"\n\n[tool.uv.workspace]\nmembers = ["parts/*"]\n'
    part = '[project]\nname = "part"\nversion = "1"\ndependencies = ["acme==1.0.0"]\n'
    tool = '[project]\nname = "tool"\nversion = "1"\n[dependency-groups]\nlint = ["other==1.0.0"]\n'
    files = {"pyproject.toml": top, "parts/part/pyproject.toml": part, "parts/tool/pyproject.toml": tool}
    rig.start(files | {"uv.lock": made_by(rig, "uv", f"{UV} lock", files, "uv.lock")}, held={"other": ""})
    rig.bump({"acme": "2.0.0", "other": "1.1.0"})
    assert rig.files["parts/part/pyproject.toml"] == part.replace("1.0.0", "2.0.0")
    assert rig.files["parts/tool/pyproject.toml"] == tool.replace("1.0.0", "1.1.0")
    assert rig.install() == {"acme": "2.0.0", "other": "1.1.0"}


@pytest.mark.parametrize("manager", ["uv", "pdm"])
def test_a_cap_that_no_release_of_the_parent_lifts_is_overridden(rig, manager):
    name, template, lockfile, line = MANAGERS[manager]
    files = {name: (template % EXACT).replace("plugin", "stuck")}
    rig.start(files | {lockfile: made_by(rig, manager, line, files, lockfile)})
    [note] = rig.bump({"acme": "2.0.0"}).notes
    assert note.startswith("An override in pyproject.toml forces acme 2.0.0 on stuck")
    assert rig.files[name].startswith(files[name])
    assert rig.install()["acme"] == "2.0.0"


@pytest.mark.parametrize("manager", ["uv", "pipenv"])
def test_a_stale_lockfile_is_refreshed_for_the_baseline_and_committed_with_the_upgrade(rig, manager):
    name = MANAGERS[manager][0]
    files = locked_project(rig, manager)
    files[name] = re.sub(r"(eager\W+)1\.0\.0", r"\g<1>2.0.0", files[name])
    rig.setup = replace(rig.prepare(files), stale=True)
    rig.pins = installer.resolve(rig.space(), rig.setup, {})
    refreshed = BEFORE | {"eager": "2.0.0", "fresh": "1.1.0"}
    assert rig.install() == refreshed
    [note] = rig.bump({"other": "1.1.0"}).notes
    assert "behind its manifest" in note and "lockfile" not in rig.pins.files
    assert rig.install() == refreshed | {"other": "1.1.0"}


def test_from_cannot_move_a_locked_package(rig):
    with pytest.raises(InstallError, match=r"locked at 1\.0\.0, not 1\.1\.0"):
        rig.start(locked_project(rig, "uv"), held={"other": "1.1.0"})


@pytest.mark.parametrize(
    ("manager", "line"),
    [
        ("pip-tools", f"{programs.BIN}/pip-compile --no-emit-index-url --generate-hashes requirements.in"),
        ("uv", f"{UV} pip compile --generate-hashes requirements.in -o requirements.txt"),
    ],
)
def test_a_compiled_file_is_compiled_as_recorded(rig, manager, line):
    text = made_by(rig, manager, line, {"requirements.in": "acme==1.0.0\nother==1.0.0\n"}, "requirements.txt")
    rig.start({"requirements.in": "acme<2\nother\n", "requirements.txt": text})
    rig.bump({"acme": "3.0.0"})
    changes = changed_lines(text, rig.files["requirements.txt"])
    assert [line.split("sha256")[0].strip() for line in changes if line[0] == "+"] == [
        "+ acme==3.0.0 \\",
        "+     --hash=",
        "+ fresh==1.1.0 \\",
        "+     --hash=",
        "+     # via acme",
    ]
    assert len(changes) == 7
    assert rig.install() == {"acme": "3.0.0", "fresh": "1.1.0", "other": "1.0.0"}
    rig.files["requirements.in"] = "acme<2\nother\n"
    with pytest.raises(InstallError):
        rig.install()


def compiled_files(rig, manager, inputs):
    """Each input, with its pins opened after it was compiled."""
    files = {}
    for stem, pins in inputs.items():
        line = COMPILERS[manager].replace("requirements", stem)
        text = made_by(rig, manager.removesuffix("-pip"), line, files | {f"{stem}.in": pins}, f"{stem}.txt")
        files |= {f"{stem}.in": re.sub(r"==.*", "", pins), f"{stem}.txt": text}
    return files


def pins_in(text):
    return re.findall(r"(?m)^\w+==\S+", text)


@pytest.mark.parametrize("manager", COMPILERS)
def test_a_group_over_compiled_files_adds_only_what_each_needs_at_the_version_of_the_others(rig, manager):
    inputs = {"requirements": "acme==1.0.0\n", "requirements-dev": "other==1.0.0\nfresh==1.0.0\n"}
    rig.start(compiled_files(rig, manager, inputs))
    assert rig.bump({"acme": "3.0.0", "other": "1.1.0"}).notes == ()
    assert pins_in(rig.files["requirements.txt"]) == ["acme==3.0.0", "fresh==1.0.0"]
    assert pins_in(rig.files["requirements-dev.txt"]) == ["fresh==1.0.0", "other==1.1.0"]


@pytest.mark.parametrize("manager", COMPILERS)
def test_a_group_moves_a_compiled_file_along_with_the_one_that_constrains_it(rig, manager):
    layered = "-c requirements.txt\nplugin==1.1.0\nother==1.0.0\n"
    rig.start(compiled_files(rig, manager, {"requirements": "acme==1.0.0\n", "requirements-dev": layered}))
    rig.bump({"acme": "2.0.0", "other": "1.1.0"})
    assert pins_in(rig.files["requirements.txt"]) == ["acme==2.0.0"]
    assert pins_in(rig.files["requirements-dev.txt"]) == ["acme==2.0.0", "other==1.1.0", "plugin==1.1.0"]


def test_a_side_file_that_is_ahead_of_a_target_is_not_moved_down(rig):
    inputs = {"requirements": "acme==1.0.0\n", "requirements-docs": "acme==2.0.0\nother==1.0.0\n"}
    rig.start(compiled_files(rig, "uv-pip", inputs), held={"other": ""})
    rig.bump({"acme": "1.1.0", "other": "1.1.0"})
    assert pins_in(rig.files["requirements.txt"]) == ["acme==1.1.0"]
    assert pins_in(rig.files["requirements-docs.txt"]) == ["acme==2.0.0", "other==1.1.0"]


def test_a_compiled_file_keeps_what_its_own_platform_needs(rig):
    header = "# This file was autogenerated by uv via the following command:\n"
    header += "#    uv pip compile C:\\shop\\requirements.in -o requirements.txt\n"
    text = f"{header}other==1.0.0\n    # via paint\npaint==1.0.0\n    # via -r C:/shop/requirements.in\n"
    rig.start({"requirements.in": "paint\n", "requirements.txt": text})
    rig.bump({"paint": "2.0.0"})
    assert rig.files["requirements.txt"] == text.replace("paint==1", "paint==2")


def test_pipenv_keeps_what_was_locked_for_another_platform(rig):
    files = locked_project(rig, "pipenv")
    lock = json.loads(files[pipenv.LOCKFILE])
    lock["default"]["windows-only"] = {"version": "==1", "markers": "sys_platform == 'win32'", "hashes": []}
    rig.start(files | {pipenv.LOCKFILE: json.dumps(lock, indent=4, sort_keys=True) + "\n"})
    rig.bump({"other": "1.1.0"})
    assert json.loads(rig.files[pipenv.LOCKFILE])["default"].keys() == lock["default"].keys()


CORP = '[project]\nname = "shop"\nversion = "1.0"\nrequires-python = ">=3.11"\ndependencies = ["corp==1.0"]\n'
NAMED = 'name = "corp"\nurl = "URL"\n'
EXTRA = "--extra-index-url URL\ncorp==1.0\n"
PRIVATE = {
    "uv": f"{CORP}[[tool.uv.index]]\n{NAMED}",
    "poetry": f"{CORP}[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\n{NAMED}",
    "pdm": f"{CORP}[tool.pdm]\ndistribution = false\n[[tool.pdm.source]]\n{NAMED}",
    "pipenv": f'[[source]]\n{NAMED}verify_ssl = false\n[packages]\ncorp = "==1.0"\n',
    "pip-tools": EXTRA,
    "uv-pip": EXTRA,
}


@pytest.mark.parametrize("manager", PRIVATE)
def test_the_command_upgrades_a_private_package_and_shows_no_password(
    rig, make_rig, world, shared_tools, monkeypatch, manager
):
    login = b64encode(b"me:s3cret").decode()
    code = {"corp/__init__.py": "def double(number):\n    return 2 * number\n"}
    spec = {"pypi": {"corp": [{"version": version, "files": code} for version in ("1.0", "2.0")]}}
    with Index(spec, authorization=f"Basic {login}") as private:
        url = f"{private.url}/simple"
        monkeypatch.setenv("GREENBUMP_REGISTRIES", url.replace("://", "://me:s3cret@"))
        compiling = "requirements.in", "", "requirements.txt", COMPILERS.get(manager)
        name, _, lockfile, line = MANAGERS.get(manager, compiling)
        files = {name: PRIVATE[manager].replace("URL", url), ".python-version": "3.11\n"}
        files[lockfile] = made_by(make_rig(), manager.removesuffix("-pip"), line, files, lockfile)
        test = "import corp\n\n\ndef test_double():\n    assert corp.double(1) == 2\n"
        world.repo = make_repo(world.folder / "repo", files | {"tests/test_corp.py": test})
        (home() / "tools").symlink_to(shared_tools)
        result = world.upgrade(package="corp")

    assert result.verdict == "verified", result.reasons
    assert set(git(world.repo, "diff", "--name-only", "main", result.branch).split()) == {name, lockfile}
    shown = result.out + result.err + git(world.repo, "log", "--patch", f"main..{result.branch}")
    assert "s3cret" not in shown and login not in shown
