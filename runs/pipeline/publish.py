"""Pushes exactly the approved commit, and opens its one pull request. Every step may be repeated."""

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from runs.ecosystems import catalog
from runs.errors import UserError
from runs.forges import values
from runs.forges.git import GitError, Remote
from runs.forges.mirror import BranchMoved
from runs.models import Group, Hold, Job, PullRequest, Repository, Run
from runs.pipeline import forges, jobs, preflight, records
from runs.pipeline.jobs import Lease
from runs.pipeline.policies import policy_of
from runs.pipeline.pulls import pushing, recreate
from runs.triage import wording
from runs.triage.values import Update
from runs.wording import count

PUSH_ATTEMPTS = 5
WITHDRAWN = "withdrawn"


def work(lease: Lease) -> None:
    group = Group.objects.filter(pk=lease.job.subject, state=Group.State.APPROVED).first()
    # The run on show may still be tidying up, which is no reason to wait.
    if not group or group.runs.filter(state__in=Run.ACTIVE).exclude(pk=group.run_id or 0).exists():
        return
    try:
        publish(group)
    except UserError as error:
        passing = isinstance(error, GitError) and not isinstance(error, BranchMoved)
        if isinstance(error, values.Unavailable) or (passing and lease.job.attempts < PUSH_ATTEMPTS):
            _approved(group).update(problem=f"{error} It will be tried again.")
            raise
        _approved(group).update(state=Group.State.WAITING, problem=str(error))
        if row := getattr(group, "pull", None):
            jobs.enqueue("pull", row.pk, group.repository)


def publish(group: Group, may_refresh: bool = True) -> None:
    repository, run = group.repository, group.run
    if not run or run.commit != group.approved_commit:
        raise UserError("The commit is no longer the one that was approved. Review it again.")
    if group.origin == Group.Origin.BOT:
        pushing.push(group, run)
        return
    head = forges.fetch_base(repository, published=True)
    forges.mirror(repository).unbundle(bytes(run.evidence.bundle))
    remote = forges.upstream(repository)
    resumed = _was_interrupted(group, run, remote)
    if not resumed and _must_wait(group):
        return
    # A refresh is not refreshed again, or a busy base would keep it from ever going out.
    if may_refresh and not resumed and head != run.base and run.kind != Run.Kind.REFRESH:
        refresh(group)
    elif not repository.forge:
        push(group, remote)
        _approved(group).update(state=Group.State.PUBLISHED, problem="")
    else:
        _open(group, run, forges.client(repository.forge), remote)


def push(group: Group, remote: Remote) -> None:
    """Only ever replaces a commit of our own."""
    if group.run and group.run.commit:
        mirror = forges.mirror(group.repository)
        mirror.unbundle(bytes(group.run.evidence.bundle))
        if (head := preflight.branch_is_free(group.repository, group.branch, remote)) != group.run.commit:
            mirror.push(remote, group.run.commit, group.branch, head)


@transaction.atomic
def refresh(group: Group) -> None:
    """The approval carries over if the same change verifies on the new base."""
    ready = (Group.State.APPROVED, Group.State.PUBLISHED)
    problem = "The base has moved, so this is being verified again."
    if Group.objects.filter(pk=group.pk, state__in=ready).update(state=Group.State.APPROVED, problem=problem):
        run = Run.objects.create(
            repository=group.repository, group=group, kind=Run.Kind.REFRESH, earlier=group.run
        )
        jobs.enqueue("run", run.pk, group.repository)


def withdraw(group: Group, reason: str) -> None:
    """Closes its pull request, unless a person has pushed to it. That is no refusal, so nothing is held."""
    repository, row = group.repository, getattr(group, "pull", None)
    if row and repository.forge and row.state == PullRequest.State.OPEN:
        forge = forges.client(repository.forge)
        pull = forge.pull(repository.full_name, row.number)
        if pull.state != "open" or pull.head_commit != (row.pushed or row.adopted):
            return
        forge.put_comment(repository.full_name, row.number, reason)
        row.save_with(handled=WITHDRAWN)  # First, since it may close and the answer be lost.
        forge.close_pull(repository.full_name, row.number)
        ended = {"state": PullRequest.State.CLOSED, "ended_at": timezone.now()}
        with transaction.atomic():
            row.save_with(**ended, status=reason, conflict=False)
            release(repository)
    live = Group.objects.filter(pk=group.pk, state__in=Group.LIVE)  # It may have been merged meanwhile.
    live.update(state=Group.State.SUPERSEDED, reasons=[reason, *group.reasons])


def supersede(group: Group, row: PullRequest) -> None:
    """Closes the older pull requests that this one makes needless. Each look at it does what is left."""
    for old in _replaced(group):
        if not hasattr(old, "pull") or old.pull.number < row.number:
            withdraw(old, f"Superseded by {row.url}")
    if (old_one := group.replaces) and old_one.state in Group.LIVE and recreate.loses_nothing(group, old_one):
        withdraw(old_one, f"Greenbump carried the repair to a fresh pull request: {row.url}")


def release(repository: Repository) -> None:
    """Lets approved groups go on, most urgent first, as far as the cap has room for them."""
    if not repository.scheduled:  # No worker serves a checkout that only the command line knows.
        return
    asked = Job.objects.filter(kind="publish").values("subject")
    waiting = repository.groups.filter(state=Group.State.APPROVED).exclude(pk__in=asked)
    for group in waiting.order_by("-urgency", "approved_at"):
        if not _must_wait(group):
            jobs.enqueue("publish", group.pk, repository)


