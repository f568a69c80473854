"""The settings pages as operations. Their forms check and store the values here too."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import ModelSchema, Router, Schema

from dashboard import admin_forms as forms
from dashboard.api.schemas import Input
from dashboard.models import SingleSignOn
from dashboard.views.common import Request, valid
from runs.models import Installation, Registry, Team
from runs.pipeline.access import require_admin

router = Router(tags=["Settings"])


class GeneralChanges(Input, ModelSchema):
    class Meta:
        model, fields, fields_optional = Installation, forms.InstallationForm.Meta.fields, "__all__"


class ModelChanges(Input, ModelSchema):
    class Meta:
        model, fields, fields_optional = Installation, forms.ModelForm.Meta.fields, "__all__"


class RegistryChanges(Input, ModelSchema):
    class Meta:
        model, fields, fields_optional = Registry, forms.RegistryForm.Meta.fields, "__all__"


class SignOnChanges(Input, ModelSchema):
    class Meta:
        model, fields, fields_optional = SingleSignOn, forms.SignOnForm.Meta.fields, "__all__"


class TeamChanges(Input, ModelSchema):
    class Meta:
        model, fields, fields_optional = Team, forms.TeamSettingsForm.Meta.fields, "__all__"


class Settings(ModelSchema):
    class Meta:
        model, exclude = Installation, ["id", "model_key", "notify_urls", "reported_at"]


class KnownRegistry(ModelSchema):
    class Meta:
        model, exclude = Registry, ["token"]


class KnownTeam(Schema):
    id: int
    name: str


def store(request: Request, kind: type[forms.StoredForm[Any]], row: Any, body: Input) -> Any:
    """What is left out stays as it is. An empty secret removes the stored one."""
    require_admin(request.user)
    given = body.dict(exclude_unset=True)
    shown = {field.name: field.value() for field in kind(instance=row)}
    emptied = {f"forget_{name}": not value for name, value in given.items()}
    form = kind(shown | given | emptied, instance=row)
    valid(form)
    form.store(request.user)
    return form.instance


@router.get("/settings", response=Settings)
def get_settings(request: Request) -> Installation:
    """Read the installation's settings. Secrets are never given back."""
    require_admin(request.user)
    return Installation.get()


@router.patch("/settings/general", response=Settings)
def change_general(request: Request, body: GeneralChanges) -> Any:
    """Change the report, the bot accounts, the allowed hosts or the sandbox's limits."""
    return store(request, forms.InstallationForm, Installation.get(), body)


@router.patch("/settings/model", response=Settings)
def change_model(request: Request, body: ModelChanges) -> Any:
    """Change the model, its key or the monthly ceiling."""
    return store(request, forms.ModelForm, Installation.get(), body)


@router.patch("/settings/sign-on", response={204: None})
def change_sign_on(request: Request, body: SignOnChanges) -> None:
    """Set up or change single sign-on."""
    store(request, forms.SignOnForm, SingleSignOn.objects.first(), body)


@router.delete("/settings/sign-on", response={204: None})
def remove_sign_on(request: Request) -> None:
    """Turn single sign-on off."""
    forms.remove(request.user, get_object_or_404(SingleSignOn))


@router.get("/registries", response=list[KnownRegistry])
def list_registries(request: Request) -> QuerySet[Registry]:
    """List the further registries."""
    require_admin(request.user)
    return Registry.objects.order_by("pk")


@router.post("/registries", response={201: KnownRegistry})
def add_registry(request: Request, body: RegistryChanges) -> Any:
    """Add a registry. It needs `ecosystem` and `url`."""
    return store(request, forms.RegistryForm, None, body)


@router.patch("/registries/{int:pk}", response=KnownRegistry)
def change_registry(request: Request, pk: int, body: RegistryChanges) -> Any:
    """Change a registry."""
    return store(request, forms.RegistryForm, get_object_or_404(Registry, pk=pk), body)


@router.delete("/registries/{int:pk}", response={204: None})
def remove_registry(request: Request, pk: int) -> None:
    """Remove a registry."""
    forms.remove(request.user, get_object_or_404(Registry, pk=pk))


@router.get("/teams", response=list[KnownTeam])
def list_teams(request: Request) -> QuerySet[Team]:
    """List the teams."""
    return Team.objects.order_by("pk")


@router.post("/teams", response={201: KnownTeam})
def add_team(request: Request, body: TeamChanges) -> Any:
    """Add a team. It needs `name`."""
    return store(request, forms.TeamSettingsForm, None, body)


@router.patch("/teams/{int:pk}", response=KnownTeam)
def change_team(request: Request, pk: int, body: TeamChanges) -> Any:
    """Rename a team, or say where its report goes."""
    return store(request, forms.TeamSettingsForm, get_object_or_404(Team, pk=pk), body)


@router.delete("/teams/{int:pk}", response={204: None})
def remove_team(request: Request, pk: int) -> None:
    """Remove a team that owns no repository."""
    forms.remove(request.user, get_object_or_404(Team, pk=pk))
