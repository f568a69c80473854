"""The world's repository on a real Gitea, with the hands of its owner, of a bot and of its CI."""

from datetime import timedelta
from functools import cached_property

from django.db.models import F

from runs.models import Group, Installation, PullRequest, Repository, Run, User
from runs.pipeline import decisions, forges, jobs
from tests.support.forges.front import Front, Response
from tests.support.gitea import eventually
from tests.support.repos import commit, git


class Hosted:
    def __init__(self, world, gitea):
        self.world, self.gitea, self.user = world, gitea, gitea.user("upgrader")
        self.name = self.user.api("POST", "/user/repos", {"name": "Shop", "private": True})["full_name"]
        self.url = f"{gitea.url}/{self.name}.git"
        git(world.repo, "remote", "add", "origin", self.url)
        self.push("main")
        eventually(lambda: not self.api("GET", "")["empty"])

    def api(self, method, path, body=None, user=None):
        return (user or self.user).api(method, f"/repos/{self.name}{path}", body)

    def git(self, *words):
        return git(self.world.repo, "-c", f"http.extraHeader=Authorization: token {self.user.token}", *words)

    def push(self, *refs):
        self.git("push", "origin", *refs)

    def connect(self, mode="watch", through=None):
        url = through.url if through else self.gitea.url
        forges.connect_forge(None, "gitea", url, token=self.user.token)
        self.repository = self.world.add(f"{url}/{self.name}.git")
        Repository.objects.update(bot_mode=mode)
        self.repository.refresh_from_db()
        return self.repository

    def front(self):
        """A way to the same Gitea on which faults can be injected."""

        def forward(request):
            wanted = ("authorization", "content-type", "content-encoding", "git-protocol")
            headers = {name: value for name, value in request.headers.items() if name in wanted}
            url = self.gitea.url + request.target
            answer = self.gitea.client.request(request.method, url, content=request.body, headers=headers)
            kept = {name: answer.headers.get(name, "") for name in ("link", "content-type")}
            return Response(answer.status_code, answer.content, kept)

        return self.world.stack.enter_context(Front(forward))

    @cached_property
    def bot(self):
        bot = self.writer("renovate")
        Installation.objects.filter(pk=Installation.get().pk).update(bot_accounts=bot.login.upper())
        return bot

    def writer(self, name, permission="write"):
        user = self.gitea.user(name)
        self.api("PUT", f"/collaborators/{user.login}", {"permission": permission})
        return user

    def commit(self, files, branch="main", start=None, message="Change"):
        """Force-pushes a commit on top of `start`, or of the branch as the forge has it."""
        self.git("fetch", "origin", start or branch)
        self.git("checkout", "--quiet", "--force", "--detach", "FETCH_HEAD")
        made = commit(self.world.repo, files, message)
        self.push(f"+HEAD:refs/heads/{branch}")
        for pull in self.pulls():
            if pull["head"]["label"] == branch:
                eventually(lambda pull=pull: self.pull(pull["number"])["head"]["sha"] == made)
        return made

    def open(self, files, branch="renovate/acme", user=None, **checks):
        """A pull request, by the bot unless `user` is given. Returns its number."""
        self.commit(files, branch, "main")
        eventually(lambda: branch in self.branches())
        wish = {"head": branch, "base": "main", "title": "Update something"}
        number = self.api("POST", "/pulls", wish, user or self.bot)["number"]
        self.report(branch, **checks)
        return number

    def branches(self):
        pages = (self.api("GET", f"/branches?page={page}") for page in (1, 2, 3))
        return [branch["name"] for page in pages for branch in page]

    def head(self, branch="renovate/acme"):
        return self.git("ls-remote", "origin", f"refs/heads/{branch}").partition("\t")[0]

    def read(self, path, branch="renovate/acme"):
        self.git("fetch", "origin", branch)
        return self.git("show", f"FETCH_HEAD:{path}")

    def report(self, branch="renovate/acme", **checks):
        for name, state in checks.items():
            self.api("POST", f"/statuses/{self.head(branch)}", {"context": name, "state": state})

    def pull(self, number):
        return self.api("GET", f"/pulls/{number}")

    def pulls(self, state="open"):
        return self.api("GET", f"/pulls?state={state}")

    def set_state(self, number, state):
        self.api("PATCH", f"/pulls/{number}", {"state": state})

    def merge(self, number):
        eventually(lambda: self.pull(number)["mergeable"])
        self.api("POST", f"/pulls/{number}/merge", {"Do": "squash"})

    def comments(self, number):
        bodies = [comment["body"] for comment in self.api("GET", f"/issues/{number}/comments")]
        print(*bodies, sep="\n")
        return bodies

    def say(self, number, text, user=None):
        self.api("POST", f"/issues/{number}/comments", {"body": text}, user)

    def poll(self, after=timedelta()):
        """One poll as if `after` had passed, a look at every pull request, and the work that follows."""
        PullRequest.objects.update(head_at=F("head_at") - after, looked_at=None)
        jobs.enqueue("poll", self.repository.pk, self.repository)
        self.world.work()
        self.repository.refresh_from_db()
        print("For a failing test:", self.repository.poll_error, *PullRequest.objects.values_list("status"))
        print(*Group.objects.values_list("state", "problem", "reasons"), *Run.objects.values_list("error"))
        return PullRequest.objects.order_by("number").first()

    def approve(self, group, **options):
        person, _ = User.objects.get_or_create(username="ada", role="admin")
        decisions.approve(person, group, group.run.commit, **options)
        self.world.work()
        return Group.objects.get(pk=group.pk)
