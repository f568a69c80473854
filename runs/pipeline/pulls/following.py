"""One look at one pull request, ours or a bot's. Nothing waits here: the next event brings the next look."""

import re

from django.db import transaction
from django.utils import timezone

from runs.errors import UserError
from runs.forges.api import absent
from runs.forges.values import Forge, Pull, Unavailable
from runs.models import Group, Hold, PullRequest, Run
from runs.pipeline import decisions, forges, jobs, publish, records, upgrades
from runs.pipeline.jobs import Lease
from runs.pipeline.log import storable
from runs.pipeline.pulls import adoption, bots, checks

State = PullRequest.State
# What Dependabot says when it closes one of its own. Renovate says it in the title.
FAREWELL = re.compile(r"\s*(?:Superseded by #\d|Looks like .* no longer needed)")


def work(lease: Lease) -> None:
    row = PullRequest.objects.filter(pk=lease.job.subject).exclude(state=State.MERGED).first()
    if row and row.repository.forge:
        look(forges.client(row.repository.forge), row)


def look(forge: Forge, row: PullRequest) -> None:
    try:
        _look(forge, row)
    except Unavailable:
        raise
    except UserError as error:
        row.save_with(status=storable(str(error)), changed_at=None)  # So the next poll tries again.


def _look(forge: Forge, row: PullRequest) -> None:
    name, pull = row.repository.full_name, None
    with absent(404):
        pull = forge.pull(name, row.number)
    if not pull:  # Either it was deleted or the repository is hidden from us. In that case the list fails.
        if row.number not in {one.number for one in forge.open_pulls(name)}:
            _end(row, None, refused=False)
        return
    if pull.state != "open":
        _end(row, pull, refused=pull.state == "closed" and _by_a_person(forge, row, pull))
        return
    if row.state != State.OPEN:
        _reopen(row)
    if pull.head_commit != row.head:
        # For a moment after a push, a forge may still name the commit before it.
        heads = forges.mirror(row.repository).heads(forges.upstream(row.repository), row.branch)
        if (head := heads.get(row.branch, pull.head_commit)) != row.head:
            row.save_with(head=head, head_at=timezone.now(), checks=PullRequest.Checks.PENDING)
    standing = checks.judge(forge, row, pull.base)
    row.save_with(title=storable(pull.title), checks=standing.state, check_names=standing.names)
    status = bots.tend(forge, row, pull, standing.sentence) if row.by_bot else _own(row, standing.sentence)
    if not row.by_bot and row.group and row.group.state == Group.State.PUBLISHED:
        publish.supersede(row.group, row)
    row.save_with(status=storable(status), changed_at=pull.changed, looked_at=timezone.now())


def _own(row: PullRequest, sentence: str) -> str:
    conflict = " It conflicts with the base branch." * row.conflict
    theirs = " Someone has pushed to it, so Greenbump leaves the branch alone."
    return sentence + conflict + theirs * (row.pushed not in ("", row.head))


def _by_a_person(forge: Forge, row: PullRequest, pull: Pull) -> bool:
    """Whether the closing was neither ours nor the bot's own."""
    if row.handled == publish.WITHDRAWN or (row.by_bot and pull.title.endswith("- autoclosed")):
        return False
    comments = forge.comments(row.repository.full_name, row.number) if row.by_bot else ()
    said = [one.body for one in comments if one.author == row.author]
    return not (said and FAREWELL.match(said[-1]))


@transaction.atomic
def _end(row: PullRequest, pull: Pull | None, refused: bool) -> None:
    merged = pull.merge_commit or pull.head_commit if pull and pull.state == "merged" else ""
    state = State.MERGED if merged else State.CLOSED
    ended = {"ended_at": (pull and pull.closed) or timezone.now(), "merge_commit": merged}
    if not PullRequest.objects.filter(pk=row.pk).exclude(state=state).update(state=state, **ended):
        return
    row.save_with(status="Merged." if merged else "Closed without merging.", conflict=False)
    if group := Group.objects.select_for_update(of=["self"]).filter(pull=row).first():
        for run in group.runs.filter(state__in=Run.ACTIVE):
            upgrades.cancel(None, run)
        recreated = group.successors.filter(state__in=Group.LIVE).exists()
        if merged:
            Group.objects.filter(pk=group.pk).update(state=Group.State.MERGED, problem="")
        elif group.state in Group.LIVE:
            _closed(row, group, refused and not recreated)
        if row.by_bot and not recreated:
            adoption.sweep_again(row.repository)
    if merged and row.repository.scheduled:
        jobs.enqueue("poll", row.repository_id, row.repository)
    publish.release(row.repository)


def _closed(row: PullRequest, group: Group, refused: bool) -> None:
    if refused:
        records.hold(group, Hold.Kind.CLOSED, f"See #{row.number}.")
    Group.objects.filter(pk=group.pk).update(
        state=Group.State.CLOSED if refused else Group.State.SUPERSEDED, problem=""
    )


@transaction.atomic
def _reopen(row: PullRequest) -> None:
    """Only a person or a bot reopens one, which takes back the refusal."""
    row.save_with(
        state=State.OPEN, ended_at=None, handled="" if row.handled == publish.WITHDRAWN else row.handled
    )
    if row.group:
        row.group.successors.update(replaces=None)  # Or we would close it again.
    if row.group and row.group.state == Group.State.CLOSED:
        decisions.reconsider(None, row.group)
        if row.group.run and row.group.run.commit == row.pushed:
            Group.objects.filter(pk=row.group.pk).update(state=Group.State.PUBLISHED)
    elif row.by_bot and row.group and row.group.state == Group.State.SUPERSEDED:
        decisions.wake(row.group)
        adoption.sweep_again(row.repository)
    row.refresh_from_db()
