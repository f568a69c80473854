"""People, invitations and teams, and each person's own account."""

from allauth.socialaccount.models import SocialAccount
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from dashboard import accounts, sso
from dashboard.admin_forms import InviteForm, PersonForm, TeamSettingsForm, TokenForm
from dashboard.models import Invitation
from dashboard.views import common
from dashboard.views.common import Request, admin_only
from dashboard.views.settings import edit, forget
from dashboard.views.signin import word_plainly
from runs.models import AuditEntry, Team, User


@admin_only
def people(request: Request) -> HttpResponse:
    form = InviteForm(common.posted(request))
    path = common.submit(form, lambda values: accounts.invite(request.user, **values))
    users = User.objects.prefetch_related("teams").order_by("-is_active", "username")
    context = {
        "form": InviteForm() if path else form,
        "link": path and common.absolute(request, path),
        "page": common.page_of(request, users),
        "invitations": accounts.open_invitations().order_by("-pk"),
    }
    return render(request, "settings/people.html", context)


@admin_only
def person(request: Request, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    stored = {"role": user.role, "teams": user.teams.all(), "active": user.is_active}
    if "reset" in request.POST:
        link = common.absolute(request, accounts.offer_password_reset(request.user, user))
        context = {"form": PersonForm(initial=stored), "person": user, "link": link}
        return render(request, "settings/person.html", context)
    form = PersonForm(common.posted(request), initial=stored)
    common.submit(form, lambda values: accounts.change_person(request.user, user, **values))
    if form.is_valid():
        messages.success(request, "Saved.")
        return redirect("settings" if user == request.user else "people")
    return render(request, "settings/person.html", {"form": form, "person": user})


@admin_only
@require_POST
def withdraw(request: Request, pk: int) -> HttpResponse:
    return forget(request, Invitation, pk, "people")


@admin_only
def teams(request: Request, pk: int | None = None) -> HttpResponse:
    team = None if pk is None else get_object_or_404(Team, pk=pk)
    form = TeamSettingsForm(common.posted(request), instance=team)
    rows = Team.objects.only("name").annotate(owned=Count("repositories")).prefetch_related("members")
    return edit(request, form, "teams", rows=rows.order_by("name"))


@admin_only
@require_POST
def remove_team(request: Request, pk: int) -> HttpResponse:
    return forget(request, Team, pk, "teams")


def account(request: Request) -> HttpResponse:
    user = User.objects.get(pk=request.user.pk)
    form = PasswordChangeForm(user, common.posted(request))
    word_plainly(form)
    form.fields["old_password"].widget.attrs.pop("autofocus")
    if form.is_valid():
        form.save(commit=False).save(update_fields=["password"])
        update_session_auth_hash(request, user)
        AuditEntry.record(user, "set a new password", user)
        messages.success(request, "Your password is changed.")
        return redirect("account")
    context = {
        "form": form,
        "provider": sso.provider_name(),
        "linked": SocialAccount.objects.filter(user=user).exists(),
    }
    return render(request, "settings/account.html", context)


def tokens(request: Request) -> HttpResponse:
    form = TokenForm(common.posted(request))
    secret = common.submit(form, lambda values: accounts.create_token(request.user, **values))
    context = {
        "form": TokenForm() if secret else form,
        "secret": secret,
        "rows": request.user.tokens.order_by("-pk"),
    }
    return render(request, "settings/tokens.html", context)


@require_POST
def revoke(request: Request, pk: int) -> HttpResponse:
    return forget(request, request.user.tokens, pk, "tokens")
