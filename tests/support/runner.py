"""Plays the part of a Gitea Actions runner, so that a real job has a log."""

import httpx

from tests.support.gitea import eventually


def workflow(event):
    jobs = "jobs:\n  test:\n    runs-on: here\n    steps:\n      - run: pytest\n"
    return {".gitea/workflows/ci.yml": f"on: {event}\n{jobs}"}


class Runner:
    def __init__(self, owner, repo):
        self.url, self.headers = f"{owner.server.url}/api/actions/runner.v1.RunnerService", {}
        token = owner.api("POST", f"/repos/{repo}/actions/runners/registration-token")["token"]
        runner = self.call("Register", name="runner", token=token, labels=["here"])["runner"]
        self.headers = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}

    def call(self, procedure, **message):
        answer = httpx.post(f"{self.url}/{procedure}", json=message, headers=self.headers, trust_env=False)
        return answer.raise_for_status().json()

    def fail(self, log):
        """Takes the next job, and fails it with this log."""
        task = eventually(lambda: self.call("FetchTask").get("task"))["id"]
        rows = [{"time": "2027-01-02T10:00:00Z", "content": line} for line in log.splitlines()]
        self.call("UpdateLog", taskId=task, rows=rows, noMore=True)
        self.call("UpdateTask", state={"id": task, "result": "RESULT_FAILURE"})
