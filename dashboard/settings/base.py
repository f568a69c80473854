"""What the command line and the workers need. `web` adds the pages to it."""

import hashlib
import os

import dj_database_url
import django_stubs_ext

from dashboard.keys import load_keys
from runs.home import home

django_stubs_ext.monkeypatch()

ENCRYPTION_KEYS = load_keys()
SECRET_KEY, *SECRET_KEY_FALLBACKS = [
    hashlib.sha256(f"signing {key}".encode()).hexdigest() for key in ENCRYPTION_KEYS
]
PUBLIC_URL = os.environ.get("GREENBUMP_URL", "").rstrip("/")
REDIS_URL = os.environ.get("GREENBUMP_REDIS_URL", "")

INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "runs"]
AUTH_USER_MODEL = "runs.User"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

SQLITE = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": home() / "greenbump.sqlite3",
    "OPTIONS": {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
    },
    "TEST": {"NAME": home() / "test.sqlite3"},
}
DATABASE_URL = os.environ.get("GREENBUMP_DATABASE_URL")
DATABASES = {"default": dj_database_url.parse(DATABASE_URL) if DATABASE_URL else SQLITE}
