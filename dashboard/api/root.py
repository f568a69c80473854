"""The JSON API. Each operation calls what the button for it calls, and so has the same rules."""

from functools import cache
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLPattern
from ninja import NinjaAPI
from ninja.security import HttpBearer

from dashboard.accounts import token_owner
from dashboard.api import administration, groups, people, repositories, settings
from dashboard.api.reference import operations
from dashboard.views.common import absolute
from runs.errors import UserError
from runs.models import User


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        if user := token_owner(token):
            request.user = user
        return user


api = NinjaAPI(
    title="Greenbump", version="1", auth=Bearer(), docs_url=None, openapi_url=None, urls_namespace="api"
)
for part in (repositories, groups, administration, settings, people):
    api.add_router("", part.router)


@api.exception_handler(UserError)
@api.exception_handler(PermissionDenied)
def refuse(request: HttpRequest, error: Exception) -> HttpResponse:
    status = 400 if isinstance(error, UserError) else 403
    return api.create_response(request, {"detail": str(error)}, status=status)


def urls() -> tuple[list[URLPattern], str, str]:
    """A token takes the place of the login that every other address needs."""
    patterns, app, namespace = api.urls
    return [_by_token(pattern) for pattern in patterns if isinstance(pattern, URLPattern)], app, namespace


def _by_token(pattern: URLPattern) -> URLPattern:
    login_not_required(pattern.callback)
    return pattern


@cache
def _description() -> dict[str, Any]:
    return api.get_openapi_schema()


def schema(request: HttpRequest) -> HttpResponse:
    return api.create_response(request, _description(), status=200)


def reference(request: HttpRequest) -> HttpResponse:
    context = {"sections": operations(_description()), "origin": absolute(request, "/")}
    return render(request, "settings/api.html", context)
