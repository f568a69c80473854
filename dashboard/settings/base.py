"""What the command line and the workers need. `web` adds the pages to it."""

import hashlib
from urllib.parse import unquote, urlsplit

import dj_database_url

from dashboard.keys import load_keys
from dashboard.settings import environment
from runs import logs
from runs.home import home

ENCRYPTION_KEYS = load_keys()
SECRET_KEY, *SECRET_KEY_FALLBACKS = [
    hashlib.sha256(f"signing {key}".encode()).hexdigest() for key in ENCRYPTION_KEYS
]
PUBLIC_URL = environment.origin("GREENBUMP_URL")
REDIS_URL = environment.address("GREENBUMP_REDIS_URL", "redis", "rediss")
LOG_DAYS = environment.days("GREENBUMP_LOG_DAYS", 90)
CACHE_DAYS = environment.days("GREENBUMP_CACHE_DAYS", 30)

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
# A server that has vanished must end in an error, which is retried, and never in a wait without end.
POSTGRES_OPTIONS = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
DATABASES = {"default": SQLITE}
if _url := environment.address("GREENBUMP_DATABASE_URL", "postgresql", "postgres"):
    _given = dj_database_url.parse(_url)
    DATABASES = {"default": {**_given, "OPTIONS": POSTGRES_OPTIONS | (_given.get("OPTIONS") or {})}}
    logs.secrets.add(_given.get("PASSWORD", ""))

logs.secrets.update([*ENCRYPTION_KEYS, SECRET_KEY, unquote(urlsplit(REDIS_URL).password or "")])
_structured = environment.choice("GREENBUMP_LOG_FORMAT", "text", "json") == "json"
_level = environment.choice("GREENBUMP_LOG_LEVEL", "warning", "info", "error").upper()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"redacted": {"()": logs.Formatter, "structured": _structured}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "redacted"}},
    "root": {"handlers": ["stderr"], "level": "ERROR" if _level == "ERROR" else "WARNING"},
    # Django warns of every 404.
    "loggers": {"runs": {"level": _level}, "django": {"handlers": [], "level": "ERROR"}},
}
