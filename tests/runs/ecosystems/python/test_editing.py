import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runs.ecosystems.python import manifests
from runs.ecosystems.reading import read_repository
from runs.ecosystems.values import Release
from runs.errors import UserError
from tests.support.repos import lay

# NAME==VERSION is edited. Each sample also holds look-alikes that must stay.
SAMPLES = [
    (
        "requirements.txt",
        "# acme-core==1.0 é\nacme-core-x==1.0\nNAME[a] ==GAPVERSION ; os_name != '1.0'  # 1.0\n",
    ),
    (
        "pyproject.toml",
        '[project]\nversion = "1.0" # é "\ndependencies = [\n  \'acme==1.0\', "NAME==GAPVERSION",\n]',
    ),
    (
        "pyproject.toml",
        '["dependency-groups"]\n"a.b" = ["""\n'
        'NAME ==VERSION; os_name != \\"1.0\\"""", {include-group="x"}]\n',
    ),
    ("pyproject.toml", '[project]\ndependencies = ["NAME (==GAPVERSION)"]\n[tool.poetry]\nversion = "1.0"\n'),
    (
        "pyproject.toml",
        '[tool.poetry.group."dev".dependencies]\n"NAME" =GAP{ extras = ["1.0"], version = "VERSION" }\n',
    ),
    ("pyproject.toml", "[tool.poetry.dependencies.'NAME']\n# 1.0\nversion =GAP'VERSION'\n"),
    ("Pipfile", '[packages]\nacme = "==1.0"\n"NAME" = "==GAPVERSION"\n'),
    (
        "Pipfile",
        '[packages]\n"NAME[a]" = "==GAPVERSION; os_name != \'1.0\'"\nb = "git+https://git.example/b@1.0"\n',
    ),
    ("requirements.txt", "git+git@git.example:o/b@1.0#egg=b\nNAME==GAPVERSION \\"),
    (
        "setup.py",
        "X = []\nX += ['NAME==GAPVERSION']\nif old:\n  X.append('NAME==1.0')\nsetup(install_requires=X)",
    ),
    ("setup.py", "X = []\nX.append('NAME==GAPVERSION')\nY = {}\nY['a'] = X\nsetup(extras_require=Y)"),
    (
        "setup.cfg",
        "[metadata]\nversion = 1.0\n[options]\ninstall_requires =\n\tacme==1.0\n\n# é\n"
        "\tNAME==GAPVERSION # 1.0\nzip_safe = 0\n",
    ),
    ("setup.cfg", "[options.extras_require]\nx = acme==1.0; NAME==GAPVERSION\n"),
    (
        "setup.py",
        "X = ['acme==1.0']\nsetup(author='Zoë', install_requires=X + [u'NAME==GAPVERSION'], version='1.0')\n",
    ),
]


def edit(root, release, name="acme-core"):
    [project] = read_repository(root).projects
    return manifests.edit(root, project, {one: release for one in project.dependencies if one.name == name})


