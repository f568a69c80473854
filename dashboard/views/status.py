"""How the installation is doing, for an admin and for Prometheus."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from dashboard.api.root import Bearer
from dashboard.views.common import Request, admin_only
from runs.pipeline.upkeep.metrics import Metrics
from runs.pipeline.upkeep.status import read


@require_safe
@admin_only
def status(request: Request) -> HttpResponse:
    return render(request, "settings/status.html", {"now": read()})


@login_not_required
@require_safe
def metrics(request: Request) -> HttpResponse:
    if not (request.user.is_authenticated or Bearer()(request)):
        message = "Send an API token as `Authorization: Bearer TOKEN`.\n"
        return HttpResponse(message, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(generate_latest(Metrics()), CONTENT_TYPE_LATEST)
