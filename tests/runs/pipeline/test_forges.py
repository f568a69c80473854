import pytest

from runs.errors import UserError
from runs.models import Forge
from runs.pipeline import forges, repositories
from tests.support.forges.front import Front, Response
from tests.support.repos import git, make_repo

pytestmark = pytest.mark.django_db


@pytest.fixture
def site():
    with Front(lambda request: Response(200, {"id": 1, "username": "upgrader"})) as front:
        yield front.url


@pytest.fixture
def checkout(tmp_path, site):
    repo = make_repo(tmp_path / "repo", {"app.py": ""})
    git(repo, "remote", "add", "origin", f"{site}/acme/app.git")
    return repo


def as_ci_job(monkeypatch, url):
    for name, value in {"": "gitlab", "_URL": url, "_TOKEN": "made-up-token"}.items():
        monkeypatch.setenv(f"GREENBUMP_FORGE{name}", value)


def test_the_apis_address_stands_for_the_forges_own(site, checkout):
    repository = repositories.local_repository(checkout)
    for url in (f"{site}/api/v4/", site):
        forges.connect_forge(None, "gitlab", url, token="made-up-token")
    repository.refresh_from_db()
    assert (forges.upstream(repository).location, Forge.objects.count()) == (f"{site}/acme/app.git", 1)


def test_a_ci_job_may_name_the_apis_address_too(site, checkout, monkeypatch):
    as_ci_job(monkeypatch, f"{site}/api/v4")
    assert forges.upstream(repositories.local_repository(checkout)).location == f"{site}/acme/app.git"


def test_an_address_with_a_password_is_never_stored(site, checkout, monkeypatch):
    as_ci_job(monkeypatch, site.replace("//", "//me:made-up@"))
    with pytest.raises(UserError, match="without a password"):
        repositories.local_repository(checkout)
    assert not Forge.objects.exists()


def test_a_forge_whose_token_was_in_an_earlier_commands_environment_stops_no_later_one(site, checkout):
    with pytest.MonkeyPatch.context() as earlier:
        as_ci_job(earlier, f"{site}/elsewhere")
        forges.forge_from_env()
    assert repositories.local_repository(checkout).forge is None
