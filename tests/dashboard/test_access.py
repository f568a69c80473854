"""Every address, as each role and as nobody. An address that is missing from a table here fails."""

import re
from functools import partial
from types import SimpleNamespace

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from dashboard import accounts
from dashboard.api.root import api
from dashboard.models import Invitation, SingleSignOn, Token
from runs.models import Advisory, AuditEntry, Evaluation, Forge, Group, Job, Registry, Team
from tests.support import fleet

ROLES = ["nobody", "viewer", "outsider", "maintainer", "admin"]  # An outsider maintains another team's code.
# The lowest role that may, for each method. A method that is not listed must be refused, or only read.
GET = {
    "nobody": "health account_login openid_connect_login openid_connect_callback first-admin join metrics",
    "viewer": """inbox group group-progress runs run earlier stream transcript diff notes log-file
        transcript-file patch repositories readiness repository repository-groups repository-runs
        repository-pulls repository-settings packages package advisories advisory insights report settings
        account tokens api-reference openapi evals eval""",
    "outsider": "add",
    "admin": """pick general model policy forges registries registry sign-on status audit people person teams
        team""",
}
POST = {
    "nobody": "account_login first-admin join hook",
    "viewer": "account_logout account tokens revoke",
    "outsider": "add approve-many snooze-many reject-many retry upgrade-everywhere fix-everywhere",
    "maintainer": """approve reject snooze reconsider upgrade-group request-changes drop recreate cancel
        repository-settings preview import-policy upgrade scan sweep first-pass remove""",
    "admin": """sample pick general pause resume model policy preview-fleet forges disconnect registries
        registry remove-registry sign-on remove-sign-on people person withdraw teams team remove-team""",
}
API = {
    "viewer": """list_repositories get_repository list_dependencies list_groups get_group get_run list_events
        get_outcome get_patch
        list_runs list_pulls list_teams list_tokens revoke""",
    "outsider": "add_repository upgrade_everywhere fix_everywhere approve_many reject_many snooze_many retry",
    "maintainer": """configure remove_repository scan first_pass sweep upgrade save_policy extend_policy
        preview_policy approve reject snooze reconsider upgrade_group request_changes drop recreate cancel
        import_policy""",
    "admin": """pause save_fleet_policy preview_fleet_policy list_forges connect_forge import_repositories
        invite add_sample disconnect_forge get_settings change_general change_model change_sign_on
        remove_sign_on list_registries add_registry change_registry remove_registry add_team change_team
        remove_team list_people change_person make_password_link list_invitations withdraw
        list_audit_entries""",
}
# The operation that does what a button does, where its name is not the button's own.
TWINS = """add=add_repository sample=add_sample pick=import_repositories remove=remove_repository
    repository-settings=configure preview=preview_policy general=change_general resume=pause
    model=change_model policy=save_fleet_policy preview-fleet=preview_fleet_policy forges=connect_forge
    disconnect=disconnect_forge registries=add_registry registry=change_registry sign-on=change_sign_on
    people=invite person=change_person teams=add_team team=change_team"""
ONLY_IN_A_BROWSER = "account_login account_logout first-admin join account tokens hook"
FORM = {"commit": "c", "reason": "r", "text": "t", "name": "react", "policy": "", "group": "1:c"}
BODY = FORM | {"location": "https://git.example.com/a/b", "team": None, "branch": "", "bot_mode": "watch"}
BODY |= {"ecosystem": "python", "commits": {}, "ids": [], "paused": True, "note": "n", "role": "viewer"}
BODY |= {"teams": [], "active": True}


def lowest(table):
    return {name: role for role, names in table.items() for name in names.split()}


def addresses(patterns=None, prefix="/"):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if not isinstance(pattern, URLResolver):
            yield pattern.name, prefix + str(pattern.pattern)
        elif pattern.namespace != "api":
            yield from addresses(pattern.url_patterns, prefix + str(pattern.pattern))


def operations():
    document = api.get_openapi_schema()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            body = operation.get("requestBody", {}).get("content", {}).get("application/json")
            schema = body and document["components"]["schemas"][body["schema"]["$ref"].split("/")[-1]]
            name = operation["summary"].lower().replace(" ", "_")
            yield name, method, path, schema.get("required", []) if schema else []


@pytest.fixture
def things(db, serve_index):
    """One of everything. The forge and the provider are at a loopback server that knows neither."""
    nowhere = serve_index().env["GREENBUMP_OSV_URL"]
    [repository] = fleet.fill(1)
    group = fleet.repaired(repository)
    other = Team.objects.exclude(pk=repository.team_id).get()
    users = {role: fleet.person(role, role, [repository.team]) for role in ("viewer", "maintainer", "admin")}
    users["outsider"] = fleet.person("outsider", "maintainer", [other])
    link = accounts.invite(users["admin"], "someone", "viewer")
    ids = {
        "groups": group.pk,
        "runs": group.run_id,
        "evals": Evaluation.objects.create(run=group.run, model="m", k=1).pk,
        "import": (forge := Forge.objects.create(kind="gitea", url=nowhere, token="made-up").pk),
        "repositories": repository.pk,
        "forges": forge,
        "hooks": forge,
        "registries": Registry.objects.create(ecosystem="python", url=nowhere).pk,
        "sign-on": SingleSignOn.objects.create(name="Acme", issuer=nowhere, client_id="c").pk,
        "people": users["viewer"].pk,
        "invitations": Invitation.objects.get().pk,
        "teams": other.pk,
        "advisories": (advisory := Advisory.objects.first().pk),
        "fix": advisory,
    }
    dependency = repository.dependencies.first()
    values = {"ecosystem": dependency.ecosystem, "name": dependency.name, "secret": link.split("/")[-2]}
    values |= {"number": 0, "piece": 0, "provider_id": "sso"}
    return SimpleNamespace(users=users, ids=ids, values=values, nowhere=nowhere)


