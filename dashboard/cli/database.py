import os

import django
from django.core.management import call_command
from django.db import DatabaseError
from filelock import FileLock

from runs.errors import UserError
from runs.home import home


def open_database(settings: str = "base") -> None:
    """Starts Django and brings the database up to date. Models can be imported only after this."""
    os.environ["DJANGO_SETTINGS_MODULE"] = f"dashboard.settings.{settings}"
    django.setup()
    try:
        with FileLock(home() / "migrate.lock"):
            call_command("migrate", verbosity=0, skip_checks=True)
    except DatabaseError as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"The database cannot be used: {cause}. Check GREENBUMP_DATABASE_URL.") from None
