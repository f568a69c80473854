import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from runs.errors import UserError


@contextmanager
def private_file(path: Path) -> Iterator[IO[bytes]]:
    """Only its owner can read it, and it replaces `path` only once all of it is on the disk."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
            draft = Path(folder, path.name)
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        parent = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(parent)  # Or a power cut could bring back a key that nothing is encrypted with any more.
        finally:
            os.close(parent)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}. Check its folder.") from None
