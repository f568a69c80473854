"""GitHub keeps the results on a commit in three places: check runs, statuses and workflow runs."""

from collections.abc import Iterator

from msgspec import Struct

from runs.forges.api import Api, absent
from runs.forges.client import segment
from runs.forges.hub import IdJson, at
from runs.forges.values import Checks, CheckState, CommitCheck

STATES: dict[str | None, CheckState] = {
    **dict.fromkeys(("success", "neutral", "skipped"), "passed"),
    **dict.fromkeys((None, "pending", "action_required"), "pending"),
}


class OutputJson(Struct):
    title: str | None = None


class AppJson(Struct):
    slug: str = ""


class RunJson(Struct):
    """A check run, an Actions job or a workflow run."""

    id: int
    name: str | None = None
    conclusion: str | None = None
    html_url: str | None = None
    output: OutputJson | None = None
    app: AppJson | None = None
    check_suite: IdJson | None = None
    check_suite_id: int | None = None
    workflow_id: int = 0
    event: str = ""

    def value(self, has_log: bool) -> CommitCheck:
        return CommitCheck(
            name=self.name or "workflow",
            state=STATES.get(self.conclusion, "failed"),
            url=self.html_url or "",
            summary=(self.output and self.output.title) or self.conclusion or "",
            job=str(self.id) if has_log else "",
            skipped=self.conclusion in ("skipped", "neutral"),
        )


class StatusJson(Struct):
    context: str
    state: str
    target_url: str | None = None
    description: str | None = None


class PageJson(Struct):
    check_runs: list[RunJson] = []
    workflow_runs: list[RunJson] = []
    jobs: list[RunJson] = []
    statuses: list[StatusJson] = []


class ContextsJson(Struct):
    contexts: list[str] = []


class ProtectionJson(Struct):
    required_status_checks: ContextsJson | None = None


class BranchJson(Struct):
    protection: ProtectionJson | None = None


class ContextJson(Struct):
    context: str


class ParametersJson(Struct):
    required_status_checks: list[ContextJson] = []


class RuleJson(Struct):
    parameters: ParametersJson | None = None


def read(api: Api, repo: str, commit: str, base: str | None) -> Checks:
    workflows: list[RunJson] = []
    with absent(403, 404):  # Actions may be off, or closed to this token.
        workflows = _workflows(api, repo, commit)
    latest = {(run.workflow_id, run.event): run for run in sorted(workflows, key=lambda run: run.id)}
    superseded = {run.check_suite_id for run in workflows if run not in latest.values()}
    results = [*_runs(api, repo, commit, superseded), *_statuses(api, repo, commit)]
    # A workflow can be queued, or fail to start, before any of its jobs is listed.
    shown = {result.state for result in results} | {"passed"}
    results += [check for run in latest.values() if (check := run.value(False)).state not in shown]
    return Checks(commit, tuple(results), tuple(dict.fromkeys(_required(api, repo, base))) if base else ())


def _workflows(api: Api, repo: str, commit: str) -> list[RunJson]:
    pages = api.pages(f"{at(repo)}/actions/runs", PageJson, {"head_sha": commit})
    return [run for page in pages for run in page.workflow_runs]


def _runs(api: Api, repo: str, commit: str, superseded: set[int | None]) -> list[CommitCheck]:
    with absent(403):
        return [
            run.value(has_log=run.app == AppJson("github-actions"))
            for page in api.pages(f"{at(repo)}/commits/{segment(commit)}/check-runs", PageJson)
            for run in page.check_runs
            if not run.check_suite or run.check_suite.id not in superseded
        ]
    return [  # Fine-grained tokens cannot read check runs, but can read the same jobs through Actions.
        job.value(has_log=True)
        for run in _workflows(api, repo, commit)
        if run.check_suite_id not in superseded
        for page in api.pages(f"{at(repo)}/actions/runs/{run.id}/jobs", PageJson)
        for job in page.jobs
    ]


def _statuses(api: Api, repo: str, commit: str) -> Iterator[CommitCheck]:
    for page in api.pages(f"{at(repo)}/commits/{segment(commit)}/status", PageJson):
        for status in page.statuses:
            state = STATES.get(status.state, "failed")
            yield CommitCheck(status.context, state, status.target_url or "", status.description or "")


def _required(api: Api, repo: str, base: str) -> Iterator[str]:
    protection = api.get(f"{at(repo)}/branches/{segment(base)}", BranchJson).protection
    if protection and protection.required_status_checks:
        yield from protection.required_status_checks.contexts
    with absent(403, 404):  # Rulesets need a paid plan or a recent server.
        for rule in api.items(f"{at(repo)}/rules/branches/{segment(base)}", list[RuleJson]):
            parameters = rule.parameters or ParametersJson()
            yield from (check.context for check in parameters.required_status_checks)
