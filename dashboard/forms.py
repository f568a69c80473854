"""What people type about repositories and upgrades. The pipeline checks what the values mean."""

from datetime import UTC, date, datetime, time
from typing import Any

from django import forms
from django.utils import timezone

from runs.models import Repository, Team
from runs.triage.policy import MAX_BYTES

MAX_TEXT = 10_000


def code_area(rows: int, placeholder: str = "") -> forms.Textarea:
    return forms.Textarea({"rows": rows, "class": "mono", "spellcheck": "false", "placeholder": placeholder})


def team_field() -> "forms.ModelChoiceField[Team]":
    return forms.ModelChoiceField(
        Team.objects.order_by("name"),
        required=False,
        empty_label="No team",
        help_text="Only its maintainers and admins may decide. With no team, every maintainer may.",
    )


class TeamForm(forms.Form):
    team = team_field()


class AddRepositoryForm(TeamForm):
    location = forms.CharField(
        label="Clone URL or local path",
        max_length=1000,
        widget=forms.TextInput({"placeholder": "https://git.example.com/shop/api.git", "autofocus": True}),
    )
    field_order = ["location"]


class RepositoryForm(TeamForm):
    branch = forms.CharField(
        label="Base branch", max_length=250, required=False, help_text="Leave empty for the default branch."
    )
    bot_mode = forms.ChoiceField(
        label="Dependabot's and Renovate's pull requests",
        choices={
            Repository.BotMode.WATCH.value: "Watch: list them and write nothing",
            Repository.BotMode.COMMENT.value: "Comment: add the verdict and impact",
            Repository.BotMode.FIX.value: "Fix: also push repairs to red ones, without asking",
        },
    )


class PolicyForm(forms.Form):
    policy = forms.CharField(
        label="Policy, as TOML",
        required=False,
        max_length=MAX_BYTES,
        widget=code_area(
            12, '# For example:\ncooldown_days = 7\n\n[[ignore]]\npackage = "boto*"\nkinds = ["patch"]'
        ),
    )


class UpgradeForm(forms.Form):
    name = forms.CharField(label="Package", max_length=250)
    ecosystem = forms.CharField(required=False, max_length=20)
    project = forms.CharField(required=False, max_length=1000)
    target = forms.CharField(label="Version", required=False, max_length=100)

    def clean(self) -> dict[str, Any]:
        return {name: value or None for name, value in self.cleaned_data.items()}


class ApproveForm(forms.Form):
    commit = forms.CharField(max_length=64)
    despite_verdict = forms.BooleanField(required=False)


class ReasonForm(forms.Form):
    reason = forms.CharField(required=False, max_length=MAX_TEXT)


class SnoozeForm(forms.Form):
    reason = forms.CharField(max_length=MAX_TEXT)
    until = forms.DateField(required=False)
    on_release = forms.BooleanField(required=False)

    def clean_until(self) -> datetime | None:
        day: date | None = self.cleaned_data["until"]
        if day and day <= timezone.now().date():
            raise forms.ValidationError("Choose a day after today.")
        return datetime.combine(day, time(), UTC) if day else None


class ChangesForm(forms.Form):
    text = forms.CharField(label="What to change", max_length=MAX_TEXT)


class SelectionForm(forms.Form):
    repository = forms.ModelMultipleChoiceField(
        Repository.objects.order_by("name"),
        label="Repositories",
        error_messages={"required": "Select at least one."},
    )
