"""What machines call, and the pages for requests that went wrong."""

from django.contrib.auth.decorators import login_not_required
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe

from dashboard.views.common import problem
from runs.forges.values import Refused
from runs.models import Forge
from runs.pipeline import webhooks


@login_not_required
@require_safe
def health(request: HttpRequest) -> HttpResponse:
    connection.ensure_connection()
    return HttpResponse("ok\n", content_type="text/plain")


@login_not_required
@csrf_exempt
@require_POST
def hook(request: HttpRequest, pk: int) -> HttpResponse:
    """The forge's signature stands in for a login."""
    try:
        webhooks.receive(get_object_or_404(Forge, pk=pk), request.headers, request.body)
    except Refused as error:
        return HttpResponse(str(error), status=403, content_type="text/plain")
    return HttpResponse(status=204)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return problem(request, 403, "This form is out of date", "Go back, reload the page and send it again.")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "Check the address. To reach Greenbump under a new name, set `GREENBUMP_URL` to it."
    return problem(request, 400, "That request makes no sense here", message)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(request, 404, "Nothing here", "It may have been removed, or the address is mistyped.")


def server_error(request: HttpRequest) -> HttpResponse:
    message = "Try again. The server's log has the details."
    return problem(request, 500, "Something broke on our side", message)
