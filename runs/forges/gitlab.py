"""GitLab, whose merge requests are pull requests here."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from msgspec import Struct

from runs.forges import webhooks
from runs.forges.api import Api, absent
from runs.forges.client import Client, segment
from runs.forges.values import (
    Checks,
    CheckState,
    Comment,
    CommitCheck,
    Event,
    Proposal,
    Pull,
    PullState,
    Refused,
    Repo,
)

DEVELOPER = 30
PULL_STATES: dict[str, PullState] = {"merged": "merged", "closed": "closed"}
STATES: dict[str, CheckState] = {
    "success": "passed",
    "skipped": "passed",
    "failed": "failed",
    "canceled": "failed",
}
EVENTS = ("push_events", "merge_requests_events", "note_events", "pipeline_events")


class UserJson(Struct):
    id: int
    username: str
    access_level: int = 0


class ProjectJson(Struct):
    path_with_namespace: str
    http_url_to_repo: str
    visibility: str = "private"
    archived: bool = False
    forked_from_project: object = None
    only_allow_merge_if_pipeline_succeeds: bool | None = None

    def value(self) -> Repo:
        private, fork = self.visibility != "public", bool(self.forked_from_project)
        return Repo(self.path_with_namespace, self.http_url_to_repo, private, self.archived, fork)


class PipelineJson(Struct):
    sha: str


class CommitJson(Struct):
    parent_ids: list[str]


class RequestJson(Struct):
    iid: int
    web_url: str
    title: str
    state: str
    source_branch: str
    target_branch: str
    target_project_id: int
    created_at: datetime
    source_project_id: int | None = None
    sha: str | None = None
    description: str | None = None
    author: UserJson | None = None
    reviewers: list[UserJson] | None = None
    draft: bool = False
    labels: list[str] = []
    merge_commit_sha: str | None = None
    squash_commit_sha: str | None = None
    merged_at: datetime | None = None
    closed_at: datetime | None = None
    updated_at: datetime | None = None
    head_pipeline: PipelineJson | None = None  # Not in lists.

    def value(self) -> Pull:
        state = PULL_STATES.get(self.state, "open")
        landed = self.merge_commit_sha or self.squash_commit_sha or self.sha  # A fast-forward adds no commit.
        return Pull(
            number=self.iid,
            url=self.web_url,
            title=re.sub(r"(?i)^(Draft:|\[Draft\]|\(Draft\)) *", "", self.title),
            body=self.description or "",
            author=self.author.username if self.author else "",
            state=state,
            own_branch=self.source_project_id == self.target_project_id,
            head=self.source_branch,
            head_commit=self.sha or "",
            base=self.target_branch,
            opened=self.created_at,
            draft=self.draft,
            labels=tuple(self.labels),
            merge_commit=landed if state == "merged" else None,
            closed=None if state == "open" else self.merged_at or self.closed_at,
            changed=self.updated_at,
        )


class NoteJson(Struct):
    id: int
    body: str
    author: UserJson
    system: bool = False

    def value(self) -> Comment:
        return Comment(self.id, self.author.username, self.body)


class StatusJson(Struct):
    """A job, an outside service's status, or a pipeline."""

    id: int
    status: str
    name: str | None = None
    ref: str | None = None
    allow_failure: bool = False
    description: str | None = None
    target_url: str | None = None
    web_url: str | None = None

    def value(self) -> CommitCheck:
        tolerated = self.allow_failure and self.status in ("failed", "canceled", "manual")
        excused = tolerated or self.status == "skipped"
        return CommitCheck(
            name=self.name or "",
            state="passed" if excused else STATES.get(self.status, "pending"),
            url=self.target_url or self.web_url or "",
            summary=self.description or self.status,
            job=str(self.id),
            skipped=excused,
        )


class HookJson(Struct):
    id: int
    url: str


def at(repo: str, number: int | None = None) -> str:
    return f"/projects/{segment(repo)}" + (f"/merge_requests/{number}" if number else "")


