"""What the pages share: filters, paging, exports and forms."""

import csv
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from django import forms
from django.conf import settings
from django.core.paginator import Page, Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header, url_has_allowed_host_and_scheme
from django_htmx.middleware import HtmxDetails

from dashboard.bulk import Result
from runs.errors import UserError
from runs.models import Team, User
from runs.pipeline.access import require_admin

P = ParamSpec("P")
T = TypeVar("T")
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")


class Request(HttpRequest):
    user: User
    htmx: HtmxDetails


@dataclass(frozen=True)
class Select:
    """A filter whose value is kept in the address."""

    name: str
    label: str
    options: Mapping[str, str]
    value: str


def select(request: HttpRequest, name: str, label: str, options: Mapping[str, str]) -> Select:
    """The first option is the default."""
    value = request.GET.get(name, "")
    return Select(name, label, options, value if value in options else next(iter(options)))


def choose(
    request: HttpRequest, name: str, label: str, options: Mapping[str, tuple[str, T]]
) -> tuple[Select, T]:
    """A filter whose options each have a label and a meaning, and the meaning of the chosen one."""
    chosen = select(request, name, label, {value: text for value, (text, _) in options.items()})
    return chosen, options[chosen.value][1]


def words(request: HttpRequest) -> list[str]:
    return request.GET.get("q", "")[:200].split()[:8]


def search(request: HttpRequest, *fields: str) -> Q:
    """Every word must be in one of the fields."""
    tests = ([(f"{name}__icontains", word) for name in fields] for word in words(request))
    return Q(*(Q(*either, _connector=Q.OR) for either in tests))


def mine(path: str, teams: Sequence[int]) -> Q:
    """What is mine belongs to one of my teams, or to none."""
    return Q((f"{path}__in", teams)) | Q((path, None))


def team_filter(request: Request, path: str, *, mine_first: bool = False) -> tuple[Select, Q]:
    teams = {str(pk): name for pk, name in Team.objects.order_by("name").values_list("pk", "name")}
    own = list(request.user.teams.values_list("pk", flat=True))
    everyone, ours = {"all": "All teams"}, {"mine": "Mine"} if own else {}
    chosen = select(request, "team", "Team", (ours | everyone if mine_first else everyone | ours) | teams)
    if chosen.value == "mine":
        return chosen, mine(path, own)
    return chosen, Q() if chosen.value == "all" else Q((path, chosen.value))


def page_of(request: HttpRequest, rows: Any, size: int = 50) -> Page[Any]:
    return Paginator(rows, size).get_page(request.GET.get("page"))


def wants_csv(request: HttpRequest) -> bool:
    return request.GET.get("format") == "csv"


def download(name: str, content: str | bytes, kind: str = "text/plain") -> HttpResponse:
    headers = {"Content-Disposition": str(content_disposition_header(True, name))}
    return HttpResponse(content, content_type=f"{kind}; charset=utf-8", headers=headers)


def export(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> HttpResponse:
    response = download(f"{name}.csv", "\ufeff", "text/csv")  # The mark tells Excel that this is UTF-8.
    csv.writer(response, quoting=csv.QUOTE_ALL).writerows([header, *(map(_cell, row) for row in rows)])
    return response


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    risky = isinstance(value, str) and FORMULA.match(value)
    return f"'{value}" if risky else value


def back(request: HttpRequest) -> HttpResponse:
    source = request.headers.get("Referer", "")
    return redirect(source if url_has_allowed_host_and_scheme(source, {request.get_host()}) else "inbox")


def absolute(request: HttpRequest, path: str) -> str:
    return f"{settings.PUBLIC_URL}{path}" if settings.PUBLIC_URL else request.build_absolute_uri(path)


def problem(request: HttpRequest, status: int, title: str, message: str) -> HttpResponse:
    return render(request, "problem.html", {"title": title, "message": message}, status=status)


def cleaned(request: HttpRequest, kind: type[forms.Form]) -> dict[str, Any]:
    """The values that a button sent, in its address or its form."""
    data = request.GET.copy()
    data.update(request.POST)
    return valid(kind(data))


def valid(form: forms.BaseForm) -> dict[str, Any]:
    if not form.is_valid():
        raise UserError(" ".join(f"{field.label}: {field.errors[0]}" for field in form if field.errors))
    return form.cleaned_data


def posted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


def submit(form: forms.BaseForm, act: Callable[[dict[str, Any]], T]) -> T | None:
    """Acts on a valid form. A refusal is shown on the form, so that nothing typed is lost."""
    try:
        return act(form.cleaned_data) if form.is_valid() else None
    except UserError as error:
        form.add_error(None, str(error))
        return None


def show_results(request: HttpRequest, results: Sequence[Result]) -> HttpResponse:
    if not results:
        raise UserError("Nothing was selected, or it has changed since. Reload the page and choose again.")
    request.session["results"] = [vars(result) for result in sorted(results, key=lambda result: result.ok)]
    return back(request)


def admin_only(
    view: Callable[Concatenate[Request, P], HttpResponse],
) -> Callable[Concatenate[Request, P], HttpResponse]:
    @wraps(view)
    def guarded(request: Request, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponse:
        require_admin(request.user)
        return view(request, *args, **kwargs)

    return guarded