def description(group: Group, run: Run, pushed: bool = True) -> str:
    from runs.forges.description import describe  # Markdown is slow to import, and a sweep needs none.

    link = f"{settings.PUBLIC_URL}/groups/{group.pk}/" if settings.PUBLIC_URL else ""
    return describe(run.evidence.outcome, link, sum(group.runs.values_list("dollars", flat=True)), pushed)


def _approved(group: Group) -> QuerySet[Group]:
    return Group.objects.filter(pk=group.pk, state=Group.State.APPROVED)


def _was_interrupted(group: Group, run: Run, remote: Remote) -> bool:
    """An earlier attempt pushed the commit. What a closed pull request left on the branch does not count."""
    if PullRequest.objects.filter(group=group, state=PullRequest.State.CLOSED, pushed=run.commit).exists():
        return False
    return forges.mirror(group.repository).heads(remote, group.branch).get(group.branch) == run.commit


def _must_wait(group: Group) -> bool:
    repository, row = group.repository, getattr(group, "pull", None)
    has_place = row and row.state == PullRequest.State.OPEN
    if has_place or not repository.forge or group.category == Group.Category.SECURITY:
        return False
    cap = min(policy_of(repository).pulls.max_open, repository.review_cap or 10**6)
    ours = repository.pulls.filter(state=PullRequest.State.OPEN, by_bot=False)
    if ours.exclude(group__in=_replaced(group)).count() < cap:
        return False
    problem = f"{count(cap, 'pull request')} open already, which is the cap. It opens when one ends."
    _approved(group).update(problem=problem)
    return True


def _open(group: Group, run: Run, forge: values.Forge, remote: Remote) -> None:
    repository, name = group.repository, group.repository.full_name
    base, row = forges.base_branch(repository), getattr(group, "pull", None)
    earlier = forge.find_pull(name, group.branch, base)
    if earlier and earlier.state == "closed" and not _closed_knowingly(group, earlier):
        _refused(group, earlier)
        return
    standing = earlier if earlier and earlier.state == "open" else None
    if standing and standing.author.lower() != forge.whoami().lower():
        raise UserError(
            f"{standing.author} has a pull request open from {group.branch}. Close it, or merge it."
        )
    # A CI job keeps no database, so it may meet the pull request that an earlier job opened.
    if standing and not row and not repository.runs.filter(commit=standing.head_commit).exists():
        pull, pushed = standing, ""
    else:
        push(group, remote)
        proposal = _proposal(group, run, base)
        pull, pushed = forge.open_pull(name, proposal), run.commit
        if standing:
            forge.update_pull(name, pull.number, proposal.title, proposal.body)
    with transaction.atomic():
        PullRequest.objects.filter(group=group).exclude(number=pull.number).update(group=None)
        row = _record(group, pull, pushed)
        _approved(group).update(state=Group.State.PUBLISHED, problem=" ".join(pull.warnings))
    supersede(group, row)


def _record(group: Group, pull: values.Pull, pushed: str) -> PullRequest:
    repository = group.repository
    fields = {
        "group": group,
        "url": pull.url,
        "title": pull.title,
        "author": pull.author,
        "branch": pull.head,
    }
    fields |= {"head": pushed or pull.head_commit, "pushed": pushed, "head_at": timezone.now()}
    fields |= {"checks": PullRequest.Checks.PENDING, "conflict": False, "opened_at": pull.opened}
    row, _ = repository.pulls.update_or_create(number=pull.number, defaults=fields)
    if repository.scheduled:  # No worker follows a checkout that only the command line knows.
        jobs.enqueue("pull", row.pk, repository)
    return row


def _closed_knowingly(group: Group, pull: values.Pull) -> bool:
    """We saw it close, and someone has approved the group since."""
    return group.repository.pulls.filter(number=pull.number, ended_at__lt=group.approved_at).exists()


@transaction.atomic
def _refused(group: Group, pull: values.Pull) -> None:
    fields = {"url": pull.url, "title": pull.title, "branch": pull.head, "head": pull.head_commit}
    ended = {"state": PullRequest.State.CLOSED, "opened_at": pull.opened, "ended_at": timezone.now()}
    group.repository.pulls.update_or_create(number=pull.number, defaults=fields | ended)
    records.hold(group, Hold.Kind.CLOSED, f"See #{pull.number}.")
    _approved(group).update(
        state=Group.State.CLOSED, problem=f"#{pull.number} proposed the same and was closed."
    )


def _proposal(group: Group, run: Run, base: str) -> values.Proposal:
    outcome, policy = run.evidence.outcome, policy_of(group.repository)
    body = description(group, run)
    title, rules = wording.subject(outcome.updates, policy), policy.pulls
    return values.Proposal(
        group.branch, base, title, body, rules.labels, rules.reviewers, outcome.verdict != "verified"
    )


def _replaced(group: Group) -> list[Group]:
    """Our open pull requests all of whose updates this one takes further."""
    ours = {(one.ecosystem, one.name): one for one in records.updates_of(group)}

    def overtaken(old: Update) -> bool:
        new, order = ours.get((old.ecosystem, old.name)), catalog.versions(old.ecosystem).key
        return bool(new and set(old.projects) <= set(new.projects) and order(old.target) <= order(new.target))

    published = group.repository.groups.filter(state=Group.State.PUBLISHED).exclude(pk=group.pk)
    return [
        one
        for one in published.exclude(origin=Group.Origin.BOT)
        if all(map(overtaken, records.updates_of(one)))
    ]
