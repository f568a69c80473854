"""Makes the tables as they were, fills them, and migrates them to today, all in one transaction."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import msgspec
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.apps import apps
from django.apps.registry import Apps
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, connections, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import (
    BooleanField,
    CharField,
    Field,
    FloatField,
    ForeignKey,
    IntegerField,
    Model,
    TextField,
)

from dashboard.backups.format import FORMAT, End, Header, Table
from runs.errors import UserError
from runs.models import AuditEntry, Process, Repository, User
from runs.models.fields import SecretField
from runs.pipeline.upkeep import presence

BATCH_BYTES = 2**20
DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error, msgspec.DecodeError, LookupError, IntegrityError)
NUL = re.compile(rb"(?<!\\)((?:\\\\)*)\\u0000")  # SQLite stores it, and PostgreSQL does not.
# Every driver takes the values of these as they are.
PLAIN = (CharField, TextField, BooleanField, IntegerField, FloatField, ForeignKey)
Opener = Callable[["Field[Any, Any]", str], str]


def restore(file: IO[bytes], keys: Sequence[str], replace: bool) -> int:
    """With no `keys`, the backup's secrets are left behind. On any failure the database is unchanged."""
    _require_free(replace)
    # SQLite changes tables only with its checks off, and they cannot go off inside a transaction.
    with connection.constraint_checks_disabled(), transaction.atomic():
        with _unpacked(file) as lines:
            header = msgspec.json.decode(lines.readline(2**20), type=Header)
            then = _make_tables(header)
            rows = _fill(then, lines, _opener(keys))
            connection.check_constraints()
        _run(connection.ops.sequence_reset_sql(no_style(), then.get_models(include_auto_created=True)))
        call_command("migrate", verbosity=0, skip_checks=True)
        AuditEntry.record(None, "restored", f"the backup of {header.made_at:%Y-%m-%d %H:%M} UTC")
    return rows


@contextmanager
def _unpacked(file: IO[bytes]) -> Iterator[gzip.GzipFile]:
    try:
        with gzip.GzipFile(fileobj=file) as lines:
            try:
                yield lines
            except Exception:
                while lines.read(BATCH_BYTES):  # Until the checksum, damage can pass for any fault.
                    pass
                raise
    except DAMAGE:
        raise UserError(
            "This is not a whole Greenbump backup, so nothing was changed. Copy it again, or try another."
        ) from None


def _require_free(replace: bool) -> None:
    tables = connection.introspection.table_names()
    if Process._meta.db_table in tables:
        presence.require_stopped()
    made = [one for one in (User, Repository) if one._meta.db_table in tables]
    if not replace and any(one.objects.exists() for one in made):
        raise UserError("This installation has accounts or repositories. To discard them, add --replace.")


def _make_tables(header: Header) -> Apps:
    known = MigrationExecutor(connection).loader.graph.nodes
    if header.format > FORMAT or any(key not in known for key in header.migrations):
        raise UserError(f"Greenbump {header.version} made this backup. Restore it with that or a newer one.")
    ours = {model._meta.db_table for model in apps.get_models(include_auto_created=True)}
    tables = (ours | {"django_migrations"}) & set(connection.introspection.table_names())
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    _run(f"DROP TABLE {connection.ops.quote_name(table)}{cascade}" for table in tables)
    MigrationExecutor(connection).migrate(_last(header.migrations))
    if connection.vendor == "postgresql":  # Adding a foreign key makes it immediate for the transaction.
        _run(["SET CONSTRAINTS ALL DEFERRED"])
    return MigrationExecutor(connection).loader.project_state(header.migrations).apps


def _last(migrations: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """Of each application. Naming an earlier one too would mean going back to it."""
    return list(dict(sorted(migrations)).items())


def _fill(then: Apps, lines: Iterable[bytes], opener: Opener) -> int:
    table, batch, size, rows, end = Table("", []), list[bytes](), 0, 0, None
    for line in lines:  # To the very end, where gzip keeps its checksum.
        if batch and (size > BATCH_BYTES or not line.startswith(b"[")):
            _insert(then.get_model(table.model), table.columns, batch, opener)
            batch, size, rows = [], 0, rows + len(batch)
        if line.startswith(b"["):
            batch.append(line)
            size += len(line)
        elif isinstance(mark := msgspec.json.decode(line, type=Table | End), Table):
            table = mark
        else:
            end = mark
    if batch or end != End(rows):
        raise EOFError
    return rows


def _insert(model: type[Model], columns: Sequence[str], lines: Sequence[bytes], opener: Opener) -> None:
    by_name = {field.attname: field for field in model._meta.fields}
    fields = [by_name[name] for name in columns]
    given = zip(*map(_decoded, lines), strict=True)
    stored = [_stored(field, values, opener) for field, values in zip(fields, given, strict=True)]
    try:
        _write(model._meta.db_table, [field.column for field in fields], zip(*stored, strict=True))
    except DataError as error:
        cause = str(error).splitlines()[0]
        raise UserError(
            f"A row of {model._meta.db_table} does not fit this database ({cause}), so nothing was changed. "
            "Shorten or delete it in the old installation, and make a new backup."
        ) from None


def _decoded(line: bytes) -> Any:
    if rb"\u0000" in line and connection.vendor == "postgresql":
        line = NUL.sub(rb"\1\\ufffd", line)
    return msgspec.json.decode(line)


def _stored(field: "Field[Any, Any]", values: Iterable[Any], opener: Opener) -> list[Any]:
    """A column's values, as the driver takes them."""
    if isinstance(field, SecretField):
        values = [value and opener(field, value) for value in values]
    elif isinstance(field, PLAIN):
        return list(map(field.to_python, values))
    database = connections[connection.alias]  # The proxy is slow to ask for each value.
    return [field.get_db_prep_save(field.to_python(value), database) for value in values]


def _write(table: str, columns: Sequence[Any], rows: Iterable[Sequence[Any]]) -> None:
    """With no model instances, which would take most of a restore's time."""
    quote = connection.ops.quote_name
    target = f"{quote(table)} ({', '.join(map(quote, columns))})"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            cursor.executemany(
                f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(columns))})", list(rows)
            )


def _opener(keys: Sequence[str]) -> Opener:
    def open_secret(field: "Field[Any, Any]", stored: str) -> str:
        try:
            return MultiFernet(map(Fernet, keys)).decrypt(stored).decode() if keys else field.get_default()
        except InvalidToken:
            raise UserError(
                "The backup's secrets need another key, so nothing was changed. "
                "Name its keys file with --keys, or if that is lost add --without-secrets."
            ) from None

    return open_secret


def _run(statements: Iterable[str]) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
