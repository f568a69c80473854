import base64

import pytest

from runs.ecosystems import configuration
from runs.ecosystems.registries import Registries, Registry
from runs.errors import UserError
from runs.home import home
from tests.support.repos import lay


@pytest.fixture(autouse=True)
def no_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in (
        "UV_DEFAULT_INDEX",
        "UV_INDEX_URL",
        "PIP_INDEX_URL",
        "npm_config_registry",
        "XDG_CONFIG_HOME",
    ):
        monkeypatch.delenv(name, raising=False)


def test_credentials_leave_the_url(monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:p%40ss@Corp.example:443/team/simple")
    registries, pair = Registries.from_env(), base64.b64encode(b"me:p@ss").decode()
    assert registries.default("python") == "https://corp.example/team/simple/"
    assert registries.access().credentials == {"https://corp.example/team/": f"Basic {pair}"}
    assert set(registries.secrets()) == {"p@ss", "p%40ss", pair}
    assert "ss" not in repr(registries.listed).replace("password", "")


@pytest.mark.parametrize(
    ("url", "header"),
    [
        ("https://corp.example/team/files/a.whl", "Bearer outer"),
        ("https://corp.example/team/inner/a", "Bearer inner"),
        ("https://corp.example/team-two/a", None),
        ("https://corp.example/team/%2e%2e/admin", None),
        ("http://corp.example/team/a", None),
        ("https://corp.example.org/team/a", None),
    ],
)
def test_credentials_go_only_under_their_prefix(url, header):
    outer = Registry("https://corp.example/team/simple", token="outer")
    inner = Registry("https://corp.example/team/inner", token="inner")
    assert Registries([outer, inner]).authorization(url) == header


def test_the_users_own_settings_are_found(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "abc")
    npmrc = "registry=https://mirror.example\n@acme:registry=https://corp.example/npm/\n//corp.example/:_authToken=${TOKEN}\n"
    lay(
        tmp_path,
        {".npmrc": npmrc, ".config/pip/pip.conf": "[global]\nindex-url = https://py.example/simple\n"},
    )
    registries = Registries.from_env()
    assert registries.default("python") == "https://py.example/simple/"
    assert registries.default("javascript") == "https://mirror.example/"
    assert registries.scopes() == {"@acme": "https://corp.example/npm/"}
    assert registries.authorization("https://corp.example/npm/x") == "Bearer abc"


def test_registries_toml_routes_private_names():
    text = 'hosts=["git.example"]\n[[registry]]\nurl="https://corp.example/simple"\necosystem="python"\nprivate=["Acme_*"]'
    lay(home(), {"registries.toml": text})
    registries = Registries.from_env()
    assert registries.candidates("python", "acme.core", [""]) == ("https://corp.example/simple/",)
    assert registries.route("javascript", "acme-core") is None
    assert registries.access().hosts == ("git.example",)


@pytest.mark.parametrize(
    "text",
    [
        "[[registry",
        "registry = 1",
        '[[registry]]\nulr="x"',
        '[[registry]]\nurl="corp"',
        '[[registry]]\nurl="https://a"\nprivate="a*"',
    ],
)
def test_a_wrong_registries_toml_is_refused(text):
    lay(home(), {"registries.toml": text})
    with pytest.raises(UserError):
        Registries.from_env()


@pytest.mark.parametrize("ecosystem", ["python", "javascript"])
def test_a_mirror_stands_in_for_the_public_registry(ecosystem):
    public = configuration.public(ecosystem)
    assert Registries().default(ecosystem) == public
    mirrored = Registries([Registry("https://mirror.example/", ecosystem, default=True)])
    assert mirrored.candidates(ecosystem, "a", [public]) == ("https://mirror.example/",)
    assert not mirrored.allows(public)


def test_the_python_indexs_former_address_means_the_default():
    public = configuration.public("python")
    assert Registries().candidates("python", "a", [public.replace(".", ".python.")]) == (public,)


def test_only_the_public_registrys_other_names_are_aliases():
    public = configuration.public("javascript")
    assert configuration.is_alias(public.replace(".org", ".com"))
    for url in (public.replace(".org", ".corp.example"), "https://npm.example.com/", "http://[broken"):
        assert not configuration.is_alias(url)


@pytest.mark.parametrize("ending", ["echo fresh", "exit 3"])
def test_a_token_command_runs_once(tmp_path, ending):
    registries = Registries(
        [Registry("https://corp.example/", token_command=f"echo >> {tmp_path}/runs; {ending}")]
    )
    for _ in range(2):
        if ending == "exit 3":
            with pytest.raises(UserError, match="exit code 3"):
                registries.access()
        else:
            assert registries.authorization("https://corp.example/a") == "Bearer fresh"
            assert "fresh" in registries.secrets()
    assert (tmp_path / "runs").read_text() == "\n"
