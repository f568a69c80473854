"""A stand-in for GitLab, written from its API's documentation."""

import httpx

from tests.support.forges.front import Response
from tests.support.forges.stage import NOW, USERS, WRITERS, Stage, route

PROJECT = "/projects/acme%2Fapp"
REQUEST = rf"{PROJECT}/merge_requests/(\d+)"
STATES = {"passed": "success", "failed": "failed", "pending": "running"}


def user(login):
    return {"username": login, "id": USERS[login]}


class GitLabStage(Stage):
    kind, prefix = "gitlab", "/api/v4"

    def __init__(self):
        super().__init__()
        self.storage = None
        self.trial_merges = {}  # A merged-results pipeline's commit and its parents, by merge request.

    def failing_job(self, branch, log, storage):
        self.status(self.branch(branch), "test", "failed")
        self.logs[self.statuses[-1]["id"]], self.storage = log, storage
        return self.branch(branch)

    def announce(self, note):
        if note["number"] < 0:
            return
        event = {
            "object_kind": "note",
            "user": user(note["author"]),
            "project": {"path_with_namespace": self.repo},
            "object_attributes": {"id": note["id"], "note": note["body"], "noteable_type": "MergeRequest"},
            "merge_request": {"iid": note["number"], "source_branch": self.pulls[note["number"]].head},
        }
        for hook in self.hooks.values():
            if hook["note_events"]:
                headers = {"X-Gitlab-Token": hook["token"], "Idempotency-Key": f"delivery-{note['id']}"}
                httpx.post(hook["url"], json=event, headers=headers, trust_env=False)

    def shown(self, pull):
        merged = pull.state == "merged"
        return {
            "id": 9_000 + pull.number,
            "iid": pull.number,
            "web_url": f"{self.url}/{self.repo}/-/merge_requests/{pull.number}",
            "title": pull.title,
            "description": pull.body or None,
            "author": user(pull.author),
            "state": "opened" if pull.state == "open" else pull.state,
            "source_branch": pull.head,
            "target_branch": pull.base,
            "source_project_id": 2 if pull.fork else 1,
            "target_project_id": 1,
            "sha": self.branch(pull.head),
            "draft": pull.title.startswith("Draft: "),
            "labels": pull.labels,
            "reviewers": [user(login) for login in pull.reviewers],
            "merge_commit_sha": self.branch(f"merge-{pull.number}") if merged else None,
            "squash_commit_sha": None,
            "created_at": NOW,
            "merged_at": NOW if merged else None,
            "closed_at": NOW if pull.state == "closed" else None,
        }

    def note(self, note):
        return {"id": note["id"], "body": note["body"], "author": user(note["author"]), "created_at": NOW}

    @route("GET /user")
    def get_me(self, request):
        return user(request.login)

    @route("GET /projects|GET /groups/acme/projects")
    def get_projects(self, request):
        assert "true" in (request.query.get("membership"), request.query.get("include_subgroups"))
        return [self.get_project(request)]

    @route(f"GET {PROJECT}")
    def get_project(self, request):
        return {
            "path_with_namespace": self.repo,
            "http_url_to_repo": f"{self.url}/{self.repo}.git",
            "web_url": f"{self.url}/{self.repo}",
            "default_branch": "main",
            "visibility": "private",
            "archived": self.archived,
            "only_allow_merge_if_pipeline_succeeds": bool(self.required),
        }

    @route(f"GET {PROJECT}/merge_requests")
    def get_requests(self, request):
        query = request.query
        found = [
            pull
            for pull in reversed(self.pulls.values())
            if query.get("state", "all") in ("all", "opened" if pull.state == "open" else pull.state)
            and (query.get("source_branch", pull.head), query.get("target_branch", pull.base))
            == (pull.head, pull.base)
        ]
        return self.page(request, found, self.shown)

    @route(f"POST {PROJECT}/merge_requests")
    def post_request(self, request):
        head, base, title, body = (
            request.json[n] for n in ("source_branch", "target_branch", "title", "description")
        )
        if self.is_open(head, base):
            return Response(
                409, {"message": ["Another open merge request already exists for this source branch"]}
            )
        return Response(
            201, self.shown(self.add_pull(head, base=base, title=title, body=body, author=request.login))
        )

    @route(f"GET {REQUEST}")
    def get_request(self, request, number):
        pull = self.pulls.get(int(number))
        run = {"sha": self.trial_merges[int(number)][0]} if int(number) in self.trial_merges else None
        return (
            self.shown(pull) | {"head_pipeline": run} if pull else Response(404, {"message": "404 Not found"})
        )

    @route(rf"GET {PROJECT}/repository/commits/(\w+)")
    def get_commit(self, request, commit):
        return {"parent_ids": dict(self.trial_merges.values())[commit]}

    @route(rf"GET {PROJECT}/repository/commits/(\w+)/merge_requests")
    def get_requests_of_commit(self, request, commit):
        return [self.shown(pull) for pull in self.pulls.values() if self.branch(pull.head) == commit]

    @route(rf"(?:GET|POST) {PROJECT}/issues/(\d+)/notes")
    def issue_notes(self, request, number):
        """Issues are numbered apart from merge requests, so their notes are kept under negative numbers."""
        return (self.get_notes if request.method == "GET" else self.post_note)(request, -int(number))

    @route(f"PUT {REQUEST}")
    def put_request(self, request, number):
        pull, wish = self.pulls[int(number)], request.json
        pull.title, pull.body = wish.get("title", pull.title), wish.get("description", pull.body)
        pull.labels += wish["add_labels"].split(",") if "add_labels" in wish else []
        if "reviewer_ids" in wish:
            pull.reviewers = [login for login in USERS if USERS[login] in wish["reviewer_ids"]]
        if wish.get("state_event") == "close" and pull.state == "open":
            pull.state = "closed"
        return self.shown(pull)

    @route(f"GET {REQUEST}/notes")
    def get_notes(self, request, number):
        system = {"id": 1, "body": "added 1 commit", "author": user("bot"), "created_at": NOW, "system": True}
        notes = [system, *(self.note(note) for note in self.notes.values() if note["number"] == int(number))]
        return self.page(request, notes if request.query.get("sort") == "asc" else notes[::-1])

    @route(f"POST {REQUEST}/notes")
    def post_note(self, request, number):
        return Response(201, self.note(self.say(int(number), request.login, request.json["body"])))

    @route(rf"PUT {REQUEST}/notes/(\d+)")
    def put_note(self, request, number, note):
        self.notes[int(note)] |= request.json
        return self.note(self.notes[int(note)])

    @route(f"GET {PROJECT}/members/all")
    def get_members(self, request):
        found = [login for login in USERS if request.query["query"] in login]
        return [user(login) | {"access_level": 30 if login in WRITERS else 20} for login in found]

    @route(rf"GET {PROJECT}/repository/commits/(\w+)/statuses")
    def get_statuses(self, request, commit):
        statuses = [
            {"ref": "bump", "status": STATES.get(status["state"], status["state"])} | status
            for status in self.statuses
            if status["commit"] == commit
        ]
        return self.page(request, statuses)

    @route(f"GET {PROJECT}/pipelines")
    def get_pipelines(self, request):
        """GitLab can demand only a whole pipeline. Here it runs until each required job has reported."""
        names = {status["name"] for status in self.statuses if status["commit"] == request.query["sha"]}
        state = "success" if names >= set(self.required) else "running"
        return [{"id": 1, "ref": "bump", "status": state}] if names and self.required else []

    @route(rf"GET {PROJECT}/jobs/(\d+)/trace")
    def get_trace(self, request, job):
        if int(job) not in self.logs:
            return Response(404, {"message": "404 Not found"})
        self.storage.handle = lambda request: Response(200, self.logs[int(job)].encode())
        return Response(302, headers={"Location": f"{self.storage.url}/log?signature=1"})

    @route(f"GET {PROJECT}/hooks")
    def get_hooks(self, request):
        return [{"id": number, "url": hook["url"]} for number, hook in self.hooks.items()]

    @route(f"POST {PROJECT}/hooks")
    def post_hook(self, request):
        self.hooks[next(self.ids)] = request.json
        return Response(201, {})

    @route(rf"PUT {PROJECT}/hooks/(\d+)")
    def put_hook(self, request, number):
        self.hooks[int(number)] = request.json
        return {}
