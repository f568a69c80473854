"""Checks that a webhook came from the forge, and cuts it down to an Event."""

import hashlib
import hmac
from collections.abc import Mapping
from typing import Any

import msgspec

from runs.forges.values import Event, EventKind, Refused

HUB_KINDS: dict[str, EventKind] = {
    "push": "push",
    "pull_request": "pull",
    "issue_comment": "comment",
    **dict.fromkeys(("status", "check_run", "check_suite", "workflow_run"), "check"),
}
GITLAB_KINDS: dict[str, EventKind] = {
    "push": "push",
    "merge_request": "pull",
    "note": "comment",
    "pipeline": "check",
}


class Payload:
    """JSON whose shape differs by event, read by dotted paths. The first that fits wins."""

    def __init__(self, body: bytes) -> None:
        try:
            self._data = msgspec.json.decode(body, type=dict[str, Any])
        except (ValueError, RecursionError):
            raise Refused("The webhook is not JSON. Set its content type to application/json.") from None

    def text(self, *paths: str) -> str:
        return next((value for value in map(self._at, paths) if isinstance(value, str) and value), "")

    def number(self, *paths: str) -> int | None:
        return next((value for value in map(self._at, paths) if isinstance(value, int)), None)

    def _at(self, path: str) -> object:
        value: object = self._data
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value


def from_github(headers: Mapping[str, str], body: bytes, secret: str) -> Event:
    _demand(secret, _header(headers, "x-hub-signature-256"), f"sha256={_signature(body, secret)}")
    return _hub_event(_header(headers, "x-github-event"), _header(headers, "x-github-delivery"), body)


def from_gitea(headers: Mapping[str, str], body: bytes, secret: str) -> Event:
    signature, name, delivery = (
        _header(headers, f"x-gitea-{part}", f"x-forgejo-{part}")
        for part in ("signature", "event", "delivery")
    )
    _demand(secret, signature, _signature(body, secret))
    return _hub_event(name, delivery, body)


def from_gitlab(headers: Mapping[str, str], body: bytes, secret: str) -> Event:
    _demand(secret, _header(headers, "x-gitlab-token"), secret)
    payload = Payload(body)
    kind = GITLAB_KINDS.get(payload.text("object_kind"), "other")
    number = payload.number("object_attributes.iid" if kind == "pull" else "merge_request.iid")
    return Event(
        delivery=_header(headers, "idempotency-key", "webhook-id") or hashlib.sha256(body).hexdigest(),
        kind="other" if kind == "comment" and number is None else kind,
        repo=payload.text("project.path_with_namespace"),
        number=number,
        branch=_branch(
            payload.text(
                "object_attributes.source_branch",
                "merge_request.source_branch",
                "object_attributes.ref",
                "ref",
            )
        ),
        commit=payload.text("object_attributes.last_commit.id", "object_attributes.sha", "after"),
    )


def _hub_event(name: str, delivery: str, body: bytes) -> Event:
    payload, kind = Payload(body), HUB_KINDS.get(name, "other")
    on_issue = kind == "comment" and not payload.text("issue.pull_request.html_url")
    return Event(
        delivery=delivery or hashlib.sha256(body).hexdigest(),
        kind="other" if on_issue else kind,
        repo=payload.text("repository.full_name"),
        number=None if on_issue else payload.number("pull_request.number", "issue.number"),
        branch=_branch(payload.text("pull_request.head.ref", f"{name}.head_branch", "ref")),
        commit=payload.text("pull_request.head.sha", f"{name}.head_sha", "after", "sha"),
    )


def _branch(ref: str) -> str:
    return "" if ref.startswith("refs/tags/") else ref.removeprefix("refs/heads/")


def _header(headers: Mapping[str, str], *names: str) -> str:
    lower = {name.lower(): value for name, value in headers.items()}
    return next((lower[name] for name in names if name in lower), "")


def _signature(body: bytes, secret: str) -> str:
    return hmac.new(secret.encode(), body, "sha256").hexdigest()


def _demand(secret: str, given: str, wanted: str) -> None:
    if not secret or not hmac.compare_digest(given.encode(errors="replace"), wanted.encode()):
        raise Refused("The webhook's signature is wrong. Install the webhook again.")
