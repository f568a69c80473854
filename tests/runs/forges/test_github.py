import base64
from contextlib import closing

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from dashboard.bulk import import_from
from runs.forges.connect import connect
from runs.forges.github import api_url
from runs.forges.values import Credentials, RateLimited, Refused
from runs.pipeline import forges
from tests.support.forges.github import GitHubStage

COMMIT = "c0ffee" * 6 + "c0ff"


@pytest.fixture
def stage():
    stage = GitHubStage()
    with stage.front:
        yield stage


@pytest.fixture
def forge(stage):
    with closing(connect("github", stage.url, Credentials(stage.token))) as forge:
        yield forge


@pytest.fixture
def pem(stage):
    key = rsa.generate_private_key(65537, 2048)
    stage.app_key = key.public_key()
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL)
    return key.private_bytes(*form, serialization.NoEncryption()).decode().replace("\n", "\r\n")


@pytest.fixture
def app(stage, pem):
    with closing(connect("github", stage.url, Credentials(app_id="42", private_key=pem))) as app:
        yield app


def test_where_the_api_is():
    assert api_url("https://github.com") == "https://api.github.com"
    assert api_url("https://acme.ghe.com") == "https://api.acme.ghe.com"
    assert api_url("https://git.example.test") == "https://git.example.test/api/v3"


def test_an_app_signs_in_once_and_sees_its_installation(stage, app):
    assert app.whoami() == "app[bot]"
    assert [repo.name for repo in app.repos("acme")] == [app.check_push(stage.repo).name]
    assert base64.b64decode(app.git_authorization(stage.repo).split()[1]).startswith(b"x-access-token:ghs_7_")
    assert len(stage.front.writes()) == 1


def test_an_apps_token_is_renewed_before_it_expires(stage, app):
    stage.token_minutes = 5
    assert app.git_authorization(stage.repo) != app.git_authorization(stage.repo)


def test_an_app_uses_each_owners_own_installation(stage, app):
    stage.installations = {8: "Other", 7: "Acme"}
    assert [repo.name for repo in app.repos()] == ["Other/App", "Acme/App"]
    assert [repo.name for repo in app.repos("OTHER")] == ["Other/App"]
    app.open_pulls("acme/app")
    assert stage.front.requests[-1].headers["authorization"].startswith("Bearer ghs_7_")
    with pytest.raises(Refused, match="not installed on later"):
        app.git_authorization("Later/tool")
    stage.installations[9] = "Later"
    assert b":ghs_9_" in base64.b64decode(app.git_authorization("Later/tool").split()[1])


def test_one_connection_imports_every_installation_and_git_gets_each_ones_token(db, stage, pem):
    stage.installations = {8: "Other", 7: "Acme"}
    forge = forges.connect_forge(None, "github", stage.url, app_id="42", app_key=pem)
    remotes = {one.name: forges.upstream(one) for one in import_from(None, forge, None, None, None)}
    used = {
        name: base64.b64decode(one.authorization.split()[1]).split(b"_")[1] for name, one in remotes.items()
    }
    assert used == {"Other/App": b"8", "Acme/App": b"7"}


def test_one_installations_rate_limit_does_not_hold_up_another(stage, app):
    stage.installations = {8: "Other", 7: "Acme"}
    stage.front.fail("/repos/Other/", 403, headers={"Retry-After": "600"}, times=1)
    for _ in range(2):
        with pytest.raises(RateLimited):
            app.open_pulls("Other/App")
    assert app.open_pulls(stage.repo) == []


def test_an_app_needs_an_installation(stage, app):
    stage.installations = {}
    with pytest.raises(Refused, match="not installed anywhere"):
        app.repos()


def test_a_broken_private_key_is_named(stage):
    app = connect("github", stage.url, Credentials(app_id="42", private_key="oops"))
    with closing(app), pytest.raises(Refused, match="private key"):
        app.whoami()


def test_a_workflows_own_token_finds_its_login(stage):
    stage.logins["ghs_made_up"] = "app[bot]"
    with closing(connect("github", stage.url, Credentials("ghs_made_up"))) as forge:
        assert forge.whoami() == "app[bot]"


def test_polling_is_conditional(stage, forge):
    stage.add_pull("a")
    assert forge.open_pulls(stage.repo) == forge.open_pulls(stage.repo)
    stage.add_pull("b")
    assert len(forge.open_pulls(stage.repo)) == 2 and stage.front.statuses == [200, 304, 200]


@pytest.mark.parametrize(("conclusion", "state"), [(None, "pending"), ("startup_failure", "failed")])
def test_a_workflow_with_no_jobs_yet_stops_a_quick_check_from_counting_as_green(
    stage, forge, conclusion, state
):
    stage.status(COMMIT, "licence", "passed")
    stage.workflow(COMMIT, conclusion)
    assert forge.checks(stage.repo, COMMIT).state() == state


def test_a_superseded_run_is_ignored_but_another_workflows_namesake_is_not(stage, forge):
    stage.job(stage.workflow(COMMIT, "cancelled"), COMMIT, "test", "cancelled")
    stage.job(stage.workflow(COMMIT, "success"), COMMIT, "test", "success")
    assert forge.checks(stage.repo, COMMIT).state() == "passed"
    stage.job(stage.workflow(COMMIT, "failure", workflow_id=2), COMMIT, "test", "failure")
    assert forge.checks(stage.repo, COMMIT).state() == "failed"


def test_skipped_jobs_alone_are_not_green(stage, forge):
    stage.job(stage.workflow(COMMIT, "skipped"), COMMIT, "test", "skipped")
    assert forge.checks(stage.repo, COMMIT).state() == "pending"


def test_a_rulesets_checks_are_required_too(stage, forge):
    stage.required, stage.rules = ["lint"], ["lint", "tests"]
    assert forge.checks(stage.repo, COMMIT, "main").required == ("lint", "tests")


def test_a_token_without_check_runs_reads_actions_instead(stage, forge):
    job = stage.job(stage.workflow(COMMIT, "failure"), COMMIT, "test", "failure")
    stage.front.fail("check-runs", 403, {"message": "Resource not accessible by personal access token"})
    assert [(check.name, check.job) for check in forge.checks(stage.repo, COMMIT).results] == [
        ("test", str(job))
    ]
    stage.front.fail("actions/runs", 403)
    with pytest.raises(Refused):
        forge.checks(stage.repo, COMMIT)


def test_a_rate_limit_on_the_rules_does_not_read_as_no_rules(stage, forge):
    stage.front.fail("/rules/", 403, {"message": "You have exceeded a secondary rate limit."})
    with pytest.raises(RateLimited):
        forge.checks(stage.repo, COMMIT, "main")