@pytest.mark.parametrize(("file", "sample"), SAMPLES)
@settings(max_examples=25)
@given(
    name=st.sampled_from(["acme-core", "Acme_Core", "ACME.core"]),
    gap=st.sampled_from(["", " ", " \t"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    target=st.from_regex(r"[2-9](\.[1-9][0-9]?){0,3}(rc1|\.post2)?", fullmatch=True),
)
def test_only_the_version_changes_and_it_reads_back(file, sample, name, gap, newline, encoding, target):
    def saved(version):
        text = sample.replace("NAME", name).replace("GAP", gap).replace("VERSION", version)
        return text.replace("\n", newline).encode(encoding)

    with tempfile.TemporaryDirectory() as folder:
        root = lay(Path(folder), {file: saved("1.0")})
        edited = edit(root, Release(target))
        assert edited == {file: saved(target)}
        [project] = read_repository(lay(root, edited)).projects
    assert [one.current for one in project.dependencies if one.name == "acme-core"] == [target]


@pytest.mark.parametrize(("file", "sample"), SAMPLES)
@settings(max_examples=30)
@given(at=st.integers(0, 130), cut=st.integers(0, 9), junk=st.text("\"'[]{}=#;\\\n @.(x1", max_size=3))
def test_a_damaged_file_is_read_or_reported(file, sample, at, cut, junk):
    text = sample.replace("NAME", "acme-core").replace("GAP", "").replace("VERSION", "1.0")
    with tempfile.TemporaryDirectory() as folder:
        reading = read_repository(lay(Path(folder), {file: text[:at] + junk + text[at + cut :]}))
    assert all(problem.file == file and "\n" not in problem.message for problem in reading.problems)
    assert all(one.name for project in reading.projects for one in project.dependencies)


@pytest.mark.parametrize(
    "layout",
    [
        "acme-core==%s \\\r\n    {}\r\n    # via x\r\n",
        "acme-core[x]==%s {}  # why\n",
        "acme-core==%s {} --config-settings a=b\n",
        "acme-core==%s\\\n {}\nb==1 --hash=sha256:aa\n",
    ],
)
def test_hashes_are_replaced_in_the_same_layout(tmp_path, layout):
    gap = layout.partition("%s")[2].partition("{}")[0]

    def saved(version, digests):
        return (layout % version).format(gap.join(f"--hash=sha256:{digest}" for digest in digests)).encode()

    root = lay(tmp_path, {"requirements.txt": saved("1", ["aa", "bb"])})
    release = Release("2", hashes=("sha256:ee", "sha256:cc", "sha256:dd"))
    assert edit(root, release) == {"requirements.txt": saved("2", ["cc", "dd", "ee"])}


def test_a_compiled_pin_moves_with_its_input(tmp_path):
    root = lay(tmp_path, {"requirements.in": "acme-core>=1,<2\n", "requirements.txt": "acme-core==1.4\n"})
    assert edit(root, Release("1.5")) == {"requirements.txt": b"acme-core==1.5\n"}
    assert edit(root, Release("2.1")) == {
        "requirements.in": b"acme-core>=1,<3\n",
        "requirements.txt": b"acme-core==2.1\n",
    }


def test_an_option_between_hashes_stays(tmp_path):
    root = lay(tmp_path, {"requirements.txt": "acme-core==1 --hash=sha256:aa -Ca=b --hash=sha256:bb\n"})
    edited = edit(root, Release("2", hashes=("sha256:cc",)))
    assert edited == {"requirements.txt": b"acme-core==2 --hash=sha256:cc -Ca=b\n"}


def test_a_compiled_pin_that_is_behind_its_input_moves_too(tmp_path):
    root = lay(tmp_path, {"requirements.in": "acme-core==1.5\n", "requirements.txt": "acme-core==1.4\n"})
    assert set(edit(root, Release("2")).items()) == {
        ("requirements.in", b"acme-core==2\n"),
        ("requirements.txt", b"acme-core==2\n"),
    }


def test_a_compiled_pin_takes_its_own_target_and_not_a_namesakes(tmp_path):
    files = {"requirements-docs.txt": "a==1\nb==1\n"}
    for name in ("requirements-old", "requirements-new"):
        files |= {f"{name}.in": "a\n", f"{name}.txt": "a==1\nb==1\n"}
    [project] = read_repository(lay(tmp_path, files)).projects
    versions = {"old": "2", "new": "3", "docs": "4"}
    targets = {one: Release(versions[Path(one.file).stem.partition("-")[2]]) for one in project.dependencies}
    assert manifests.edit(tmp_path, project, targets) == {
        f"requirements-{name}.txt": f"a=={version}\nb=={version}\n".encode()
        for name, version in versions.items()
    }


def test_each_marker_has_its_own_line(tmp_path):
    text = "a==1; python_version < '3.10'\na==1; python_version >= '3.10'\n"
    [project] = read_repository(lay(tmp_path, {"requirements.txt": text})).projects
    edited = manifests.edit(tmp_path, project, {project.dependencies[1]: Release("2")})
    assert edited == {"requirements.txt": b"a==1; python_version < '3.10'\na==2; python_version >= '3.10'\n"}


def test_a_library_keeps_its_lower_bound_for_its_users_only(tmp_path):
    text = '[build-system]\n[project]\ndependencies=["acme-core{}"]\n[dependency-groups]\ndev=["acme-core{}"]'
    root = lay(tmp_path, {"pyproject.toml": text.format("~=1.4", "~=1.4")})
    assert edit(root, Release("2.1.3")) == {"pyproject.toml": text.format(">=1.4,<3", "~=2.1").encode()}


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("requirements.txt", "acme-core==1 --hash=sha256:aa", "needs hashes"),
        ("requirements.txt", "acme-core!=2", "rules out"),
        ("setup.py", "setup(install_requires=['acme-core' '==1'])", "in pieces"),
    ],
)
def test_an_edit_that_would_be_wrong_is_refused(tmp_path, file, text, cause):
    with pytest.raises(UserError, match=f"{file}:1 .*{cause}"):
        edit(lay(tmp_path, {file: text}), Release("2"))