def fill_in(route, things):
    route = re.sub(r"([\w-]+)/(<\w+:pk>|\{\w+\})", lambda match: f"{match[1]}/{things.ids[match[1]]}", route)
    return re.sub(r"<\w+:(\w+)>", lambda match: str(things.values[match[1]]), route)


def trace():
    return AuditEntry.objects.count(), Job.objects.count()


def outcome(send, path, data):
    """The answer, and whether anything was done. It is then undone."""
    with transaction.atomic():
        before, response = trace(), send(path, data)
        acted = trace() != before
        transaction.set_rollback(True)
    return response, acted


def test_the_tables_cover_every_address():
    assert {name for name, _ in addresses()} == {*lowest(GET), *lowest(POST)}
    assert sorted(name for name, *_ in operations()) == sorted(lowest(API))


def test_the_api_covers_what_the_buttons_do():
    twins = dict(pair.split("=") for pair in TWINS.split())
    buttons = set(lowest(POST)) - set(ONLY_IN_A_BROWSER.split())
    needed = {twins.get(name, name.replace("-", "_")): lowest(POST)[name] for name in buttons}
    assert needed == {name: lowest(API).get(name) for name in needed}


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("method", ["get", "post"])
def test_pages(things, role, method):
    table, user, wrong = lowest(GET if method == "get" else POST), things.users.get(role), []
    accounts.create_token(user or things.users["viewer"], "own")
    things.ids["tokens"] = Token.objects.get().pk
    for name, route in addresses():
        client = Client()
        if user:
            client.force_login(user)
        response, acted = outcome(getattr(client, method), fill_in(route, things), FORM)
        to_login = response.get("Location", "").startswith(f"{reverse('account_login')}?next=")
        if name not in table:
            right = not acted and response.status_code < 500
        elif ROLES.index(role) < ROLES.index(table[name]):
            right = not acted and (response.status_code == 403 if user else to_login)
        else:
            special = {"first-admin": [404], "hook": [403], "metrics": [200 if user else 401]}
            expected = special.get(name, [200, 204, 302])
            right = response.status_code in expected and not to_login
        if not user and "nobody" not in (lowest(GET).get(name), lowest(POST).get(name)):
            right &= to_login
        if not right:
            wrong.append((name, response.status_code, acted))
    assert wrong == []


def test_each_decision_and_setting_is_in_the_audit_log(client, things):
    """The other forms need more fields, and their own tests look at the log."""
    names = """approve reject snooze reconsider upgrade-group request-changes reject-many snooze-many sweep
        first-pass remove repository-settings pause resume policy disconnect remove-registry remove-sign-on
        withdraw teams team remove-team tokens upgrade-everywhere fix-everywhere"""
    group, routes = Group.objects.get(pk=things.ids["groups"]), dict(addresses())
    client.force_login(things.users["admin"])
    form, silent = FORM | {"commit": group.run.commit, "group": f"{group.pk}:"}, []
    for name in names.split():
        AuditEntry.objects.all().delete()
        with transaction.atomic():
            client.post(fill_in(routes[name], things), form)
            silent += [name] * (not AuditEntry.objects.filter(actor="admin"))
            transaction.set_rollback(True)
    assert silent == []


@pytest.mark.parametrize("role", ROLES)
def test_api(client, things, role):
    user, wrong = things.users.get(role), []
    client.force_login(things.users["admin"])  # A cookie must count for nothing here.
    headers = {"Authorization": f"Bearer {accounts.create_token(user, 'test') if user else 'gb_unknown'}"}
    things.ids["tokens"] = Token.objects.get().pk if user else 0
    for name, method, path, fields in operations():
        body = {field: (BODY | {"kind": "gitea", "url": things.nowhere})[field] for field in fields}
        send = partial(getattr(client, method), content_type="application/json", headers=headers)
        response, acted = outcome(send, fill_in(path, things), body)
        if ROLES.index(role) < ROLES.index(lowest(API)[name]):
            right = not acted and response.status_code == (403 if user else 401)
        else:
            right = response.status_code in (200, 201, 202, 204, 400)
        if not right:
            wrong.append((name, response.status_code, response.text[:200]))
    assert wrong == []


def test_every_form_needs_its_csrf_token(things):
    client = Client(enforce_csrf_checks=True)
    client.force_login(things.users["admin"])
    things.ids["tokens"] = 1
    answers = {name: client.post(fill_in(route, things), FORM) for name, route in addresses()}
    assert [name for name, answer in answers.items() if "form is out of date" not in answer.text] == ["hook"]


def test_nobody_revokes_anothers_token(client, things):
    accounts.create_token(things.users["admin"], "theirs")
    client.force_login(things.users["viewer"])
    assert client.post(reverse("revoke", args=[Token.objects.get().pk])).status_code == 404


def test_only_admins_add_local_paths(client, things, tmp_path):
    client.force_login(things.users["maintainer"])
    assert client.post(reverse("add"), {"location": str(tmp_path)}).status_code == 403
