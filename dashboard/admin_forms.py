"""The forms of the settings pages."""

import re
from typing import Any, TypeVar
from urllib.parse import urlsplit

from allauth.socialaccount.models import SocialAccount
from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models, transaction

from dashboard.forms import code_area
from dashboard.models import SingleSignOn, Token
from runs.errors import UserError
from runs.models import AuditEntry, Forge, Installation, Registry, Team, User
from runs.models.fields import SecretField
from runs.pipeline.access import require_admin

M = TypeVar("M", bound=models.Model)
NOTIFY_HELP = "Apprise URLs for chat, mail or a webhook, one a line."


def web_address(value: str) -> None:
    try:
        parts = urlsplit(value)
        plain = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        plain = False
    if not plain or re.search(r"[\s@?#]", value):
        raise forms.ValidationError("Write an http or https address, with no password or query in it.")


def secret_input() -> forms.PasswordInput:
    return forms.PasswordInput({"autocomplete": "new-password"})


def address_field(label: str, help_text: str, required: bool = True) -> forms.CharField:
    return forms.CharField(
        label=label, help_text=help_text, required=required, max_length=500, validators=[web_address]
    )


class StoredForm(forms.ModelForm[M]):
    """Never shows a stored secret, keeps it when its field is left empty, and logs what changed."""

    address = ""  # The field that says where the secrets are sent.
    bounds: dict[str, tuple[float, float]] = {}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        model_fields = self.instance._meta.get_fields()
        self.secrets = [f.name for f in model_fields if isinstance(f, SecretField) and f.name in self.fields]
        self.kept = {name: value for name in self.secrets if (value := self.initial.pop(name, ""))}
        order = []
        for name, field in list(self.fields.items()):
            order += [name, f"forget_{name}"]
            if name in self.kept:
                field.widget.attrs["placeholder"] = "Stored. Leave empty to keep it."
                forget = forms.BooleanField(label="Remove what is stored", required=False)
                self.fields[f"forget_{name}"] = forget
            if name in self.bounds:
                low, high = self.bounds[name]
                field.validators = [*field.validators, MinValueValidator(low), MaxValueValidator(high)]
        self.order_fields(order)

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        for name, stored in self.kept.items():
            if values.get(name) == "" and not values[f"forget_{name}"]:
                values[name] = stored
                if self.address in self.changed_data:
                    self.add_error(name, "Enter it again: a stored secret is never sent to a new address.")
        return values

    def clean_notify_urls(self) -> str:
        from apprise import Apprise  # Slow to import, and seldom needed.

        urls: str = self.cleaned_data["notify_urls"]
        for number, url in enumerate(urls.splitlines(), 1):
            if url.strip() and not Apprise.instantiate(url.strip()):
                raise forms.ValidationError(f"Line {number} is not an Apprise URL, such as json://host/path.")
        return urls

    @transaction.atomic
    def store(self, admin: User) -> None:
        require_admin(admin)
        row = self.instance
        added = row._state.adding
        # Only this form's columns: a worker or another admin may have written others meanwhile.
        row.save(update_fields=None if added else self._meta.fields)
        hidden = {*self.secrets, *(f"forget_{name}" for name in self.secrets)}
        values = self.cleaned_data
        changes = [name if name in hidden else f"{name} = {values[name]}" for name in self.changed_data]
        if changes:
            action = f"added the {row._meta.verbose_name}" if added else "changed settings"
            AuditEntry.record(admin, action, row, "; ".join(changes))


@transaction.atomic
def remove(user: User, row: models.Model) -> None:
    if not (isinstance(row, Token) and row.user_id == user.pk):
        require_admin(user)
    if isinstance(row, Team) and row.repositories.exists():
        # They would be left with no team, and so open to every maintainer.
        raise UserError("This team still owns repositories. Give them to another team first.")
    AuditEntry.record(user, f"removed the {row._meta.verbose_name}", row)
    row.delete()


