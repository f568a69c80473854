"""The installation's own keys, made once and kept beside its data."""

import base64
import os
import re
import secrets
from pathlib import Path

from filelock import FileLock

from dashboard.private import private_file
from runs.errors import UserError
from runs.home import home


def keys_file() -> Path:
    return Path(os.environ.get("GREENBUMP_KEYS_FILE") or home() / "keys")


def new_key() -> str:
    return base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()


def retired_file() -> Path:
    """Keys that were rotated out. Only a restore reads them, to open an older backup."""
    return Path(f"{keys_file()}.retired")


def load_keys() -> list[str]:
    """The newest key first. There are several only while a rotation is unfinished."""
    path = keys_file()
    if not path.exists():
        try:
            with FileLock(f"{path}.lock"):
                if not path.exists():
                    save_keys(path, [new_key()])
        except OSError as error:
            raise UserError(f"{path} cannot be made: {error.strerror}. Check GREENBUMP_KEYS_FILE.") from None
    return read_keys(path)


def read_keys(path: Path) -> list[str]:
    try:
        keys = path.read_text("utf-8-sig", "replace").split()
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}. Check its name and its owner.") from None
    if not keys or not all(re.fullmatch(r"[\w-]{43}=", key, re.ASCII) for key in keys):
        raise UserError(f"{path} is not a file of Greenbump's keys. Put back a copy of the real one.")
    return keys


def save_keys(path: Path, keys: list[str]) -> None:
    with private_file(path) as file:
        file.write("".join(f"{key}\n" for key in keys).encode())
