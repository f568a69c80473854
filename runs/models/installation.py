"""What only an admin sets."""

import secrets

from django.db import models

from runs.models.fields import SecretField


def new_secret() -> str:
    return secrets.token_hex(32)


class Installation(models.Model):
    """The one row of settings."""

    model_key = SecretField(blank=True)
    model_name = models.CharField(max_length=100, blank=True)
    model_url = models.CharField(max_length=500, blank=True)
    monthly_dollars = models.FloatField(default=100)
    policy = models.TextField(blank=True)
    paused = models.BooleanField(default=False)
    hosts = models.TextField(blank=True)  # Further hosts that installs may reach, one a line.
    bot_accounts = models.TextField(default="dependabot[bot]\nrenovate[bot]", blank=True)
    notify_urls = SecretField(blank=True)  # One Apprise URL a line.
    report_hour = models.PositiveSmallIntegerField(default=7)  # In the time zone of the fleet's policy.
    reported_at = models.DateTimeField(null=True, blank=True)
    sandbox_cpus = models.PositiveIntegerField(default=2)
    sandbox_memory_mb = models.PositiveIntegerField(default=2048)
    sandbox_processes = models.PositiveIntegerField(default=512)
    sandbox_minutes = models.PositiveIntegerField(default=30)

    def __str__(self) -> str:
        return "the installation"

    @classmethod
    def get(cls) -> "Installation":
        return cls.objects.get_or_create(pk=1)[0]


class Forge(models.Model):
    class Kind(models.TextChoices):
        GITHUB = "github", "GitHub"
        GITLAB = "gitlab", "GitLab"
        GITEA = "gitea", "Gitea or Forgejo"

    kind = models.CharField(max_length=20, choices=Kind)
    url = models.CharField(max_length=500)
    account = models.CharField(max_length=200, blank=True)  # Whom the forge takes us for.
    token = SecretField(blank=True)
    app_id = models.CharField(max_length=100, blank=True)
    app_key = SecretField(blank=True)
    webhook_secret = SecretField(default=new_secret)

    def __str__(self) -> str:
        return self.url


class Registry(models.Model):
    class Ecosystem(models.TextChoices):
        PYTHON = "python", "Python"
        JAVASCRIPT = "javascript", "JavaScript"

    ecosystem = models.CharField(max_length=20, choices=Ecosystem)
    url = models.CharField(max_length=500, unique=True)
    username = models.CharField(max_length=200, blank=True)
    token = SecretField(blank=True)  # The password, where there is a user name.
    private_names = models.TextField(blank=True)  # One pattern a line.
    mirror = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.url
