"""Puts an approved repair on a bot's branch."""

from django.db import transaction
from django.utils import timezone

from runs.errors import UserError
from runs.forges.mirror import BranchMoved
from runs.models import Group, PullRequest, Repository, Run
from runs.pipeline import forges, jobs


def push(group: Group, run: Run) -> None:
    """On top of the very commit that was repaired. Only an earlier repair of ours is ever replaced."""
    repository, row, under = group.repository, group.pull, run.evidence.outcome.bumped
    if run.commit != under:
        if not group.approved_by and repository.bot_mode != Repository.BotMode.FIX:
            raise UserError("Bots' pull requests are no longer fixed unasked here. Approve it to push it.")
        forges.fetch_base(repository, published=True)
        mirror, remote = forges.mirror(repository), forges.upstream(repository)
        mirror.unbundle(bytes(run.evidence.bundle))
        head = mirror.heads(remote, row.branch).get(row.branch, "")
        ours = group.runs.filter(commit=head).first() if head else None
        if head != under and not (ours and ours.evidence.outcome.bumped == under):
            jobs.enqueue("pull", row.pk, repository)
            raise BranchMoved(f"{row.branch} has moved since this repair was made, so nothing was pushed.")
        if head != run.commit:
            mirror.push(remote, run.commit, row.branch, head)
    with transaction.atomic():
        if run.commit not in (under, row.pushed):
            pending = PullRequest.Checks.PENDING
            row.save_with(pushed=run.commit, head=run.commit, head_at=timezone.now(), checks=pending)
        approved = Group.objects.filter(pk=group.pk, state=Group.State.APPROVED)
        approved.update(state=Group.State.PUBLISHED, problem="")
        jobs.enqueue("pull", row.pk, repository)
