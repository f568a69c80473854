from contextlib import closing

import pytest

from runs.forges.connect import connect
from runs.forges.values import Credentials
from tests.support.forges.gitlab import GitLabStage


@pytest.mark.parametrize(
    ("status", "optional", "state"),
    [
        ("failed", True, "passed"),
        ("manual", True, "passed"),
        ("manual", False, "pending"),
        ("canceled", False, "failed"),
    ],
)
def test_only_a_job_that_may_fail_is_excused(status, optional, state):
    stage = GitLabStage()
    stage.status("c1", "test", "passed")
    stage.status("c1", "deploy", status)
    stage.statuses[-1]["allow_failure"] = optional
    with stage.front, closing(connect("gitlab", stage.url, Credentials(stage.token))) as forge:
        assert forge.checks(stage.repo, "c1").state() == state


@pytest.mark.parametrize(("merged", "state"), [("bump", "passed"), ("an-earlier-push", "pending")])
def test_a_merged_results_pipeline_counts_only_for_the_commit_that_it_merged(merged, state):
    stage = GitLabStage()
    stage.trial_merges[stage.add_pull("bump").number] = ("m1", [stage.branch("main"), stage.branch(merged)])
    stage.status("m1", "test", "passed")
    with stage.front, closing(connect("gitlab", stage.url, Credentials(stage.token))) as forge:
        assert forge.checks(stage.repo, stage.branch("bump")).state() == state


def test_a_comment_on_an_issue_does_not_land_on_the_merge_request_of_that_number():
    stage = GitLabStage()
    stage.add_pull("bump")
    with stage.front, closing(connect("gitlab", stage.url, Credentials(stage.token))) as forge:
        assert forge.put_comment(stage.repo, 1, "Summary", on_issue=True).body.endswith("Summary")
        assert forge.comments(stage.repo, 1) == []
