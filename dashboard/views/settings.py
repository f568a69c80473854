"""What only admins set: the installation, the model, the fleet's policy, forges, registries and sign-in."""

import os
from typing import Any

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from dashboard import sso
from dashboard.admin_forms import (
    ForgeForm,
    InstallationForm,
    ModelForm,
    RegistryForm,
    SignOnForm,
    StoredForm,
    remove,
)
from dashboard.forms import PolicyForm
from dashboard.models import SingleSignOn
from dashboard.views import common
from dashboard.views.common import Request, admin_only
from runs.models import AuditEntry, Forge, Installation, Registry
from runs.pipeline import budget, forges, policies

AUDIT_COLUMNS = "at", "actor", "action", "subject", "detail"


def index(request: Request) -> HttpResponse:
    return redirect("general" if request.user.is_admin else "account")


def edit(request: Request, form: StoredForm[Any], page: str, **context: Any) -> HttpResponse:
    """Shows a form on the page of that name, or saves it and goes back there."""
    if form.is_valid():
        form.store(request.user)
        messages.success(request, "Saved.")
        return redirect(page)
    return render(request, f"settings/{page}.html", {"form": form, **context})


def forget(request: Request, model: Any, pk: int, page: str) -> HttpResponse:
    row = get_object_or_404(model, pk=pk)
    remove(request.user, row)
    messages.success(request, f"Removed {row}.")
    return redirect(page)


@admin_only
def general(request: Request) -> HttpResponse:
    return edit(request, InstallationForm(common.posted(request), instance=Installation.get()), "general")


@require_POST
def pause(request: Request, paused: bool) -> HttpResponse:
    policies.set_paused(request.user, paused)
    return common.back(request)


@admin_only
def model(request: Request) -> HttpResponse:
    installation = Installation.get()
    context = {
        "spent": budget.spent_this_month(),
        "ceiling": installation.monthly_dollars,
        "overridden": [name for name in ("ANTHROPIC_API_KEY", "GREENBUMP_MODEL") if os.environ.get(name)],
    }
    return edit(request, ModelForm(common.posted(request), instance=installation), "model", **context)


@admin_only
def policy(request: Request) -> HttpResponse:
    form = PolicyForm(common.posted(request), initial={"policy": Installation.get().policy})
    common.submit(form, lambda values: policies.save_policy(request.user, None, values["policy"]))
    if form.is_valid():
        messages.success(request, "Saved.")
        return redirect("policy")
    return render(request, "settings/policy.html", {"policy": form})


@admin_only
def connect(request: Request) -> HttpResponse:
    form = ForgeForm(common.posted(request))
    if forge := common.submit(form, lambda values: forges.connect_forge(request.user, **values)):
        messages.success(request, f"Connected to {forge.url} as {forge.account}.")
        return redirect("forges")
    connected = Forge.objects.annotate(used=Count("repositories")).order_by("url")
    rows = [(forge, common.absolute(request, reverse("hook", args=[forge.pk]))) for forge in connected]
    return render(request, "settings/forges.html", {"form": form, "rows": rows})


@admin_only
@require_POST
def disconnect(request: Request, pk: int) -> HttpResponse:
    return forget(request, Forge, pk, "forges")


@admin_only
def registries(request: Request, pk: int | None = None) -> HttpResponse:
    registry = None if pk is None else get_object_or_404(Registry, pk=pk)
    form = RegistryForm(common.posted(request), instance=registry)
    return edit(request, form, "registries", rows=Registry.objects.defer("token").order_by("url"))


@admin_only
@require_POST
def remove_registry(request: Request, pk: int) -> HttpResponse:
    return forget(request, Registry, pk, "registries")


@admin_only
def sign_on(request: Request) -> HttpResponse:
    form = SignOnForm(common.posted(request), instance=SingleSignOn.objects.first())
    callback = common.absolute(request, reverse("openid_connect_callback", args=[sso.PROVIDER]))
    return edit(request, form, "sign-on", callback=callback)


@admin_only
@require_POST
def remove_sign_on(request: Request, pk: int) -> HttpResponse:
    return forget(request, SingleSignOn, pk, "sign-on")


@admin_only
def audit(request: Request) -> HttpResponse:
    entries = AuditEntry.objects.filter(common.search(request, *AUDIT_COLUMNS[1:])).order_by("-pk")
    if common.wants_csv(request):
        return common.export("audit", AUDIT_COLUMNS, entries.values_list(*AUDIT_COLUMNS).iterator())
    return render(request, "settings/audit.html", {"page": common.page_of(request, entries)})
