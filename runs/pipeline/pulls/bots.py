"""What to do next about a bot's open pull request, and the one comment that says so."""

import re

from django.db import transaction

from runs.forges.markdown import inline
from runs.forges.values import Forge, Pull
from runs.models import Group, PullRequest, Repository, Run
from runs.pipeline import publish, upgrades
from runs.pipeline.policies import policy_of
from runs.pipeline.pulls import adoption
from runs.pipeline.webhooks import digest

Mode, Checks = Repository.BotMode, PullRequest.Checks
MOST_RUNS = 2  # At once, in one repository.
AT_REST = (Group.State.WAITING, Group.State.PUBLISHED)
COMMAND = re.compile(r"\s*/greenbump(?:\s+|$)(?:retry\s*$)?(.*)", re.DOTALL | re.IGNORECASE)
QUEUED = "It waits for its turn."


def tend(forge: Forge, row: PullRequest, pull: Pull, checks: str) -> str:
    """Returns its status, which starts with the sentence on its `checks`."""
    repository = row.repository
    if pull.base != repository.lookout.branch:
        return f"{checks} It is for {pull.base}, and Greenbump follows only {repository.lookout.branch}."
    theirs = adoption.under_our_repair(row)
    if theirs != row.adopted or (not row.group and policy_of(repository).checks):
        for run in Run.objects.filter(group__pull=row, state__in=Run.ACTIVE):
            upgrades.cancel(None, run)
        adoption.adopt(row, theirs)
    group = Group.objects.filter(pull=row).first()
    current = theirs == row.adopted
    heeded = group and current and group.state in AT_REST and not adoption.is_snoozed(group)
    queued = bool(group and heeded and repository.bot_mode != Mode.WATCH and not _act(forge, row, group))
    status = " ".join(filter(None, [checks, QUEUED if queued else _doing(row, group), _staleness(row)]))
    if group and heeded:
        _file(row, group, status)
    if repository.bot_mode != Mode.WATCH or row.pushed:
        _comment(forge, row, group if current else None, status)
    return status


def _act(forge: Forge, row: PullRequest, group: Group) -> bool:
    """Starts the run that is owed, if any. False if that has to wait for another to end."""
    repository = row.repository
    seen = f"{row.head} {row.checks} {repository.bot_mode}"
    commands = {
        comment.id: command[1].strip()
        for comment in forge.comments(repository.full_name, row.number)
        if comment.maintainer and comment.id > row.heard and (command := COMMAND.fullmatch(comment.body))
    }
    if not commands and (seen == row.handled or not _needs_run(row, group)):
        return True
    with transaction.atomic():
        Repository.objects.select_for_update().get(pk=repository.pk)
        active = repository.runs.filter(state__in=Run.ACTIVE, group__origin=Group.Origin.BOT)
        if active.count() >= MOST_RUNS:
            return False
        upgrades.start(group, Run.Kind.TRIAL, request="\n\n".join(filter(None, commands.values())))
        heard = max(commands, default=row.heard)
        row.save_with(handled=seen, heard=heard, attempts=0 if commands else row.attempts)
    return True


def _needs_run(row: PullRequest, group: Group) -> bool:
    if row.checks == Checks.PENDING:
        return False
    if group.run and group.run.kind == Run.Kind.UPGRADE and group.run.commit != row.pushed:
        return False  # A person asked for what is on show, and has yet to decide.
    return row.head == row.adopted or row.checks == Checks.RED


def _doing(row: PullRequest, group: Group | None) -> str:
    if not group:
        return "It upgrades no package that Greenbump reads. To have it tried, set `checks` in the policy."
    if group.state == Group.State.WORKING:
        return "Greenbump is trying it in a sandbox."
    if group.problem:  # It may name the server's own paths and settings, so it stays in the dashboard.
        return "Greenbump could not finish its work on it. The dashboard says why."
    if not group.run:
        return ""
    stopped = group.run.evidence.outcome.stopped
    if group.state == Group.State.APPROVED or _is_on_branch(row, group.run):
        return "" if row.checks == Checks.GREEN else stopped
    return f"{stopped} A repair waits for review in Greenbump.".strip()


def _is_on_branch(row: PullRequest, run: Run) -> bool:
    outcome = run.evidence.outcome
    return (outcome.commit or outcome.bumped) in (row.head, None)


def _staleness(row: PullRequest) -> str:
    if row.head != row.pushed:
        return ""
    when = "It conflicts with the base branch now:" if row.conflict else "If it goes stale,"
    return (
        f"Greenbump pushed a repair, {row.pushed[:10]}, so {row.author} will no longer rebase this "
        f"pull request. {when} Recreate in Greenbump carries the repair to a fresh one."
    )


def _file(row: PullRequest, group: Group, status: str) -> None:
    """Until it has been tried, its place in the inbox follows the forge's checks."""
    untried = Group.objects.filter(pk=group.pk, state=Group.State.WAITING, run=None)
    reasons = [f"{row.author} has a pull request open for it. {status}"]
    if row.checks == Checks.RED:
        untried.update(decision=Group.Decision.ESCALATED, reasons=reasons, wake="")
    else:
        wake = "When its checks fail, or you click Upgrade."
        untried.update(decision=Group.Decision.DEFERRED, reasons=reasons, wake=wake)


def _comment(forge: Forge, row: PullRequest, group: Group | None, status: str) -> None:
    """The first one waits until there is something to tell. After that it is never left out of date."""
    run = group.run if group else None
    busy = group and group.state in (Group.State.WORKING, Group.State.APPROVED)
    finished = run and not busy if row.group else row.checks != Checks.PENDING
    if finished or row.said:
        told = publish.description(group, run, _is_on_branch(row, run)) if group and run and not busy else ""
        body = f"**Greenbump:** {inline(status)}\n\n{told}"
        if row.said != (said := digest(body)):
            forge.put_comment(row.repository.full_name, row.number, body)
            row.save_with(said=said)
