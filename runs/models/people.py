from typing import TYPE_CHECKING

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

from runs.models.fields import SecretField

if TYPE_CHECKING:
    from runs.models.repositories import Repository


class Team(models.Model):
    name = models.CharField(max_length=100, unique=True)
    notify_urls = SecretField(blank=True)  # One Apprise URL a line.

    def __str__(self) -> str:
        return self.name


class User(AbstractUser):
    class Role(models.TextChoices):
        VIEWER = "viewer"
        MAINTAINER = "maintainer"
        ADMIN = "admin"

    role = models.CharField(max_length=20, choices=Role, default=Role.VIEWER)
    teams = models.ManyToManyField(Team, related_name="members", blank=True)

    @property
    def is_admin(self) -> bool:
        return self.role == self.Role.ADMIN

    def may_decide(self, repository: "Repository") -> bool:
        if self.role != self.Role.MAINTAINER:
            return self.is_admin
        return repository.team_id is None or self.teams.filter(pk=repository.team_id).exists()


class AuditEntry(models.Model):
    at = models.DateTimeField(default=timezone.now, db_index=True)
    actor = models.CharField(max_length=150)  # A name and no key, so that the record outlives the account.
    action = models.CharField(max_length=50)
    subject = models.TextField()
    detail = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.actor} {self.action} {self.subject}"

    @classmethod
    def record(cls, user: User | None, action: str, subject: object, detail: str = "") -> None:
        actor = user.username if user else "greenbump"
        cls.objects.create(actor=actor, action=action, subject=str(subject), detail=detail)
