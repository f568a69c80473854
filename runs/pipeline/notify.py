"""Sends the morning report to chat, mail or a webhook."""

import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from zoneinfo import ZoneInfo

from django.conf import settings
from django.utils import timezone

from runs.models import AuditEntry, Group, Installation, Job, Team
from runs.pipeline import jobs
from runs.pipeline.jobs import Lease
from runs.pipeline.report import Report, morning_report
from runs.triage.policy import load_policy
from runs.wording import count

MOST_LINES = 15


def enqueue_if_due() -> None:
    stored = Installation.get()
    now = timezone.now().astimezone(ZoneInfo(load_policy(stored.policy).timezone))
    due = now.replace(hour=stored.report_hour, minute=0, second=0, microsecond=0)
    sent = stored.reported_at and stored.reported_at >= due
    if now >= due and not sent and not Job.objects.filter(kind="report").exists():
        jobs.enqueue("report", 0, None)


def work(lease: Lease) -> None:
    stored, now = Installation.get(), timezone.now()
    since = stored.reported_at or now - timedelta(days=1)
    # Marked first: a report that is lost can be read on its page, but one sent twice cannot be unsent.
    Installation.objects.update(reported_at=now)
    teams = [(team, team.notify_urls) for team in Team.objects.all()]
    for team, urls in [(None, stored.notify_urls), *teams]:
        report = morning_report(since, team) if urls.strip() else None
        if report and (report.alarms or report.sweeps or report.accepted or report.escalated):
            send(report, urls.split(), team)


def send(report: Report, urls: Sequence[str], team: Team | None) -> None:
    import apprise

    sender = apprise.Apprise()
    added = sender.add(list(urls))
    kind = apprise.NotifyType.FAILURE if report.alarms else apprise.NotifyType.INFO
    body = "\n".join(_lines(report))
    if not (sender.notify(body, headline(report), kind, body_format=apprise.NotifyFormat.TEXT) and added):
        AuditEntry.record(
            None, "could not send", f"the report for {team or 'everyone'}", "Check its Apprise URLs."
        )


def headline(report: Report) -> str:
    unchecked = count(len(report.alarms), "repository", "repositories")
    alarm = f"{unchecked} NOT CHECKED, " if report.alarms else ""
    return f"Greenbump: {alarm}{len(report.accepted)} accepted, {len(report.escalated)} for a person"


def _lines(report: Report) -> Iterator[str]:
    yield from _section("NOT CHECKED", [f"{alarm.repository}: {alarm.message}" for alarm in report.alarms])
    yield from _section(
        "Needs a person", [f"{_name(group)}. {group.reasons[0]}" for group in report.escalated]
    )
    yield from _section("Accepted", [f"{_name(group)} ({group.verdict})" for group in report.accepted])
    yield from _section("Skipped for budget", [_name(group) for group in report.over_budget])
    risks = [(pull, pull.group and pull.group.risk) for pull in report.pulls]
    yield from _section(
        "Pull requests", [f"{pull.url} ({f'{risk} risk' if risk else 'no repair'})" for pull, risk in risks]
    )
    minutes = report.wall_time.total_seconds() / 60
    yield f"{len(report.deferred)} deferred. {count(report.sweeps, 'sweep')} took {minutes:.0f} minutes."
    month = f"${report.month_dollars:.2f} of ${report.month_limit:.2f}"
    yield f"Spent ${report.dollars:.2f}. This month: {month}."
    if settings.PUBLIC_URL:
        yield f"{settings.PUBLIC_URL}/report/"


def _section(heading: str, rows: Sequence[str]) -> Iterator[str]:
    if rows:
        yield f"{heading} ({len(rows)})"
        yield from (f"- {_inert(row)}" for row in rows[:MOST_LINES])
        yield f"- and {len(rows) - MOST_LINES} more\n" if len(rows) > MOST_LINES else ""


def _name(group: Group) -> str:
    return f"{group.repository}: {group.title}"


def _inert(text: str) -> str:
    """A test's error message must not ping a channel or hide a link."""
    return re.sub(r"[@<\]]", "\\g<0>\u200b", " ".join(text.split())[:300])
