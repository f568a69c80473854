import hmac
import json

import pytest

from runs.forges.values import Refused
from runs.forges.webhooks import from_gitea, from_github, from_gitlab
from tests.support.forges import openapi

SECRET = "made-up-secret"


def signature(body):
    return hmac.new(SECRET.encode(), body, "sha256").hexdigest()


def github(name, body, signed=None):
    headers = {"X-GitHub-Event": name, "X-Hub-Signature-256": f"sha256={signature(signed or body)}"}
    return from_github(headers, body, SECRET)


def gist(event):
    return event.kind, event.number, event.branch, event.commit


@pytest.mark.parametrize(
    ("name", "described", "payload", "wanted"),
    [
        ("push", "push", {"ref": "refs/heads/a/b", "after": "c1"}, ("push", None, "a/b", "c1")),
        ("push", "push", {"ref": "refs/tags/v1", "after": "c1"}, ("push", None, "", "c1")),
        ("status", "status", {"sha": "c1"}, ("check", None, "", "c1")),
        ("check_run", "check-run-completed", {"check_run": {"head_sha": "c1"}}, ("check", None, "", "c1")),
        ("issue_comment", "issue-comment-created", {"issue": {"number": 3}}, ("other", None, "", "")),
        (
            "pull_request",
            "pull-request-closed",
            {"pull_request": {"number": 3, "head": {"ref": "a", "sha": "c1"}}},
            ("pull", 3, "a", "c1"),
        ),
    ],
)
def test_githubs_events(name, described, payload, wanted):
    assert gist(github(name, json.dumps(openapi.webhook(described, payload)).encode())) == wanted


@pytest.mark.parametrize(
    ("payload", "wanted"),
    [
        ({"object_kind": "push", "ref": "refs/heads/a", "after": "c1"}, ("push", None, "a", "c1")),
        (
            {"object_kind": "pipeline", "object_attributes": {"iid": 9, "ref": "a", "sha": "c1"}},
            ("check", None, "a", "c1"),
        ),
        ({"object_kind": "note", "issue": {"iid": 3}}, ("other", None, "", "")),
        (
            {
                "object_kind": "merge_request",
                "object_attributes": {"iid": 3, "source_branch": "a", "last_commit": {"id": "c1"}},
            },
            ("pull", 3, "a", "c1"),
        ),
    ],
)
def test_gitlabs_events(payload, wanted):
    assert gist(from_gitlab({"X-Gitlab-Token": SECRET}, json.dumps(payload).encode(), SECRET)) == wanted


def test_forgejos_headers_are_read_and_a_delivery_without_an_id_gets_a_stable_one():
    def parse(body):
        return from_gitea({"X-Forgejo-Signature": signature(body), "X-Forgejo-Event": "push"}, body, SECRET)

    assert (
        parse(b"{}").kind == "push"
        and parse(b"{}").delivery == parse(b"{}").delivery != parse(b"{ }").delivery
    )


def test_a_changed_body_is_refused():
    with pytest.raises(Refused, match="signature"):
        github("push", b'{"after": "c2"}', signed=b'{"after": "c1"}')


@pytest.mark.parametrize("body", [b"payload=%7B%7D", b"[]", b"\xff"])
def test_a_signed_body_that_is_no_event_is_refused(body):
    with pytest.raises(Refused, match="JSON"):
        github("push", body)
