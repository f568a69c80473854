"""Other people's hands at a real Gitea. It has the methods of the stand-ins' `Stage`."""

from functools import cached_property

from tests.support.forges.front import Front, Response
from tests.support.gitea import PAGE, eventually
from tests.support.runner import Runner, workflow

STATES = {"passed": "success", "failed": "failure", "pending": "pending"}


class GiteaStage:
    kind, crowd_size = "gitea", PAGE + 1

    def __init__(self, gitea, people):
        self.gitea, self.people = gitea, {user.login: user for user in people}
        self.bot, self.boss, self.outsider, reader = people
        self.me, self.owner, self.stranger = self.bot.login, self.boss.login, self.outsider.login
        self.token, self.reader_token = self.bot.token, reader.token
        self.log_token = self.boss.token
        self.front = Front(self.forward)
        self.url = self.front.url
        self.repo = gitea.repo(self.boss, f"App{next(gitea.numbers)}", private=False, writers=[reader])
        self.at = f"/repos/{self.repo}"
        self.boss.api("PUT", f"{self.at}/collaborators/{self.me}", {"permission": "admin"})

    def forward(self, request):
        headers = {
            name: request.headers[name]
            for name in ("authorization", "content-type")
            if name in request.headers
        }
        answer = self.gitea.client.request(
            request.method, self.gitea.url + request.target, content=request.body, headers=headers
        )
        return Response(answer.status_code, answer.content, {"Link": answer.headers.get("link", "")})

    @cached_property
    def organisation(self):
        name = f"Acme{next(self.gitea.numbers)}"
        self.bot.api("POST", "/orgs", {"username": name})
        self.bot.api("POST", f"/orgs/{name}/repos", {"name": "App"})
        return name

    def branch(self, name):
        return self.boss.commit(self.repo, {"README.md": name}, name, "main")

    def fork_pull(self, head):
        self.outsider.api("POST", f"{self.at}/forks", {})
        wish = {"head": f"{self.stranger}:{head}", "base": "main", "title": "Theirs"}
        return self.outsider.api("POST", f"{self.at}/pulls", wish)["number"]

    def crowd(self):
        for number in range(self.crowd_size):
            self.branch(f"theirs-{number}")
            self.boss.api(
                "POST", f"{self.at}/pulls", {"head": f"theirs-{number}", "base": "main", "title": "Theirs"}
            )

    def merge(self, number):
        path = f"{self.at}/pulls/{number}"
        eventually(lambda: self.boss.api("GET", path)["mergeable"])
        self.boss.api("POST", f"{path}/merge", {"Do": "merge", "delete_branch_after_merge": True})
        return self.boss.api("GET", f"{self.at}/branches/main")["commit"]["id"]

    def reviewers(self, number):
        return [
            user["login"] for user in self.boss.api("GET", f"{self.at}/pulls/{number}")["requested_reviewers"]
        ]

    def say(self, number, author, body):
        self.people[author].api("POST", f"{self.at}/issues/{number}/comments", {"body": body})

    def status(self, commit, name, state):
        self.boss.api("POST", f"{self.at}/statuses/{commit}", {"context": name, "state": STATES[state]})

    def require(self, name):
        rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": [name]}
        self.boss.api("POST", f"{self.at}/branch_protections", rule)

    def archive(self):
        self.boss.api("PATCH", self.at, {"archived": True})

    def failing_job(self, branch, log, storage):
        runner = Runner(self.boss, self.repo)
        commit = self.boss.commit(self.repo, workflow("push"), branch, "main")
        runner.fail(log)
        return commit
