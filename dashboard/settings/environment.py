"""Reads variables, and refuses a bad one with its remedy. No message repeats a value that may be secret."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from runs.errors import UserError


def address(name: str, *schemes: str) -> str:
    """From the variable, or from the file that `name`_FILE gives."""
    value = os.environ.get(name, "").strip()
    if not value and (path := os.environ.get(f"{name}_FILE")):
        try:
            value = Path(path).read_text("utf-8-sig", "replace").strip()
        except OSError as error:
            raise UserError(f"{path} cannot be read: {error.strerror}. Check {name}_FILE.") from None
        if not value:
            raise UserError(f"{path} is empty. Put the address in it, or unset {name}_FILE.")
    if value and not _is_url(value, schemes):
        raise UserError(
            f"{name} is not an address like {schemes[0]}://host:port. Correct it, "
            "and percent-encode any password."
        )
    return value


def origin(name: str) -> str:
    value = address(name, "https", "http").rstrip("/")
    parts = urlsplit(value)
    if value and (not parts.hostname or "@" in parts.netloc or value.partition("://")[2] != parts.netloc):
        raise UserError(f"{name} must end after its host and port. Give Greenbump a host name of its own.")
    return value


def choice(name: str, *options: str) -> str:
    """The first option is the default."""
    value = os.environ.get(name, "").strip().lower() or options[0]
    if value not in options:
        raise UserError(f"{name} is {value!r}. Set it to one of {', '.join(options)}.")
    return value


def days(name: str, default: int) -> int:
    value = os.environ.get(name, "").strip() or str(default)
    if not (value.isdecimal() and len(value) < 6 and 1 <= int(value) <= 36_500):
        raise UserError(f"{name} is {value!r}. Set it to a whole number of days, from 1 to 36500.")
    return int(value)


def _is_url(value: str, schemes: tuple[str, ...]) -> bool:
    try:
        parts = urlsplit(value)
        return parts.scheme in schemes and "://" in value and parts.port != 0
    except ValueError:
        return False
