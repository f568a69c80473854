from datetime import timedelta

from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from dashboard.views import common, inbox
from dashboard.views.common import Request
from runs.models import Team
from runs.pipeline.report import morning_report

SHOWN = 10
PERIODS = {"1": "Last 24 hours", "3": "Last 3 days", "7": "Last week"}


def report(request: Request) -> HttpResponse:
    teams = {str(team.pk): team for team in Team.objects.only("name").order_by("name")}
    names = {"": "All teams"} | {pk: one.name for pk, one in teams.items()}
    team = common.select(request, "team", "Team", names)
    days = common.select(request, "days", "Period", PERIODS)
    found = morning_report(timezone.now() - timedelta(days=int(days.value)), teams.get(team.value))
    lists = [
        ("Needs a person", "escalated", found.escalated),
        ("Accepted", "accepted", found.accepted),
        ("Skipped for budget", "deferred", found.over_budget),
        ("Deferred", "deferred", found.deferred),
    ]
    ids = [(name, label, list(groups.values_list("pk", flat=True))) for label, name, groups in lists]
    context = {
        "report": found,
        "selects": [team, days],
        "sections": inbox.previews(ids, SHOWN),
        "opened": found.pulls.count(),
        "pulls": found.pulls[:SHOWN],
    }
    return render(request, "report.html", context)
