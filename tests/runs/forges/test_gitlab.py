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
