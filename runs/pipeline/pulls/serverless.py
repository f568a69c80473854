"""For `greenbump triage --pr`: what a server would have learnt by polling since the last command."""

from django.db import transaction
from django.utils import timezone

from runs.errors import UserError
from runs.forges.description import checked
from runs.forges.values import Pull
from runs.models import Group, PullRequest, Repository
from runs.models.groups import Lookout
from runs.pipeline import forges, records
from runs.pipeline.pulls import adoption, following, polling, reverts, unread


def catch_up(repository: Repository) -> None:
    if repository.scheduled or not repository.forge:
        return
    client = forges.client(repository.forge)
    listed, base = client.open_pulls(repository.full_name), forges.fetch_base(repository, published=True)
    branch = forges.base_branch(repository)
    Lookout.objects.update_or_create(repository=repository, defaults={"branch": branch, "base": base})
    polling.claim(repository, client, listed)
    known = set(repository.pulls.values_list("number", flat=True))
    for pull in listed:
        if pull.number not in known and pull.base == branch and polling.is_ours(pull, client.whoami()):
            _recall(repository, pull)
    numbers = {pull.number for pull in listed}
    for row in PullRequest.objects.filter(repository=repository).order_by("number"):
        if row.state == PullRequest.State.OPEN or row.number in numbers:
            following.look(client, row)
    reverts.notice(Repository.objects.get(pk=repository.pk), base)


def _recall(repository: Repository, pull: Pull) -> None:
    """An earlier CI job opened it. Its updates are not tried again, and it counts against the cap."""
    pushed = pull.head_commit if checked(pull.head_commit) in pull.body else ""
    row = polling.enter(repository, pull, pushed=pushed)
    try:
        updates = adoption.updates_in(row, pull.head_commit)
    except UserError:
        row.delete()  # The next command tries again. Until then it is known only by its branch.
        return
    if families := [(one,) for one in updates if one.ecosystem != unread.ECOSYSTEM]:
        fields = {"state": Group.State.PUBLISHED, "branch": pull.head, "decided_at": timezone.now()}
        fields |= {"decision": Group.Decision.ACCEPTED, "reasons": ["Its pull request is open already."]}
        with transaction.atomic():
            row.save_with(group=records.create_group(repository, families, **fields))
