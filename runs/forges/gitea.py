"""Gitea and Forgejo."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from urllib.parse import quote, urljoin, urlsplit

from msgspec import Struct

from runs.forges import webhooks
from runs.forges.api import Api, absent
from runs.forges.client import segment
from runs.forges.hub import Hub, IdJson, NamedJson, PullJson, RepoJson, UserJson, at
from runs.forges.values import Checks, CheckState, CommitCheck, Event, Pull, Refused, Repo

STATES: dict[str, CheckState] = {"success": "passed", "skipped": "passed", "pending": "pending"}
EVENTS = ["push", "pull_request", "issue_comment", "status"]


class StatusJson(Struct):
    id: int
    context: str
    status: str
    target_url: str = ""
    description: str = ""


class BranchJson(Struct):
    enable_status_check: bool = False
    status_check_contexts: list[str] | None = None


class JobJson(Struct):
    id: int
    html_url: str


class ActionsJson(Struct):
    workflow_runs: list[IdJson] = []
    jobs: list[JobJson] = []


class Gitea(Hub):
    draft_prefix = "WIP: "

    def __init__(self, url: str, token: str) -> None:
        super().__init__(url, Api(f"{url}/api/v1", lambda _: f"token {token}", {"limit": 50}, {}))
        self._secret = token

    def repos(self, organisation: str | None = None) -> Sequence[Repo]:
        path = f"/orgs/{segment(organisation)}/repos" if organisation else "/user/repos"
        return [raw.value() for raw in self.api.items(path, list[RepoJson])]

    def checks(self, repo: str, commit: str, base: str | None = None) -> Checks:
        statuses = self.api.items(f"{at(repo)}/commits/{segment(commit)}/statuses", list[StatusJson])
        latest = {status.context: status for status in sorted(statuses, key=lambda status: status.id)}
        branch = self.api.get(f"{at(repo)}/branches/{quote(base)}", BranchJson) if base else BranchJson()
        patterns = branch.status_check_contexts or [] if branch.enable_status_check else []
        required = [
            name
            for pattern in patterns
            for name in [n for n in latest if fnmatchcase(n, pattern)] or [pattern]
        ]
        return Checks(
            commit, tuple(self._check(status, commit) for status in latest.values()), tuple(required)
        )

    def _check(self, status: StatusJson, commit: str) -> CommitCheck:
        return CommitCheck(
            name=status.context,
            state=STATES.get(status.status, "failed"),
            url=status.target_url and urljoin(self.url, status.target_url),
            summary=status.description,
            job=commit if "/actions/runs/" in status.target_url else "",
            skipped=status.status == "skipped",
        )

    def job_log(self, repo: str, check: CommitCheck) -> str:
        """A status names its job only by its page, so the job is sought among the commit's runs."""
        if check.job:
            with absent(403, 404):  # Only owners may list runs, and older servers have no API for them.
                for job in self._jobs(repo, check.job):
                    if urlsplit(job.html_url).path == urlsplit(check.url).path:
                        return self.api.log(f"{at(repo)}/actions/jobs/{job.id}/logs")
        return ""

    def _jobs(self, repo: str, commit: str) -> Iterator[JobJson]:
        path = f"{at(repo)}/actions/runs"
        for runs in self.api.pages(path, ActionsJson, {"head_sha": commit}):
            for run in runs.workflow_runs:
                for page in self.api.pages(f"{path}/{run.id}/jobs", ActionsJson):
                    yield from page.jobs

    def install_webhook(self, repo: str, url: str, secret: str) -> None:
        earlier = self._hooks(repo, url)  # They are replaced, since an edit leaves the old secret in place.
        config = {"url": url, "content_type": "json", "secret": secret}
        self.api.tell(
            "POST", f"{at(repo)}/hooks", {"type": "gitea", "active": True, "events": EVENTS, "config": config}
        )
        for hook in earlier:
            self.api.tell("DELETE", f"{at(repo)}/hooks/{hook}")

    def parse_webhook(self, headers: Mapping[str, str], body: bytes, secret: str) -> Event:
        return webhooks.from_gitea(headers, body, secret)

    def _token(self, repo: str) -> str:
        return self._secret

    def _identify(self) -> str:
        return self.api.get("/user", UserJson).login

    def _pull(self, raw: PullJson) -> Pull:
        pull = super()._pull(raw)
        return replace(pull, head=raw.head.label or pull.head)  # `ref` forgets a deleted branch's name.

    def _candidates(self, repo: str, head: str, base: str) -> Iterable[Pull]:
        """Gitea looks up only the oldest for a branch. Its lists, newest first, cannot filter by head."""
        oldest = None
        with absent(404):
            oldest = self._pull(self.api.get(f"{at(repo)}/pulls/{segment(base)}/{quote(head)}", PullJson))
        if oldest is None:
            self._repo(repo)  # The 404 may have meant the repository.
            return []
        if oldest.state == "open":
            return [oldest]
        for state in ("open", "closed"):
            for pull in self._pulls(repo, state=state):
                if pull.own_branch and (pull.head, pull.base) == (head, base):
                    return [pull]
        return [oldest]

    def _add_label(self, repo: str, number: int, label: str) -> None:
        path = f"{at(repo)}/issues/{number}/labels"
        if NamedJson(label) not in self.api.write("POST", path, {"labels": [label]}, list[NamedJson]):
            # An unknown name is ignored without a word.
            self.api.tell("POST", f"{at(repo)}/labels", {"name": label, "color": "#2da44e"})
            if NamedJson(label) not in self.api.write("POST", path, {"labels": [label]}, list[NamedJson]):
                raise Refused("The forge ignored it. Add it by hand.")

    def _may_push(self, repo: str, login: str) -> bool:
        with absent(403, 404):
            return self._has_write_role(repo, login)
        # Only admins may ask that. Assignees are writers, but for teams' readers, so teams are left out.
        assignees = {user.login for user in self.api.get(f"{at(repo)}/assignees", list[UserJson])}
        direct = (user.login for user in self.api.items(f"{at(repo)}/collaborators", list[UserJson]))
        return login in assignees and (login.lower() == repo.partition("/")[0].lower() or login in direct)
