"""Asks the forge what has changed: often where it sends no webhooks, and otherwise for what was missed."""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models import F, Q
from django.utils import timezone

from runs.errors import UserError
from runs.forges import values
from runs.models import Forge, Installation, Job, PullRequest, Repository
from runs.models.groups import Lookout
from runs.pipeline import forges, jobs, publish, webhooks
from runs.pipeline.jobs import Lease
from runs.pipeline.log import storable
from runs.pipeline.pulls import bots, conflicts, reverts, summary

OFTEN, SELDOM = timedelta(minutes=1), timedelta(minutes=30)
SHARE = timedelta(seconds=3)  # For each repository, so that a forge gets at most 1,200 polls an hour.
HOOK_TRUST = timedelta(days=7)  # After this long a silence, the webhook may be broken.
ROUNDS_AT_REST = 36  # A check that is run again changes nothing in a list, so every pull gets a look in time.
MOST_AT_ONCE = 10


def enqueue_due() -> None:
    news = ~Q(lookout__bot_mode=F("bot_mode")) | Q(swept_at__gt=F("polled_at"))
    due = Q(lookout=None) | Q(lookout__due_at__lte=timezone.now()) | news
    watched = Repository.objects.filter(due, scheduled=True).exclude(forge=None)
    asked = Job.objects.filter(kind="poll").values("subject")
    for repository in watched.exclude(pk__in=asked).order_by("lookout__due_at")[:MOST_AT_ONCE]:
        jobs.enqueue("poll", repository.pk, repository)


def work(lease: Lease) -> None:
    repository = Repository.objects.filter(pk=lease.job.subject).first()
    if not (repository and repository.forge):
        return
    lookout, _ = Lookout.objects.get_or_create(repository=repository)
    started, problem = timezone.now(), ""
    pace = max(OFTEN, SHARE * repository.forge.repositories.count())
    try:
        _poll(repository, repository.forge, lookout, pace)
    except UserError as error:
        problem = storable(str(error))
        if isinstance(error, values.RateLimited):
            raise
    finally:
        Repository.objects.filter(pk=repository.pk).update(polled_at=started, poll_error=problem)
    hooked = lookout.heard_at and lookout.heard_at > started - HOOK_TRUST and not problem
    due = started + (max(SELDOM, pace) if hooked else pace)
    Lookout.objects.filter(pk=lookout.pk).update(due_at=due, bot_mode=repository.bot_mode)


def _poll(repository: Repository, forge: Forge, lookout: Lookout, pace: timedelta) -> None:
    client = forges.client(forge)
    webhooks.install(repository, forge, lookout)
    listed = {pull.number: pull for pull in client.open_pulls(repository.full_name)}
    branch, base = forges.base_branch(repository), forges.fetch_base(repository, published=True)
    conflicts.notice(repository, listed, base, moved=base != lookout.base)
    if base not in (lookout.base, repository.commit):
        jobs.enqueue("scan", repository.pk, repository)
    Lookout.objects.filter(pk=lookout.pk).update(branch=branch, base=base)
    claim(repository, client, list(listed.values()))
    everything = (lookout.bot_mode, lookout.branch) != (repository.bot_mode, branch)
    for row in repository.pulls.filter(Q(state=PullRequest.State.OPEN) | Q(number__in=listed)):
        if everything or _may_have_changed(row, listed.get(row.number), pace):
            jobs.enqueue("pull", row.pk, repository)
    reverts.notice(repository, base)
    publish.release(repository)
    summary.post(repository)


def claim(repository: Repository, client: values.Forge, pulls: Sequence[values.Pull]) -> None:
    """By account and head repository. Anyone can copy a bot's title and branch name."""
    accounts, me = set(Installation.get().bot_accounts.lower().split()), client.whoami()
    known = set(repository.pulls.values_list("number", flat=True))
    for pull in pulls:
        theirs = pull.author.lower() in accounts and not is_ours(pull, me)  # It may share our account.
        if theirs and pull.own_branch and pull.number not in known:
            enter(repository, pull, by_bot=True)


def is_ours(pull: values.Pull, me: str) -> bool:
    return pull.own_branch and pull.author.lower() == me.lower() and pull.head.startswith("greenbump/")


def enter(repository: Repository, pull: values.Pull, **more: object) -> PullRequest:
    fields = {"url": pull.url, "title": storable(pull.title), "author": pull.author, **more}
    fields |= {"branch": pull.head[:250], "head": pull.head_commit, "opened_at": pull.opened}
    fields["head_at"] = min(pull.changed or timezone.now(), timezone.now())
    return repository.pulls.get_or_create(number=pull.number, defaults=fields)[0]


def _may_have_changed(row: PullRequest, pull: values.Pull | None, pace: timedelta) -> bool:
    if not (pull and row.looked_at) or row.state != PullRequest.State.OPEN:
        return True
    now = timezone.now()
    awaited = row.checks == PullRequest.Checks.PENDING and row.head_at > now - timedelta(days=1)
    rested = row.looked_at < now - pace * ROUNDS_AT_REST
    queued = bots.QUEUED in row.status
    return awaited or queued or rested or (pull.head_commit, pull.changed) != (row.head, row.changed_at)
