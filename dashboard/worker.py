"""The Celery application, for `celery --app dashboard.worker`."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings.base")
django.setup()

from runs.pipeline import worker  # noqa: E402, F401  Loaded now, so that the first click does not wait for it.
from runs.tasks import app  # noqa: E402

__all__ = ["app"]
