"""A worker's side of a run on a bot's pull request: reproduce, repair, verify, and decide on the push."""

from dataclasses import replace

from django.db import transaction
from django.db.models import F, Q
from pathspec import GitIgnoreSpec

from runs.forges.git import git, names
from runs.models import Group, PullRequest, Repository, Run
from runs.pipeline import benches, decisions, forges, jobs, preflight, records, trials
from runs.pipeline.jobs import Lease
from runs.pipeline.log import RunLog
from runs.pipeline.policies import policy_of
from runs.pipeline.pulls import adoption, bots, redness, unread
from runs.pipeline.pulls.adopted import Adopted
from runs.pipeline.running import give_up_on_crashes, running
from runs.triage.decision import rule
from runs.trial.baseline import BrokenEnvironment
from runs.trial.bench import Bench
from runs.trial.values import Outcome
from runs.verify.values import Verification
from runs.wording import count, listed

MOST_ATTEMPTS = 2
STILL_RED = "The earlier repair passes in the sandbox, but a job on the forge still fails. Its log is above."
Checks = PullRequest.Checks


def work(lease: Lease) -> None:
    run = Run.objects.filter(pk=lease.job.subject, state__in=Run.ACTIVE).first()
    if not (run and run.group and (row := PullRequest.objects.filter(group=run.group).first())):
        return
    with running(run, lease) as log:
        give_up_on_crashes(run, lease)
        if run.group.run_id != run.pk:  # Else its worker died just after saving the result.
            log.step("Preflight")
            preflight.sandbox_starts()
            with (
                benches.open_source(run.repository, adoption.fork_point(row, row.adopted), log) as source,
                benches.open_bench(run.repository, source, log) as bench,
            ):
                _conclude(bench, run, row, _try(bench, run, run.group, row, log), lease)
    # One that a rebase cut short counts too, or a busy bot could make us spend without end.
    if Run.objects.filter(pk=run.pk, kind=Run.Kind.TRIAL, verdict="", dollars__gt=0).exists():
        PullRequest.objects.filter(pk=row.pk).update(attempts=F("attempts") + 1)
    waiting = Q(pk=row.pk) | Q(status__contains=bots.QUEUED)
    for one in run.repository.pulls.filter(waiting, state=PullRequest.State.OPEN).order_by("pk"):
        jobs.enqueue("pull", one.pk, run.repository)


def _try(bench: Bench, run: Run, group: Group, row: PullRequest, log: RunLog) -> Outcome:
    updates, repository = tuple(records.updates_of(group)), run.repository
    earlier = _earlier(bench, run, group, row)
    kind = unread.Unread if updates[0].ecosystem == unread.ECOSYSTEM else Adopted
    subject, red = kind(bench, run, log, updates, row.adopted), redness.Redness()
    if row.checks == Checks.RED and repository.forge:
        log.step("Read the forge's checks")
        commits = (row.head, bench.source.base)
        red = redness.examine(forges.client(repository.forge), repository.full_name, *commits, bench.redact)
        for one in red.logs:
            log.note(f"{one.check.name} failed on the forge. The end of its log:")
            log.output(f"{one.output}\n")
    log.step("Baseline")
    try:
        found = subject.attempt(earlier)
    except BrokenEnvironment as error:
        return Outcome((updates,), bench.source.base, None, Verification("unverified", (str(error),)))
    if run.kind != Run.Kind.UPGRADE and (reason := _why_not(run, row, found, red)) is not None:
        result = replace(found, stopped=reason)
    else:
        run.request = run.request or STILL_RED * (found.verdict != "failed" and _is_still_red(row, red))
        result = subject.mend(red.logs)
    if earlier and result.repaired and not result.report:
        result = replace(result, report=earlier.report)
    # A repair that is on the branch already is not pushed again under another name.
    unchanged = result.commit and not bench.source.mirror.changed(row.head, result.commit)
    return replace(result, commit=row.head) if unchanged else result


def _earlier(bench: Bench, run: Run, group: Group, row: PullRequest) -> Outcome | None:
    """The repair to start from. One that was paid for is kept when the bot rebases."""
    repairs = group.runs.filter(repaired=True).order_by("pk")
    if row.head != row.adopted:
        repairs = repairs if run.request else repairs.filter(commit=row.head)
    elif run.kind != Run.Kind.UPGRADE and row.checks == Checks.GREEN:
        return None
    if not (last := repairs.last()):
        return None
    trials.restore(bench, last)
    outcome = last.evidence.outcome
    packages = set(group.updates.values_list("name", flat=True))
    return outcome if {one.name for one in outcome.updates} == packages else None


