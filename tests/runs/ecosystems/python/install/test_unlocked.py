from base64 import b64encode
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from runs.ecosystems.installing import InstallError, Outage
from runs.ecosystems.python.install import installer
from runs.ecosystems.registries import Registries, Registry

COOLDOWN = datetime.now(UTC) - timedelta(days=3)
SETUP = """from setuptools import setup

setup(
    name="shop",
    version="1",
    py_modules=["shop"],
    install_requires=[
        "acme>=1,<2",
    ],
    extras_require={"test": ["other"], "docs": ["stuck"]},
)
"""


def test_a_pin_moves_and_nothing_else_does(rig):
    rig.start({"requirements.txt": "acme==1.0.0  # ours\r\nother==1.0.0\r\n"}, tools=["pytest"])
    before = rig.install()
    assert rig.bump({"acme": "2.0.0"}).notes == ()
    assert rig.files["requirements.txt"] == "acme==2.0.0  # ours\r\nother==1.0.0\r\n"
    assert rig.install() == before | {"acme": "2.0.0"}
    assert rig.run("python", "-c", "import acme; print(acme.VERSION)") == "2.0.0"


def test_an_environment_describes_its_packages_and_has_bytecode(rig):
    rig.start({"requirements.txt": "plugin==1.0.0\n", "app.py": "import plugin\n"}, tools=["pytest"])
    rig.install()
    found = {package.name: package for package in rig.environment.packages}
    assert (found["plugin"].modules, found["plugin"].requires) == (("plugin",), ("acme",))
    assert found["plugin"].license == "MIT"
    assert {"pytest", "_pytest"} <= set(found["pytest"].modules)
    assert "pytest" in found["pytest"].programs and found["pytest"].runtime
    loading = rig.run("python", "-v", "-c", "import plugin, pytest").splitlines()
    from_source = [line for line in loading if line.startswith("# code object from /greenbump/env")]
    assert from_source == []


def test_a_cached_install_asks_the_registry_nothing(rig, index):
    rig.start({"requirements.txt": "acme==1.0.0\n"})
    rig.install()
    asked = dict(index.counts)
    assert rig.install() == {"acme": "1.0.0"}
    assert dict(index.counts) == asked


def test_an_open_range_is_pinned_outside_the_tree(rig):
    rig.start({"requirements.txt": "acme\nother\n"}, held={"acme": "1.0.0", "other": "1.0.0"})
    assert rig.install() == {"acme": "1.0.0", "other": "1.0.0"}
    rig.bump({"acme": "2.0.0"})
    assert rig.files["requirements.txt"] == "acme\nother\n"
    assert rig.install() == {"acme": "2.0.0", "other": "1.0.0"}


def test_a_package_is_installed_editable_with_its_test_extra(rig):
    rig.start({"setup.py": SETUP, "shop.py": ""})
    rig.bump({"acme": "2.0.0"})
    assert '"acme>=1,<3"' in rig.files["setup.py"]
    rig.add("eager<2")
    assert '        "eager<2",\n        "acme' in rig.files["setup.py"]
    assert rig.install() == {"acme": "2.0.0", "eager": "1.0.0", "other": "1.1.0", "shop": "1"}
    assert rig.run("python", "-I", "-c", "import shop; print(shop.__file__)") == "/greenbump/tree/shop.py"


@pytest.mark.parametrize("plugin", ["plugin==1.0.0", "plugin"])
def test_a_companion_moves_by_the_least_needed(rig, plugin):
    rig.start({"requirements.txt": f"acme==1.0.0\n{plugin}\nother==1.0.0\n"}, held={"plugin": "1.0.0"})
    assert rig.bump({"acme": "2.0.0"}).notes == (
        "plugin moves from 1.0.0 to 1.1.0, which the upgrade needs.",
    )
    assert rig.install() == {"acme": "2.0.0", "plugin": "1.1.0", "other": "1.0.0"}


def test_a_cap_that_cannot_be_lifted_is_named_and_the_tree_is_left_alone(rig):
    rig.start({"requirements.txt": "acme==1.0.0\nstuck\nother\n"})
    space = rig.space()
    with pytest.raises(InstallError) as refusal:
        installer.bump(space, rig.setup, rig.pins, {"acme": "2.0.0"}, None)
    assert refusal.value.conflicts == ("stuck",)
    assert "\n" not in str(refusal.value)
    assert rig.read(space) == rig.files


@pytest.mark.parametrize("text", ["acme==1.0.0\n", "acme==2.0.0\nother\n"])
def test_an_install_fails_where_manifest_and_pins_disagree(rig, text):
    rig.start({"requirements.txt": "acme==1.0.0\n"})
    rig.bump({"acme": "2.0.0"})
    rig.files["requirements.txt"] = text
    with pytest.raises(InstallError):
        rig.install()


def test_a_held_package_is_taken_from_a_side_file_without_the_rest(rig):
    files = {"requirements.txt": "acme==2.0.0\n", "docs/requirements.txt": "other==1.0.0\nstuck\neager\n"}
    rig.start(files, held={"other": "", "stuck": ""})
    assert rig.install() == {"acme": "2.0.0", "other": "1.0.0"}
    rig.bump({"other": "1.1.0"})
    assert rig.files["docs/requirements.txt"] == "other==1.1.0\nstuck\neager\n"
    assert rig.install() == {"acme": "2.0.0", "other": "1.1.0"}


