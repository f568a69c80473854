import os
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from runs.errors import UserError
from runs.home import home

SCHEMA_LOCK = 0x6762  # Any number, as long as every host uses the same.


def open_database(settings: str = "base") -> None:
    """Starts Django and brings the database up to date. Models can be imported only after this."""
    with connected(settings), schema_lock():
        executor = MigrationExecutor(connection)
        known = executor.loader
        unknown = set(known.applied_migrations) - set(known.graph.nodes)
        if any(app in known.migrated_apps for app, _ in unknown):
            raise UserError(
                "A newer Greenbump has written this database. Use that version, or restore an older backup."
            )
        if executor.migration_plan(known.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, skip_checks=True)


@contextmanager
def connected(settings: str) -> Iterator[None]:
    """Starts Django, and leaves the database as it is."""
    os.environ["DJANGO_SETTINGS_MODULE"] = f"dashboard.settings.{settings}"
    django.setup()
    try:
        yield
    except DatabaseError as error:
        cause = str(error).splitlines()[0].rstrip(".")
        place = "GREENBUMP_HOME" if connection.vendor == "sqlite" else "GREENBUMP_DATABASE_URL"
        raise UserError(f"The database cannot be used: {cause}. Check {place}.") from None


def require_tables() -> None:
    """For commands that only read, to which an empty database means the wrong one."""
    if "django_migrations" not in connection.introspection.table_names():
        raise UserError("This database is empty. Check GREENBUMP_HOME and GREENBUMP_DATABASE_URL.")


@contextmanager
def schema_lock() -> Iterator[None]:
    """Processes that start together, on any hosts, change the tables one after the other."""
    if connection.vendor == "sqlite":
        with FileLock(home() / "migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [SCHEMA_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [SCHEMA_LOCK])
