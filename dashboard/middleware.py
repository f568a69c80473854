from collections.abc import Callable

from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import BigIntegerField
from django.http import Http404, HttpResponse, HttpResponseBase
from django_htmx.http import HttpResponseClientRedirect

from dashboard.views.common import Request, back, problem
from runs.errors import UserError


class Answers:
    """Puts refusals and redirects in the form that the browser, or htmx in it, can show."""

    def __init__(self, get_response: Callable[[Request], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: Request) -> HttpResponseBase:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            raise BadRequest("The address holds a NUL character.")
        response = self.get_response(request)
        if request.htmx and response.status_code == 302:
            response = HttpResponseClientRedirect(response["Location"])
        # The back button must never show an inbox that is out of date, or one whose reader has signed out.
        response.setdefault("Cache-Control", "no-store")
        return response

    def process_view(self, request: Request, view: object, args: object, kwargs: dict[str, object]) -> None:
        if any(isinstance(value, int) and value > BigIntegerField.MAX_BIGINT for value in kwargs.values()):
            raise Http404  # No row has such an id, and SQLite cannot even be asked.

    def process_exception(self, request: Request, error: Exception) -> HttpResponse | None:
        if not isinstance(error, UserError | PermissionDenied):
            return None
        status = 400 if isinstance(error, UserError) else 403
        message = str(error) or "Your role does not allow this. Ask an admin."
        if request.htmx:
            return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
        if status == 400 and request.method == "POST":
            messages.error(request, message)
            return back(request)
        return problem(request, status, "That did not work" if status == 400 else "Not allowed", message)