def test_a_newcomer_keeps_the_cooldown_where_it_can(rig):
    rig.start({"requirements.txt": "acme==1.0.0\n"})
    pins = rig.bump({"acme": "3.0.0"}, COOLDOWN)
    assert (pins.versions["fresh"], pins.notes) == (("1.0.0",), ())


def test_a_newcomer_that_must_be_young_is_named(rig):
    rig.start({"requirements.txt": "eager==1.0.0\n"})
    [note] = rig.bump({"eager": "2.0.0"}, COOLDOWN).notes
    assert note.startswith("fresh 1.1.0 is still within the cooldown")


def hashed(index, name, version):
    page = index.catalogue.simple_page(index.url, name)
    digest = page["files"][page["versions"].index(version)]["hashes"]["sha256"]
    return f"{name}=={version} \\\n    --hash=sha256:{digest}\n"


def test_a_file_with_hashes_stays_complete(rig, index):
    entry = partial(hashed, index)
    rig.start({"requirements.txt": "--require-hashes\n" + entry("acme", "1.0.0")}, tools=["other"])
    rig.bump({"acme": "3.0.0"})
    assert rig.files["requirements.txt"].endswith(entry("acme", "3.0.0") + entry("fresh", "1.1.0"))
    assert rig.install() == {"acme": "3.0.0", "fresh": "1.1.0", "other": "1.1.0"}
    rig.files["requirements.txt"] = entry("acme", "1.0.0").replace("1.0.0", "3.0.0")
    with pytest.raises(InstallError, match="Hash mismatch"):
        rig.install()


@pytest.mark.parametrize(
    ("runtime", "development", "after"),
    [
        (["acme", "other"], ["fresh"], [["acme", "other", "fresh"], ["fresh"]]),
        (["other"], ["acme"], [["other"], ["acme", "fresh"]]),
    ],
)
def test_a_new_package_joins_the_file_with_hashes_that_needs_it(rig, index, runtime, development, after):
    def text(names, **versions):
        return "".join(hashed(index, name, versions.get(name, "1.0.0")) for name in names)

    rig.start({"requirements.txt": text(runtime), "requirements-dev.txt": text(development)})
    pins = rig.bump({"acme": "3.0.0", "other": "1.1.0"})
    moved = {name: version for name, [version] in pins.versions.items()}
    written = [rig.files["requirements.txt"], rig.files["requirements-dev.txt"]]
    assert written == [text(names, **moved) for names in after]
    assert rig.install() == moved


def test_add_pins_like_its_neighbours_and_moves_what_is_there(rig):
    rig.start({"requirements.txt": "acme==1.0.0"})
    rig.add("other")
    rig.add("acme>=2")
    assert rig.files["requirements.txt"] == "acme==2.0.0\nother==1.1.0\n"
    assert rig.install() == {"acme": "2.0.0", "other": "1.1.0"}


def test_add_takes_only_one_plain_requirement(rig):
    rig.start({"requirements.txt": "acme==1.0.0\n"})
    for text in [
        "-e .",
        "./lib",
        "a @ http://127.0.0.1/a.whl",
        "a --pre",
        "a\nb",
        "a b",
        "a.whl",
        "",
        "a; x",
    ]:
        with pytest.raises(InstallError, match="one plain requirement"):
            rig.add(text)


def test_an_unlisted_index_is_an_outage_that_names_the_host(rig, serve_index):
    unlisted = serve_index()
    with pytest.raises(Outage, match=f"127.0.0.1:{unlisted.server_port}"):
        rig.start({"requirements.txt": f"--index-url {unlisted.url}/simple\nsynth-1\n"})


def test_a_registry_that_is_down_is_an_outage(make_rig, serve_index):
    gone = serve_index()
    gone.shutdown()
    gone.server_close()
    with pytest.raises(Outage):
        make_rig(Registries([Registry(f"{gone.url}/simple", "python", default=True)])).start(
            {"requirements.txt": "synth-1\n"}
        )


def test_a_private_name_comes_from_its_index_with_credentials_that_the_sandbox_never_sees(
    make_rig, serve_index
):
    public = serve_index({"pypi": {"corp-tools": [{"version": "9.0"}]}})
    spec = {"pypi": {"corp-tools": [{"version": "1.0"}, {"version": "2.0"}]}}
    private = serve_index(spec, authorization=f"Basic {b64encode(b'me:s3cret').decode()}")
    default = Registry(f"{public.url}/simple", "python", default=True)
    listed = Registry(f"{private.url}/simple", "python", "me", "s3cret", private=("corp-*",))
    rig = make_rig(Registries([default, listed]))
    rig.start({"requirements.txt": "corp-tools<2\n"})
    rig.bump({"corp-tools": "2.0"})
    assert rig.install() == {"corp-tools": "2.0"}
    assert public.requests == []
    assert not [
        p for p in rig.folder.rglob("*") if p.is_file() and not p.is_symlink() and b"s3cret" in p.read_bytes()
    ]

    with pytest.raises(Outage, match="corp-missing"):
        make_rig(rig.site.registries).start({"requirements.txt": "corp-missing\n"})
    assert public.requests == []

    wrong = make_rig(Registries([default, replace(listed, password="expired")]))
    with pytest.raises(Outage, match="credentials"):
        wrong.start({"requirements.txt": "corp-tools\ncorp-other\n"})