def _is_still_red(row: PullRequest, red: redness.Redness) -> bool:
    return row.head != row.adopted and bool(red.logs) and not red.secret


def _why_not(run: Run, row: PullRequest, found: Outcome, red: redness.Redness) -> str | None:
    """Why the model is not called unasked, where "" needs no words. None lets it be called."""
    fixing, broken = run.repository.bot_mode == Repository.BotMode.FIX, found.verdict == "failed"
    if fixing and run.request:
        return None
    if row.checks == Checks.GREEN:
        return ""
    if red.inherited:
        return f"{red.inherited} Nothing was spent on it."
    if not (broken or _is_still_red(row, red)):
        if row.checks != Checks.RED or (found.repaired and row.head == row.adopted):
            return ""
        unknown = "The cause may lie in the job itself, or in a check that Greenbump does not run."
        cause = red.secret or unknown
        return f"That failure does not happen in the sandbox, so nothing was spent on it. {cause}"
    if not fixing:
        return "Click Upgrade in Greenbump for a repair, or let it fix bots' pull requests."
    if row.attempts >= MOST_ATTEMPTS:
        return f"{count(row.attempts, 'attempt')} at a repair did not turn it green, so it needs a person."
    return None


def _objection(bench: Bench, run: Run, result: Outcome) -> str:
    """Why this repair needs a person although the repository has chosen `fix`."""
    policy, mirror = policy_of(run.repository), bench.source.mirror
    locks = {path for project in bench.source.reading.projects for path in project.lockfiles}
    commits = (result.bumped or result.base, result.commit or result.base)
    rows = [
        row.split("\t", 2) for row in names(git(mirror.path, "diff-tree", "-r", "-z", "--numstat", *commits))
    ]
    if binary := [path for added, _, path in rows if added == "-" and path not in locks]:
        return f"The repair changes {listed(binary)}, which cannot be read as lines."
    lines = sum(int(added) + int(removed) for added, removed, path in rows if path not in locks)
    if lines > policy.pulls.max_repair_lines:
        return (
            f"It takes a repair of {count(lines, 'line')} in {listed(result.repaired)}, and "
            f"`pulls.max_repair_lines` in {policy.source('pulls.max_repair_lines')} allows "
            f"{policy.pulls.max_repair_lines:,}."
        )
    if result.test_changes:
        return f"The repair needs a change to {listed(change.path for change in result.test_changes)}."
    # The gates used the policy of the commit that the bot started from, which may be older.
    if guarded := list(filter(GitIgnoreSpec.from_lines(policy.protect).match_file, result.repaired)):
        return f"The repair changes {listed(guarded)}, which the policy protects."
    doubts = [gate for gate in result.verification.gates if gate.status == "unproven"]
    return next((gate.summary for gate in doubts if gate.number in (3, 4, 5)), "")


def _conclude(bench: Bench, run: Run, row: PullRequest, result: Outcome, lease: Lease) -> None:
    unasked, new = run.kind != Run.Kind.UPGRADE, result.commit not in (None, row.head, row.adopted)
    fixing = Repository.objects.filter(pk=run.repository_id, bot_mode=Repository.BotMode.FIX).exists()
    wanted = unasked and fixing and new and result.verdict != "failed"
    objection = _objection(bench, run, result) if wanted else ""
    if objection:
        result = replace(result, stopped=objection)
    elif result.attempts and not new and not result.stopped:
        result = replace(result, stopped="The agent found nothing to change, so it needs a person.")
    evidence = records.gather(bench, run, result)
    ruling, stopped = rule(evidence.outcome), evidence.outcome.stopped
    # No sweep comes back to a bot's group, and one that is red on the forge is never just accepted.
    if ruling.decision == "deferred" or objection or not result.commit or row.checks == Checks.RED:
        reasons = tuple(
            dict.fromkeys(filter(None, [stopped * (result.verdict != "failed"), *ruling.reasons]))
        )
        ruling = replace(ruling, decision="escalated", reasons=reasons, wake="")
    with transaction.atomic():
        lease.renew()
        settled = result.commit == row.pushed and row.checks != Checks.RED
        group = records.save(evidence, ruling, Group.State.PUBLISHED if settled else Group.State.WAITING)
        if result.updates[0].ecosystem == unread.ECOSYSTEM:
            Group.objects.filter(pk=group.pk).update(title=row.title)
        if unasked and result.attempts:
            PullRequest.objects.filter(pk=row.pk).update(attempts=F("attempts") + 1)
        if wanted and not objection and group.state == Group.State.WAITING:
            decisions.approve(None, group, run.commit, despite_verdict=True)
