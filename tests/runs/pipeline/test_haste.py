from datetime import timedelta

import msgspec
import pytest
from django.db.models import F
from django.utils import timezone

from runs.models import AuditEntry, Evidence, Forge, Group, Job, PullRequest, Repository, Run, User
from runs.pipeline import decisions, publish, schedule
from runs.trial.values import Outcome
from runs.verify.values import Verification


@pytest.fixture
def approve(transactional_db):
    repository = Repository.objects.create(name="shop", location="/shop", scheduled=False)
    user = User.objects.create(username="ada", role="admin")
    data = msgspec.json.encode(Outcome((), "a", "b", Verification("verified"))).decode()

    def click(repaired=True):
        """Returns the cap afterwards."""
        group = repository.groups.create(state="waiting", verdict="verified")
        group.run = Run.objects.create(repository=repository, group=group, commit="b", repaired=repaired)
        group.save()
        Evidence.objects.create(run=group.run, data=data)
        decisions.record_approval(user, group, "b", despite_verdict=False)
        return Repository.objects.get().review_cap

    return click


def test_three_repairs_approved_in_a_minute_lower_the_cap_for_a_day(approve):
    assert [approve() for _ in range(3)] == [None, None, 3]
    assert "too fast to have read it" in AuditEntry.objects.get(action="lowered the cap").detail
    schedule.tick()
    assert Repository.objects.get().review_cap == 3
    AuditEntry.objects.update(at=timezone.now() - timedelta(hours=25))
    schedule.tick()
    assert Repository.objects.get().review_cap is None


def test_bare_upgrades_and_spaced_approvals_do_not(approve):
    assert [approve(), approve(), approve(repaired=False)] == [None] * 3
    Group.objects.update(approved_at=F("approved_at") - timedelta(minutes=2))
    assert approve() is None


def test_the_lowered_cap_holds_back_a_fourth_pull_request(approve):
    for number in range(3):
        approve()
        PullRequest.objects.create(repository=Repository.objects.get(), number=number)
    Repository.objects.update(
        scheduled=True, forge=Forge.objects.create(kind="gitea", url="http://127.0.0.1:1")
    )
    publish.release(Repository.objects.get())
    assert not Job.objects.exists() and "3 pull requests open already" in Group.objects.first().problem
