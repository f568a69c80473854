"""The part of GitHub's API that Gitea and Forgejo copy."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from msgspec import Struct

from runs.forges.client import Client, segment
from runs.forges.values import Comment, Proposal, Pull, PullState, Repo


class UserJson(Struct):
    id: int
    login: str


class NamedJson(Struct):
    name: str


class RepoJson(Struct):
    full_name: str
    clone_url: str
    private: bool
    fork: bool
    archived: bool = False

    def value(self) -> Repo:
        return Repo(self.full_name, self.clone_url, self.private, self.archived, self.fork)


class IdJson(Struct):
    id: int


class SideJson(Struct):
    ref: str
    sha: str
    label: str | None = None
    repo: IdJson | None = None  # None once a fork is deleted.


class PullJson(Struct):
    number: int
    html_url: str
    title: str
    state: str
    head: SideJson
    base: SideJson
    created_at: datetime
    body: str | None = None
    user: UserJson | None = None
    draft: bool = False
    labels: list[NamedJson] | None = None
    merge_commit_sha: str | None = None
    merged_at: datetime | None = None
    closed_at: datetime | None = None
    updated_at: datetime | None = None


class CommentJson(Struct):
    id: int
    body: str = ""
    user: UserJson | None = None

    def value(self) -> Comment:
        return Comment(self.id, self.user.login if self.user else "", self.body)


class HookJson(Struct):
    id: int
    config: dict[str, object]


class PermissionJson(Struct):
    permission: str


def at(repo: str) -> str:
    owner, _, name = repo.partition("/")
    return f"/repos/{segment(owner)}/{segment(name)}"


class Hub(Client):
    def pull(self, repo: str, number: int) -> Pull:
        return self._pull(self.api.get(f"{at(repo)}/pulls/{number}", PullJson))

    def open_pulls(self, repo: str) -> Sequence[Pull]:
        return list({pull.number: pull for pull in self._pulls(repo, state="open")}.values())

    def close_pull(self, repo: str, number: int) -> None:
        if self.pull(repo, number).state == "open":
            self.api.tell("PATCH", f"{at(repo)}/pulls/{number}", {"state": "closed"})

    def _pulls(self, repo: str, **query: str) -> Iterable[Pull]:
        return map(self._pull, self.api.items(f"{at(repo)}/pulls", list[PullJson], query))

    def _pull(self, raw: PullJson) -> Pull:
        state: PullState = "merged" if raw.merged_at else "open" if raw.state == "open" else "closed"
        return Pull(
            number=raw.number,
            url=raw.html_url,
            title=re.sub(r"(?i)^(WIP:|\[WIP\]) *", "", raw.title) if self.draft_prefix else raw.title,
            body=raw.body or "",
            author=raw.user.login if raw.user else "",
            state=state,
            own_branch=raw.head.repo is not None and raw.head.repo == raw.base.repo,
            head=raw.head.ref,
            head_commit=raw.head.sha,
            base=raw.base.ref,
            opened=raw.created_at,
            draft=raw.draft,
            labels=tuple(label.name for label in raw.labels or ()),
            merge_commit=raw.merge_commit_sha if state == "merged" else None,  # Else it is a test merge.
            closed=None if state == "open" else raw.merged_at or raw.closed_at,
            changed=raw.updated_at,
        )

    def _repo(self, repo: str) -> Repo:
        return self.api.get(at(repo), RepoJson).value()

    def _create_pull(self, repo: str, proposal: Proposal) -> Pull:
        wish = {name: getattr(proposal, name) for name in ("head", "base", "title", "body", "draft")}
        return self._pull(self.api.write("POST", f"{at(repo)}/pulls", wish, PullJson))

    def _edit_pull(self, repo: str, number: int, title: str, body: str) -> Pull:
        wish = {"title": title, "body": body}
        return self._pull(self.api.write("PATCH", f"{at(repo)}/pulls/{number}", wish, PullJson))

    def _ask_review(self, repo: str, number: int, reviewer: str) -> None:
        organisation, _, name = reviewer.removeprefix("@").rpartition("/")
        wish = {"team_reviewers" if organisation else "reviewers": [name]}
        self.api.tell("POST", f"{at(repo)}/pulls/{number}/requested_reviewers", wish)

    def _thread(self, repo: str, number: int, on_issue: bool) -> str:
        return f"{at(repo)}/issues/{number}/comments"

    def _comments(self, thread: str) -> Iterable[Comment]:
        return (raw.value() for raw in self.api.items(thread, list[CommentJson]))

    def _save_comment(self, repo: str, thread: str, existing: int | None, text: str) -> Comment:
        method, path = ("PATCH", f"{at(repo)}/issues/comments/{existing}") if existing else ("POST", thread)
        return self.api.write(method, path, {"body": text}, CommentJson).value()

    def _has_write_role(self, repo: str, login: str) -> bool:
        role = self.api.get(f"{at(repo)}/collaborators/{segment(login)}/permission", PermissionJson)
        return role.permission in ("write", "admin", "owner")

    def _hooks(self, repo: str, url: str) -> list[int]:
        hooks = self.api.items(f"{at(repo)}/hooks", list[HookJson])
        return [hook.id for hook in hooks if hook.config.get("url") == url]
