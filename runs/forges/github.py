"""GitHub and GitHub Enterprise, with a token or as an App."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from urllib.parse import urlsplit

from msgspec import Struct

from runs.forges import github_checks, webhooks
from runs.forges.api import Api, absent
from runs.forges.client import segment
from runs.forges.github_app import App
from runs.forges.hub import Hub, RepoJson, UserJson, at
from runs.forges.values import Checks, CommitCheck, Credentials, Event, Pull, Repo

# Later versions of the API leave a pull request's merge commit out.
HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
PAGE = {"per_page": 100}
EVENTS = ["push", "pull_request", "issue_comment", "status", "check_run", "workflow_run"]


class InstalledJson(Struct):
    repositories: list[RepoJson]


class LoginJson(Struct):
    login: str


class ViewerJson(Struct):
    data: dict[str, LoginJson]


def api_url(url: str) -> str:
    host = urlsplit(url).netloc
    return f"https://api.{host}" if host == "github.com" or host.endswith(".ghe.com") else f"{url}/api/v3"


class GitHub(Hub):
    def __init__(self, url: str, credentials: Credentials) -> None:
        super().__init__(url, Api(api_url(url), self._authorization, PAGE, HEADERS, self._installation))
        self._secret = credentials.token
        self._app = None if credentials.token else App(api_url(url), credentials, HEADERS)

    def close(self) -> None:
        super().close()
        if self._app:
            self._app.api.close()

    def repos(self, organisation: str | None = None) -> Sequence[Repo]:
        if self._app or self._installed():
            prefix = f"{organisation.lower()}/" if organisation else ""
            owners = self._app.accounts() if self._app else [""]
            chosen = [owner for owner in owners if not (owner and prefix) or prefix == f"{owner}/"]
            found = [repo for owner in chosen for repo in self._installed_repos(owner)]
            return [repo for repo in found if repo.name.lower().startswith(prefix)]
        path = f"/orgs/{segment(organisation)}/repos" if organisation else "/user/repos"
        return [raw.value() for raw in self.api.items(path, list[RepoJson], {"sort": "full_name"})]

    def checks(self, repo: str, commit: str, base: str | None = None) -> Checks:
        return github_checks.read(self.api, repo, commit, base)

    def job_log(self, repo: str, check: CommitCheck) -> str:
        return self.api.log(f"{at(repo)}/actions/jobs/{segment(check.job)}/logs") if check.job else ""

    def install_webhook(self, repo: str, url: str, secret: str) -> None:
        hooks = self._hooks(repo, url)
        method, path = ("PATCH", f"hooks/{hooks[0]}") if hooks else ("POST", "hooks")
        config = {"url": url, "content_type": "json", "secret": secret}
        self.api.tell(method, f"{at(repo)}/{path}", {"active": True, "events": EVENTS, "config": config})

    def parse_webhook(self, headers: Mapping[str, str], body: bytes, secret: str) -> Event:
        return webhooks.from_github(headers, body, secret)

    def _installed_repos(self, owner: str) -> list[Repo]:
        """The address is the same for every installation, so each is asked through a client of its own."""
        with closing(Api(api_url(self.url), lambda _: f"Bearer {self._token(owner)}", PAGE, HEADERS)) as api:
            pages = api.pages("/installation/repositories", InstalledJson)
            return [raw.value() for page in pages for raw in page.repositories]

    def _authorization(self, url: str) -> str:
        return f"Bearer {self._token(self._installation(url))}"

    def _installation(self, url: str) -> str:
        """The account that an address belongs to. An App has a token and a rate limit for each."""
        owner = re.match(r"/repos/([^/]+)", url.removeprefix(api_url(self.url)))
        return owner[1].lower() if owner and self._app else ""

    def _token(self, repo: str) -> str:
        return self._app.token(repo.partition("/")[0]) if self._app else self._secret

    def _installed(self) -> bool:
        """The token is an installation's, such as a workflow's GITHUB_TOKEN, and so has no user."""
        return self._secret.startswith("ghs_")

    def _identify(self) -> str:
        if self._app:
            return self._app.login()
        if self._installed():
            return self._viewer()
        return self.api.get("/user", UserJson).login

    def _viewer(self) -> str:
        path = "/../graphql" if api_url(self.url).endswith("/v3") else "/graphql"
        return self.api.write("POST", path, {"query": "{viewer{login}}"}, ViewerJson).data["viewer"].login

    def _candidates(self, repo: str, head: str, base: str) -> Iterable[Pull]:
        owner = self._repo(repo).name.partition("/")[0]  # After a transfer, the old owner matches nothing.
        return self._pulls(repo, state="all", head=f"{owner}:{head}", base=base)

    def _add_label(self, repo: str, number: int, label: str) -> None:
        self.api.tell("POST", f"{at(repo)}/issues/{number}/labels", {"labels": [label]})

    def _may_push(self, repo: str, login: str) -> bool:
        with absent(403, 404):  # We may only read, or it is a bot or a deleted account.
            return self._has_write_role(repo, login)
        return False
