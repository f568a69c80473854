from allauth.account.views import LoginView
from allauth.socialaccount.providers.openid_connect import views as openid
from django import forms
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import SetPasswordForm, UserCreationForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.crypto import constant_time_compare
from jwt import PyJWTError

from dashboard import accounts, sso
from dashboard.models import digest
from dashboard.views.common import posted, problem, submit
from runs.models import User


class NewAccountForm(UserCreationForm[User]):
    class Meta:
        model = User
        fields = ["username"]
        labels = {"username": "User name"}
        help_texts = {"username": ""}


def word_plainly(form: forms.BaseForm) -> None:
    """Django lists every rule for a password. The one that people run into is enough."""
    for name, field in form.fields.items():
        if name.endswith("password1"):
            field.help_text = "At least 10 characters."
        elif name.endswith("password2"):
            field.label, field.help_text = "The same again", ""


@login_not_required
def sign_in(request: HttpRequest) -> HttpResponse:
    context = {"provider": sso.provider_name(), "unclaimed": not User.objects.exists()}
    view = LoginView.as_view(template_name="signin/login.html", extra_context=context)
    response: HttpResponse = view(request)
    return response


@login_not_required
def single_sign_on(request: HttpRequest, provider_id: str, returning: bool = False) -> HttpResponse:
    try:
        response: HttpResponse = (openid.callback if returning else openid.login)(request, provider_id)
    except (OSError, KeyError, PyJWTError):  # It is down, or what answers is no OpenID Connect provider.
        message = "The sign-in provider gave no usable answer. Ask an admin to check its address."
        return sso.turn_away(request, message)
    return response


@login_not_required
def first_admin(request: HttpRequest, secret: str) -> HttpResponse:
    expected = accounts.first_admin_secret()
    if not expected or not constant_time_compare(secret, expected):
        return _spent(request)
    form = NewAccountForm(posted(request))
    word_plainly(form)
    submit(form, lambda _: accounts.create_first_admin(form.save(commit=False)))
    if form.is_valid():
        login(request, form.instance)
        return redirect("inbox")
    context = {"form": form, "title": "Welcome to Greenbump", "about": "Create the first admin account."}
    return render(request, "signin/join.html", context)


@login_not_required
def join(request: HttpRequest, secret: str) -> HttpResponse:
    invitation = accounts.open_invitations().filter(digest=digest(secret)).first()
    if not invitation:
        return _spent(request)
    known = invitation.user
    form = SetPasswordForm(known, posted(request)) if known else NewAccountForm(posted(request))
    word_plainly(form)
    submit(form, lambda _: accounts.accept(invitation, form.save(commit=False)))
    if form.is_valid():
        login(request, form.instance if isinstance(form, NewAccountForm) else known)
        return redirect("inbox")
    if known:
        context = {
            "title": "Set a new password",
            "about": f"For the account {known}.",
            "button": "Set password",
        }
        return render(request, "signin/join.html", {"form": form, **context})
    request.session[sso.INVITATION] = invitation.pk
    context = {"title": "Join Greenbump", "about": f"{invitation.sender} invited you as {invitation.role}."}
    return render(request, "signin/join.html", {"form": form, "provider": sso.provider_name(), **context})


def _spent(request: HttpRequest) -> HttpResponse:
    return problem(request, 404, "This link no longer works", accounts.SPENT)
