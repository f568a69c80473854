import pytest

from runs.forges.addresses import repo_name, web_address
from runs.forges.connect import connect
from runs.forges.values import Credentials, Refused

TOKEN = Credentials(" made-up-token\n")


@pytest.mark.parametrize(
    ("site", "clone_url", "name"),
    [
        ("https://git.test", "https://git.test/Acme/App.git", "Acme/App"),
        ("https://Git.test/api/v4/", " https://me:pw@GIT.test:443/acme/sub/app/ ", "acme/sub/app"),
        ("https://git.test", "git@git.test:acme/app.js.git", "acme/app.js"),
        ("https://git.test:3000/forge", "ssh://git@git.test:2222/acme/app", "acme/app"),
        ("https://git.test/forge", "https://git.test/forge/acme/.github.git", "acme/.github"),
        ("https://git.test/forge", "https://git.test/forgery/acme/app.git", None),
        ("https://git.test", "https://git.test.other.test/acme/app", None),
        ("https://git.test", "https://git.test@other.test/acme/app", None),
        ("https://git.test", "http://git.test/acme/app", None),
        ("https://git.test", "https://git.test:8443/acme/app", None),
        ("https://git.test", "https://git.test/acme/../app", None),
        ("https://git.test", "https://git.test/acme", None),
        ("https://git.test", "https://git.test:port/acme/app", None),
        ("https://git.test", "/srv/acme/app", None),
    ],
)
def test_a_clone_url_names_a_repository_only_on_this_forge(site, clone_url, name):
    assert repo_name(web_address(site), clone_url) == name


@pytest.mark.parametrize(
    ("kind", "url", "credentials", "words"),
    [
        ("svn", "https://git.test", TOKEN, "kind of forge"),
        ("gitea", "git.test", TOKEN, "address"),
        ("gitea", "https://git.test:port", TOKEN, "address"),
        ("gitea", "https://me:pw@git.test", TOKEN, "without a password"),
        ("gitea", "https://git.test", Credentials("a\nb"), "stray characters"),
        ("gitlab", "https://git.test", Credentials(app_id="1", private_key="k"), "token is missing"),
    ],
)
def test_bad_settings_are_refused_with_a_remedy(kind, url, credentials, words):
    with pytest.raises(Refused, match=words):
        connect(kind, url, credentials)
