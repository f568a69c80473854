"""Results that all repositories share, as JSON files that are replaced whole."""

import hashlib
import tempfile
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")


def entry(cache: Path, *key: object) -> Path:
    return cache / f"{hashlib.sha256(repr(key).encode()).hexdigest()}.json"


def load(path: Path, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except (OSError, msgspec.DecodeError):
        return None


def store(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(msgspec.json.encode(value))
    Path(draft.name).replace(path)
