from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import models

from runs import logs
from runs.errors import UserError


def _kept_from_logs(secret: str) -> str:
    logs.secrets.add(secret)
    return secret


def _cipher() -> MultiFernet:
    return MultiFernet([Fernet(key) for key in settings.ENCRYPTION_KEYS])


class SecretField(models.TextField):
    """Text that the database only ever sees encrypted."""

    def get_prep_value(self, value: object) -> str:
        return _cipher().encrypt(_kept_from_logs(str(value)).encode()).decode() if value else ""

    def from_db_value(self, value: str | None, *_: Any) -> str:
        try:
            return _kept_from_logs(_cipher().decrypt(value).decode()) if value else ""
        except InvalidToken:
            raise UserError(
                "A stored secret was encrypted with another key. Put back the keys file that goes with it."
            ) from None
