"""The ways into the dashboard. Links and tokens are shown once and stored only as digests."""

import hashlib
import secrets
from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone

from runs.models import Team, User
from runs.models.fields import SecretField


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def in_a_week() -> datetime:
    return timezone.now() + timedelta(days=7)


class Invitation(models.Model):
    """A one-time link that makes an account, or with `user` sets that account's password."""

    digest = models.CharField(max_length=64, unique=True)
    note = models.CharField("who it is for", max_length=150)
    role = models.CharField(max_length=20, choices=User.Role, default=User.Role.MAINTAINER)
    teams = models.ManyToManyField(Team, blank=True, related_name="+")
    user = models.ForeignKey(User, models.CASCADE, null=True, blank=True, related_name="+")
    sender = models.ForeignKey(User, models.CASCADE, related_name="invitations")
    expires_at = models.DateTimeField(default=in_a_week)

    def __str__(self) -> str:
        return self.note


class Token(models.Model):
    """Acts in the API as its owner, with the owner's role at the time of each request."""

    digest = models.CharField(max_length=64, unique=True)
    name = models.CharField(max_length=100)
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    created_at = models.DateTimeField(default=timezone.now)
    used_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return self.name


class SingleSignOn(models.Model):
    """The OpenID Connect provider. There is at most one row."""

    class Newcomers(models.TextChoices):
        INVITED = "invited", "Only with an invitation"
        VIEWER = "viewer", "Anyone the provider signs in, as a viewer"
        MAINTAINER = "maintainer", "Anyone the provider signs in, as a maintainer"

    name = models.CharField(max_length=50)
    issuer = models.CharField(max_length=500)
    client_id = models.CharField(max_length=190)
    client_secret = SecretField(blank=True)
    newcomers = models.CharField(max_length=20, choices=Newcomers, default=Newcomers.INVITED)

    def __str__(self) -> str:
        return self.issuer
