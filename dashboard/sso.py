"""Fits django-allauth to Greenbump: one OpenID Connect provider, and no way to sign up unasked."""

from typing import Any, NoReturn

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from dashboard import accounts
from dashboard.models import Invitation, SingleSignOn
from runs.models import AuditEntry, User

PROVIDER = "sso"
INVITATION = "invitation"  # The session's key for the link that its visitor came by.


def provider_name() -> str | None:
    return SingleSignOn.objects.values_list("name", flat=True).first()


def turn_away(request: HttpRequest, message: str) -> HttpResponse:
    messages.error(request, message)
    return redirect("account_login")


def _invitation(request: HttpRequest) -> Invitation | None:
    return accounts.open_invitations().filter(pk=request.session.get(INVITATION, 0), user=None).first()


class Accounts(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {
        "username_password_mismatch": "That user name and password do not match.",
        "too_many_login_attempts": "Too many failed attempts. Wait five minutes and try again.",
    }

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """Being signed in needs no announcement."""

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        return turn_away(request, "This account is deactivated. Ask an admin to bring it back.")


class Provider(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def list_apps(self, request: HttpRequest, provider: str = "", client_id: str = "") -> list[SocialApp]:
        return [
            SocialApp(
                provider="openid_connect",
                provider_id=PROVIDER,
                name=row.name,
                client_id=row.client_id,
                secret=row.client_secret,
                settings={"server_url": row.issuer.rstrip("/"), "oauth_pkce_enabled": True},
            )
            for row in SingleSignOn.objects.all()
            if provider in (None, "", PROVIDER, "openid_connect")
        ]

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        # Accounts are never matched by address, since a provider may let people choose theirs.
        sociallogin.email_addresses = []
        if sociallogin.is_existing:
            return
        sociallogin.user.email = ""
        if sociallogin.state.get("process") == "connect" and request.user.is_authenticated:
            AuditEntry.record(request.user, "linked single sign-on", request.user)
        elif not self.is_open_for_signup(request, sociallogin):
            message = "You have no account here yet. Ask an admin for an invitation link."
            raise ImmediateHttpResponse(turn_away(request, message))

    def is_open_for_signup(self, request: HttpRequest, sociallogin: SocialLogin) -> bool:
        everyone = SingleSignOn.objects.exclude(newcomers=SingleSignOn.Newcomers.INVITED)
        return bool(_invitation(request)) or everyone.exists()

    @transaction.atomic
    def save_user(self, request: HttpRequest, sociallogin: SocialLogin, form: None = None) -> User:
        user: User = super().save_user(request, sociallogin, form)
        if invitation := _invitation(request):
            accounts.accept(invitation, user)
        else:
            user.role = SingleSignOn.objects.get().newcomers
            user.save(update_fields=["role"])
            AuditEntry.record(user, "joined", user, f"as {user.role}, by single sign-on")
        return user

    def on_authentication_error(self, request: HttpRequest, *args: Any, **kwargs: Any) -> NoReturn:
        message = "Single sign-on did not finish. Try again, or ask an admin to check its settings."
        raise ImmediateHttpResponse(turn_away(request, message))

    def get_connect_redirect_url(self, request: HttpRequest, socialaccount: object) -> str:
        return reverse("account")