class InstallationForm(StoredForm[Installation]):
    bounds = {
        "report_hour": (0, 23),
        "sandbox_cpus": (1, 1024),
        "sandbox_memory_mb": (128, 4_194_304),
        "sandbox_processes": (32, 100_000),
        "sandbox_minutes": (1, 1440),
    }

    class Meta:
        model = Installation
        fields = [
            *("notify_urls", "report_hour", "bot_accounts", "hosts"),
            *("sandbox_cpus", "sandbox_memory_mb", "sandbox_processes", "sandbox_minutes"),
        ]
        labels = {
            "notify_urls": "Send the morning report to",
            "report_hour": "Hour of the report",
            "hosts": "Further hosts that installs may reach",
            "sandbox_cpus": "CPUs",
            "sandbox_memory_mb": "Memory, in MB",
            "sandbox_processes": "Processes",
            "sandbox_minutes": "Minutes a command",
        }
        help_texts = {
            "notify_urls": NOTIFY_HELP,
            "report_hour": "0 to 23, in the time zone of the fleet's policy.",
            "bot_accounts": "Pull requests by these accounts are adopted. One a line.",
            "hosts": "For git dependencies and binary downloads. One host name a line.",
        }
        widgets = {name: code_area(3) for name in ("notify_urls", "bot_accounts", "hosts")}

    def clean_hosts(self) -> str:
        hosts = self.cleaned_data["hosts"].lower().split()
        if wrong := [host for host in hosts if not re.fullmatch(r"[a-z0-9_.-]+(:\d{1,5})?", host)]:
            raise forms.ValidationError(f"{wrong[0]} is not a host name. Write one such as git.example.com.")
        return "\n".join(hosts)


class ModelForm(StoredForm[Installation]):
    address = "model_url"
    bounds = {"monthly_dollars": (0, 1_000_000)}
    model_url = address_field("Endpoint", "Empty for Anthropic's. Any Messages-compatible one works.", False)

    class Meta:
        model = Installation
        fields = ["model_key", "model_name", "model_url", "monthly_dollars"]
        labels = {
            "model_key": "API key",
            "model_name": "Model",
            "monthly_dollars": "Monthly ceiling, in dollars",
        }
        help_texts = {
            "model_key": "Stored encrypted. It never enters a sandbox.",
            "model_name": "Empty for the default.",
        }
        widgets = {"model_key": secret_input()}


class RegistryForm(StoredForm[Registry]):
    address = "url"
    ecosystem = forms.ChoiceField(choices=Registry.Ecosystem.choices)
    url = address_field("Address", "The index or registry, as manifests name it.")

    class Meta:
        model = Registry
        fields = ["ecosystem", "url", "username", "token", "mirror", "private_names"]
        labels = {
            "username": "User name",
            "token": "Token or password",
            "mirror": "It serves public packages too",
        }
        help_texts = {
            "username": "Leave empty where a token is enough.",
            "mirror": "Its packages are then checked for advisories, except the private names below.",
            "private_names": "Packages that must only ever come from here. One pattern a line.",
        }
        widgets = {"token": secret_input(), "private_names": code_area(3, "acme-*")}


class SignOnForm(StoredForm[SingleSignOn]):
    address = "issuer"
    issuer = address_field("Issuer", "The address that /.well-known/openid-configuration is found under.")

    class Meta:
        model = SingleSignOn
        fields = ["name", "issuer", "client_id", "client_secret", "newcomers"]
        labels = {"name": "Name on the button", "client_id": "Client ID", "newcomers": "Who may join"}
        widgets = {"client_secret": secret_input()}

    @transaction.atomic
    def store(self, admin: User) -> None:
        super().store(admin)
        if "issuer" in self.changed_data:
            SocialAccount.objects.all().delete()  # Another provider's ids stand for other people.


class TeamSettingsForm(StoredForm[Team]):
    class Meta:
        model = Team
        fields = ["name", "notify_urls"]
        labels = {"notify_urls": "Send this team's report to"}
        help_texts = {"notify_urls": NOTIFY_HELP}
        widgets = {"notify_urls": code_area(3)}


class ForgeForm(forms.Form):
    kind = forms.ChoiceField(label="Forge", choices=Forge.Kind.choices)
    url = address_field("Web address", "Such as https://github.com or https://git.example.com.")
    token = forms.CharField(
        required=False,
        widget=secret_input(),
        help_text="It must be allowed to push branches and open pull requests. Stored encrypted.",
    )
    app_id = forms.CharField(label="App ID", required=False, max_length=100)
    app_key = forms.CharField(label="App's private key", required=False, widget=code_area(3))


class MembershipForm(forms.Form):
    role = forms.ChoiceField(
        initial=User.Role.MAINTAINER,
        choices={
            "viewer": "Viewer: reads everything",
            "maintainer": "Maintainer: also upgrades and approves, for their teams",
            "admin": "Admin: does everything",
        },
    )
    teams = forms.ModelMultipleChoiceField(
        Team.objects.only("name").order_by("name"), required=False, widget=forms.CheckboxSelectMultiple
    )


class InviteForm(MembershipForm):
    note = forms.CharField(label="Who it is for", max_length=150)
    field_order = ["note"]


class PersonForm(MembershipForm):
    active = forms.BooleanField(label="May sign in and use the API", required=False)


class TokenForm(forms.Form):
    name = forms.CharField(label="What it is for", max_length=100)
