"""The installation's own keys, made once and kept beside its data."""

import base64
import os
import secrets
from pathlib import Path

from filelock import FileLock

from runs.home import home


def keys_file() -> Path:
    return Path(os.environ.get("GREENBUMP_KEYS_FILE") or home() / "keys")


def new_key() -> str:
    return base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()


def load_keys() -> list[str]:
    """The newest key first. Older ones still open what was written before a rotation."""
    path = keys_file()
    if not path.exists():
        with FileLock(f"{path}.lock"):
            if not path.exists():
                save_keys([new_key()])
    return path.read_text().split()


def save_keys(keys: list[str]) -> None:
    draft = keys_file().with_suffix(".new")
    draft.touch(mode=0o600)
    draft.write_text("\n".join(keys) + "\n")
    draft.replace(keys_file())