class GitLab(Client):
    draft_prefix = "Draft: "

    def __init__(self, url: str, token: str) -> None:
        # Not PRIVATE-TOKEN: a log's redirect to object storage would carry that header along.
        super().__init__(url, Api(f"{url}/api/v4", lambda _: f"Bearer {token}", {"per_page": 100}, {}))
        self._secret = token

    def repos(self, organisation: str | None = None) -> Sequence[Repo]:
        path, query = "/projects", {"membership": "true"}
        if organisation:
            path = f"/groups/{segment(organisation)}/projects"
            query = {"include_subgroups": "true", "with_shared": "false"}
        return [raw.value() for raw in self.api.items(path, list[ProjectJson], query)]

    def pull(self, repo: str, number: int) -> Pull:
        return self.api.get(at(repo, number), RequestJson).value()

    def open_pulls(self, repo: str) -> Sequence[Pull]:
        return list({pull.number: pull for pull in self._pulls(repo, state="opened")}.values())

    def close_pull(self, repo: str, number: int) -> None:
        self.api.tell("PUT", at(repo, number), {"state_event": "close"})

    def checks(self, repo: str, commit: str, base: str | None = None) -> Checks:
        commits = [commit, *self._merged_results(repo, commit)]
        jobs = [
            found
            for one in commits
            for found in self._latest(f"{at(repo)}/repository/commits/{segment(one)}/statuses")
        ]
        # A pipeline's own state also covers its child pipelines and the stages not yet listed.
        pipelines = [
            replace(found, name="pipeline", job="")
            for one in commits
            for found in self._latest(f"{at(repo)}/pipelines", sha=one)
        ]
        demanded = base and self.api.get(at(repo), ProjectJson).only_allow_merge_if_pipeline_succeeds
        return Checks(commit, (*jobs, *pipelines), ("pipeline",) if demanded else ())

    def _merged_results(self, repo: str, commit: str) -> Iterable[str]:
        """A merged-results pipeline runs on a trial merge, which counts if this very commit is its parent."""
        commits = f"{at(repo)}/repository/commits"
        for listed in self.api.items(f"{commits}/{segment(commit)}/merge_requests", list[RequestJson]):
            if (listed.state, listed.sha) == ("opened", commit):
                run = self.api.get(at(repo, listed.iid), RequestJson).head_pipeline
                with absent(404):  # A trial merge that has been replaced is pruned in time.
                    if run and run.sha != commit:
                        parents = self.api.get(f"{commits}/{segment(run.sha)}", CommitJson).parent_ids
                        yield from [run.sha] * (commit in parents)

    def _latest(self, path: str, **query: str) -> list[CommitCheck]:
        found = sorted(self.api.items(path, list[StatusJson], query), key=lambda status: status.id)
        return list({(status.name, status.ref): status.value() for status in found}.values())

    def job_log(self, repo: str, check: CommitCheck) -> str:
        return self.api.log(f"{at(repo)}/jobs/{segment(check.job)}/trace") if check.job else ""

    def install_webhook(self, repo: str, url: str, secret: str) -> None:
        hooks = [hook.id for hook in self.api.items(f"{at(repo)}/hooks", list[HookJson]) if hook.url == url]
        method, path = ("PUT", f"hooks/{hooks[0]}") if hooks else ("POST", "hooks")
        self.api.tell(
            method, f"{at(repo)}/{path}", {"url": url, "token": secret, **dict.fromkeys(EVENTS, True)}
        )

    def parse_webhook(self, headers: Mapping[str, str], body: bytes, secret: str) -> Event:
        return webhooks.from_gitlab(headers, body, secret)

    def _token(self, repo: str) -> str:
        return self._secret

    def _identify(self) -> str:
        return self.api.get("/user", UserJson).username

    def _repo(self, repo: str) -> Repo:
        return self.api.get(at(repo), ProjectJson).value()

    def _pulls(self, repo: str, **query: str) -> Iterable[Pull]:
        return (raw.value() for raw in self.api.items(f"{at(repo)}/merge_requests", list[RequestJson], query))

    def _candidates(self, repo: str, head: str, base: str) -> Iterable[Pull]:
        return self._pulls(repo, state="all", source_branch=head, target_branch=base)

    def _create_pull(self, repo: str, proposal: Proposal) -> Pull:
        wish = {"source_branch": proposal.head, "target_branch": proposal.base}
        wish |= {"title": proposal.title, "description": proposal.body}
        return self.api.write("POST", f"{at(repo)}/merge_requests", wish, RequestJson).value()

    def _edit_pull(self, repo: str, number: int, title: str, body: str) -> Pull:
        wish = {"title": title, "description": body}
        return self.api.write("PUT", at(repo, number), wish, RequestJson).value()

    def _add_label(self, repo: str, number: int, label: str) -> None:
        self.api.tell("PUT", at(repo, number), {"add_labels": label})

    def _ask_review(self, repo: str, number: int, reviewer: str) -> None:
        member = self._member(repo, reviewer.removeprefix("@"))
        if member is None:
            raise Refused("The project has no such member. Name a user who is one.")
        ids = [user.id for user in self.api.get(at(repo, number), RequestJson).reviewers or ()]
        after = self.api.write("PUT", at(repo, number), {"reviewer_ids": [*ids, member.id]}, RequestJson)
        if member.id not in [user.id for user in after.reviewers or ()]:
            raise Refused("This GitLab plan allows one reviewer. Name only one.")

    def _thread(self, repo: str, number: int, on_issue: bool) -> str:
        return f"{at(repo)}/issues/{number}/notes" if on_issue else f"{at(repo, number)}/notes"

    def _comments(self, thread: str) -> Iterable[Comment]:
        notes = self.api.items(thread, list[NoteJson], {"sort": "asc"})
        return (note.value() for note in notes if not note.system)

    def _save_comment(self, repo: str, thread: str, existing: int | None, text: str) -> Comment:
        method, path = ("PUT", f"{thread}/{existing}") if existing else ("POST", thread)
        return self.api.write(method, path, {"body": text}, NoteJson).value()

    def _may_push(self, repo: str, login: str) -> bool:
        member = self._member(repo, login)
        return member is not None and member.access_level >= DEVELOPER

    def _member(self, repo: str, login: str) -> UserJson | None:
        members = self.api.items(f"{at(repo)}/members/all", list[UserJson], {"query": login})
        return next((member for member in members if member.username.lower() == login.lower()), None)
