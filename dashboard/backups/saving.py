"""Writes the database as it stood at one moment, while Greenbump goes on running."""

import gzip
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import IO, Any

import msgspec
from django.db import connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from dashboard.backups.format import FORMAT, End, Header, Table
from runs.errors import UserError
from runs.models.fields import SecretField

# Django fills the first two itself, and the rest would be wrong by the time of a restore.
LEFT_OUT = ("auth.", "contenttypes.", "sessions.", "runs.process")


def save(file: IO[bytes]) -> int:
    """Secrets stay encrypted, and the key stays out."""
    with _snapshot(), gzip.GzipFile("", "wb", 4, file) as raw, io.BufferedWriter(raw, 2**16) as packed:
        loader, rows = MigrationLoader(connection), 0
        applied = sorted(loader.applied_migrations)
        if any(key not in loader.graph.nodes for key in applied):
            raise UserError("A newer Greenbump has written this database. Make the backup with that version.")
        packed.write(_line(Header(FORMAT, version("greenbump"), timezone.now(), applied)))
        # The models as those migrations left them, so that a new version can back up before it migrates.
        for model in loader.project_state(applied).apps.get_models(include_auto_created=True):
            if not model._meta.label_lower.startswith(LEFT_OUT):
                packed.write(_line(Table(model._meta.label_lower, [f.attname for f in model._meta.fields])))
                for row in _rows(model):
                    packed.write(_line(row))
                    rows += 1
        packed.write(_line(End(rows)))
    return rows


def _line(value: object) -> bytes:
    try:
        return msgspec.json.encode(value) + b"\n"
    except UnicodeEncodeError:  # SQLite's JSON can hold half a character, such as a file's name may have.
        text = json.dumps(value, ensure_ascii=False, default=msgspec.to_builtins)
        return text.encode(errors="replace") + b"\n"


def _rows(model: type[Model]) -> Iterator[Any]:
    columns = [
        Cast(field.attname, TextField()) if isinstance(field, SecretField) else field.attname
        for field in model._meta.fields
    ]
    return model._base_manager.order_by("pk").values_list(*columns).iterator(chunk_size=100)


@contextmanager
def _snapshot() -> Iterator[None]:
    connection.ensure_connection()
    if connection.vendor == "sqlite":
        # Our transactions take the write lock at once, which would stop every worker. Reconnecting resets it.
        connection.transaction_mode = "DEFERRED"  # type: ignore[attr-defined]
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
    finally:
        connection.close()
