"""A stand-in for GitHub Enterprise Server, held to GitHub's OpenAPI description."""

import hmac
import json
from datetime import UTC, datetime, timedelta

import httpx
import jwt

from tests.support.forges import openapi
from tests.support.forges.front import Response
from tests.support.forges.stage import NOW, USERS, WRITERS, Stage, route

REPO = "/repos/acme/app"
STATES = {"passed": "success", "failed": "failure", "pending": "pending"}


def user(login):
    return {"login": login, "id": USERS[login]}


class GitHubStage(Stage):
    kind, prefix = "github", "/api/v3"

    def __init__(self):
        super().__init__()
        self.jobs, self.workflows, self.rules = [], [], []
        self.storage = None  # Where logs are kept: another host.
        self.app_key, self.installations, self.token_minutes = None, {7: "Acme"}, 60

    def workflow(self, commit, conclusion, workflow_id=1):
        run = {
            "id": next(self.ids),
            "name": "CI",
            "head_sha": commit,
            "conclusion": conclusion,
            "event": "push",
        }
        self.workflows.append(run | {"workflow_id": workflow_id, "check_suite_id": run["id"]})
        return run["id"]

    def job(self, run, commit, name, conclusion):
        self.jobs.append(
            {"id": next(self.ids), "run_id": run, "head_sha": commit, "name": name, "conclusion": conclusion}
        )
        return self.jobs[-1]["id"]

    def failing_job(self, branch, log, storage):
        commit, self.storage = self.branch(branch), storage
        self.logs[self.job(self.workflow(commit, "failure"), commit, "test", "failure")] = log
        return commit

    def announce(self, note):
        issue = {"number": note["number"], "pull_request": {"html_url": f"{self.url}/pull/{note['number']}"}}
        said = {"comment": {"body": note["body"]}}
        event = {"issue": issue, "repository": {"full_name": self.repo}, "sender": user(note["author"])}
        for hook in self.hooks.values():
            body = json.dumps(openapi.webhook("issue-comment-created", event | said)).encode()
            signature = hmac.new(hook["config"]["secret"].encode(), body, "sha256").hexdigest()
            headers = {"X-GitHub-Event": "issue_comment", "X-GitHub-Delivery": f"delivery-{note['id']}"}
            if "issue_comment" in hook["events"]:
                headers["X-Hub-Signature-256"] = f"sha256={signature}"
                httpx.post(hook["config"]["url"], content=body, headers=headers, trust_env=False)

    def login(self, token):
        if self.app_key and token.count(".") == 2:
            jwt.decode(token, self.app_key, ["RS256"], issuer="42", options={"require": ["iat", "exp"]})
            return "app"
        return super().login(token)

    def dispatch(self, request):
        if request.path == "/api/graphql":
            return Response(200, {"data": {"viewer": {"login": request.login}}})
        assert request.headers["x-github-api-version"] == "2022-11-28"
        assert (request.login == "app") == request.path.startswith("/api/v3/app")
        operation = openapi.operation(request.method, request.path.removeprefix(self.prefix))
        openapi.check_request(operation, request)
        response = super().dispatch(request)
        if response.status < 300:
            response.body = openapi.reply(operation, response.status, response.body)
        return response

    def repository(self, name=Stage.repo):
        where = {"full_name": name, "clone_url": f"{self.url}/{name}.git", "html_url": f"{self.url}/{name}"}
        return where | {"default_branch": "main", "private": True, "fork": False, "archived": self.archived}

    def listed(self, pull):
        merged = pull.state == "merged"
        return {
            "number": pull.number,
            "html_url": f"{self.url}/{self.repo}/pull/{pull.number}",
            "title": pull.title,
            "body": pull.body or None,
            "user": user(pull.author),
            "state": "open" if pull.state == "open" else "closed",
            "head": {"ref": pull.head, "sha": self.branch(pull.head), "repo": {"id": 2 if pull.fork else 1}},
            "base": {"ref": pull.base, "sha": self.branch(pull.base), "repo": {"id": 1}},
            "draft": pull.draft,
            "labels": [{"name": name} for name in pull.labels],
            "created_at": NOW,
            "closed_at": None if pull.state == "open" else NOW,
            "merged_at": NOW if merged else None,
            "merge_commit_sha": self.branch(f"merge-{pull.number}" if merged else "trial"),
        }

    def comment(self, note):
        return {"id": note["id"], "body": note["body"], "user": user(note["author"]), "created_at": NOW}

    @route("GET /user")
    def get_me(self, request):
        if request.login.endswith("[bot]"):
            return Response(403, {"message": "Resource not accessible by integration"})
        return user(request.login) | {"user_view_type": "private"}

    @route("GET /app")
    def get_app(self, request):
        return {"slug": "app"}

    @route("GET /app/installations")
    def get_installations(self, request):
        return [
            {"id": number, "account": user("owner") | {"login": login}, "suspended_at": None}
            for number, login in self.installations.items()
        ]

    @route(r"POST /app/installations/(\d+)/access_tokens")
    def post_token(self, request, number):
        token, expiry = (
            f"ghs_{number}_{next(self.ids)}",
            datetime.now(UTC) + timedelta(minutes=self.token_minutes),
        )
        self.logins[token] = "app[bot]"
        return Response(201, {"token": token, "expires_at": expiry.isoformat()})

    @route("GET /installation/repositories")
    def get_installed(self, request):
        owner = self.installations[int(request.headers["authorization"].split("_")[1])]
        return {"repositories": [self.repository(f"{owner}/App")]}

    @route("GET /user/repos|GET /orgs/acme/repos")
    def get_repos(self, request):
        return [self.repository()]

    @route(f"GET {REPO}")
    def get_repo(self, request):
        return self.repository()

    @route(f"GET {REPO}/pulls")
    def get_pulls(self, request):
        query = request.query
        found = [
            pull
            for pull in reversed(self.pulls.values())
            if query.get("state", "open") in ("all", pull.state)
            and query.get("base", pull.base) == pull.base
            and query.get("head", "").partition(":")[2] in ("", pull.head)  # The owner's forks match too.
        ]
        return self.page(request, found, self.listed)

    @route(f"POST {REPO}/pulls")
    def post_pull(self, request):
        wish = request.json
        if self.is_open(wish["head"], wish["base"]) or len(wish["body"]) > 65_536:
            return Response(
                422, {"message": "Validation Failed", "errors": [{"message": "It exists, or is long"}]}
            )
        return Response(201, self.listed(self.add_pull(author=request.login, **wish)))

    @route(rf"GET {REPO}/pulls/(\d+)")
    def get_pull(self, request, number):
        pull = self.pulls.get(int(number))
        return self.listed(pull) if pull else Response(404, {})

    @route(rf"PATCH {REPO}/pulls/(\d+)")
    def patch_pull(self, request, number):
        vars(self.pulls[int(number)]).update(request.json)
        return self.get_pull(request, number)

    @route(rf"POST {REPO}/pulls/(\d+)/requested_reviewers")
    def post_reviewers(self, request, number):
        if not set(request.json["reviewers"]) <= WRITERS:
            return Response(422, {"message": "Reviews may only be requested from collaborators."})
        self.pulls[int(number)].reviewers += request.json["reviewers"]
        return Response(201, {})

    @route(rf"POST {REPO}/issues/(\d+)/labels")
    def post_labels(self, request, number):
        self.pulls[int(number)].labels += request.json["labels"]
        return []

    @route(rf"GET {REPO}/issues/(\d+)/comments")
    def get_comments(self, request, number):
        return self.page(
            request, [n for n in self.notes.values() if n["number"] == int(number)], self.comment
        )

    @route(rf"POST {REPO}/issues/(\d+)/comments")
    def post_comment(self, request, number):
        assert len(request.json["body"]) <= 65_536
        return Response(201, self.comment(self.say(int(number), request.login, request.json["body"])))

    @route(rf"PATCH {REPO}/issues/comments/(\d+)")
    def patch_comment(self, request, number):
        self.notes[int(number)] |= request.json
        return self.comment(self.notes[int(number)])

    @route(f"GET {REPO}/collaborators/(.+)/permission")
    def get_permission(self, request, login):
        return {"permission": "write" if login in WRITERS else "read"}

    @route(rf"GET {REPO}/commits/(\w+)/status")
    def get_status(self, request, commit):
        latest = {
            status["name"]: STATES[status["state"]] for status in self.statuses if status["commit"] == commit
        }
        statuses = [{"context": name, "state": state} for name, state in latest.items()]
        return self.page(
            request, statuses, wrap=lambda page: {"statuses": page, "total_count": len(statuses)}
        )

    @route(rf"GET {REPO}/commits/(\w+)/check-runs")
    def get_check_runs(self, request, commit):
        runs = [
            {name: job[name] for name in ("id", "name", "conclusion")}
            | {"check_suite": {"id": job["run_id"]}, "app": {"slug": "github-actions"}}
            for job in self.jobs
            if job["head_sha"] == commit
        ]
        return {"check_runs": runs}

    @route(f"GET {REPO}/actions/runs")
    def get_workflows(self, request):
        return {
            "workflow_runs": [run for run in self.workflows if run["head_sha"] == request.query["head_sha"]]
        }

    @route(rf"GET {REPO}/actions/runs/(\d+)/jobs")
    def get_jobs(self, request, run):
        return {"jobs": [job for job in self.jobs if job["run_id"] == int(run)]}

    @route(rf"GET {REPO}/actions/jobs/(\d+)/logs")
    def get_log(self, request, job):
        self.storage.handle = lambda request: Response(200, self.logs[int(job)].encode())
        return Response(302, headers={"Location": f"{self.storage.url}/log?signature=1"})

    @route(f"GET {REPO}/branches/(.+)")
    def get_branch(self, request, name):
        return {"protection": {"required_status_checks": {"contexts": self.required}}}

    @route(f"GET {REPO}/rules/branches/(.+)")
    def get_rules(self, request, name):
        checks = {"required_status_checks": [{"context": name} for name in self.rules]}
        return [{"type": "required_status_checks", "parameters": checks}] if self.rules else []

    @route(f"GET {REPO}/hooks")
    def get_hooks(self, request):
        return [
            {"id": number, "config": {"url": hook["config"]["url"]}} for number, hook in self.hooks.items()
        ]

    @route(f"POST {REPO}/hooks")
    def post_hook(self, request):
        self.hooks[next(self.ids)] = request.json
        return Response(201, {})

    @route(rf"PATCH {REPO}/hooks/(\d+)")
    def patch_hook(self, request, number):
        self.hooks[int(number)] = request.json
        return {}
