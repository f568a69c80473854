"""What surrounds a page: the menus, and the notices that any page may carry."""

from typing import Any

from django import template
from django.template import Context
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from dashboard.views.common import mine
from runs.models import Group, Installation, Job
from runs.pipeline.upkeep import presence

register = template.Library()
_SECTIONS = [
    ("Inbox", "inbox", "i", ("/groups/",)),
    ("Repositories", "repositories", "r", ("/repositories/",)),
    ("Packages", "packages", "p", ("/packages/",)),
    ("Advisories", "advisories", "v", ("/advisories/",)),
    ("Runs", "runs", "u", ("/runs/",)),
    ("Report", "report", "m", ("/report/",)),
    ("Insights", "insights", "n", ("/insights/", "/evals/")),
    ("Settings", "settings", "s", ("/settings/", "/api/")),
]


@register.simple_tag(takes_context=True)
def frame(context: Context) -> dict[str, Any]:
    """A part fetched by htmx has no use for it, and must not use up results."""
    request = context["request"]
    if request.htmx:
        return {}
    sections = [
        (label, name, key, request.path.startswith(paths) or (name, request.path) == ("inbox", "/"))
        for label, name, key, paths in _SECTIONS
    ]
    results = request.session.pop("results", [])
    undecided = Group.objects.filter(state=Group.State.WAITING, decision__in=("accepted", "escalated"))
    if teams := list(request.user.teams.values_list("pk", flat=True)):
        undecided = undecided.filter(mine("repository__team", teams))
    unserved = Job.objects.filter(worker="").exclude(queue__in=presence.alive().values("role"))
    return {
        "sections": sections,
        "waiting": undecided.count(),
        "paused": Installation.objects.filter(paused=True).exists(),
        "unserved": unserved.exists(),
        "results": results,
        "refused": sum(not result["ok"] for result in results),
        "done": sum(result["ok"] for result in results),
    }


@register.simple_tag(takes_context=True)
def link(context: Context, name: str, label: str) -> SafeString:
    url = reverse(name)
    current = mark_safe(' aria-current="page"') if context["request"].path.startswith(url) else ""
    return format_html('<a href="{}"{}>{}</a>', url, current, label)
