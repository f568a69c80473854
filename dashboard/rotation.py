"""Every stored secret, and moving them all to a new key."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from dashboard import keys
from runs.models import AuditEntry
from runs.models.fields import SecretField
from runs.pipeline.upkeep import presence


def check_keys() -> None:
    """Raises if this host's key is not the one that the database was written with."""
    list(_secrets())


def rotate() -> int:
    """The keys file opens every secret at each step, so it can be interrupted, and run again."""
    presence.require_stopped()
    found = list(_secrets())
    old, new, retired = list(settings.ENCRYPTION_KEYS), keys.new_key(), keys.retired_file()
    earlier = keys.read_keys(retired) if retired.exists() else []
    keys.save_keys(retired, list(dict.fromkeys([*old, *earlier])))
    keys.save_keys(keys.keys_file(), [new, *old])
    settings.ENCRYPTION_KEYS = [new, *old]
    with transaction.atomic():
        for row, name, value in found:
            row.update(**{name: value})
        AuditEntry.record(None, "rotated", "the encryption key")
    keys.save_keys(keys.keys_file(), [new])
    return len(found)


def _secrets() -> Iterator[tuple[QuerySet[Any], str, str]]:
    for model in apps.get_models():
        rows = model._base_manager.all()
        for field in model._meta.fields:
            if isinstance(field, SecretField):
                stored = rows.values_list("pk", field.name)
                yield from ((rows.filter(pk=pk), field.name, value) for pk, value in stored if value)
