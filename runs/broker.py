"""The broker that needs no server: Kombu's folder of messages, made safe against a reader who comes early."""

import time
import uuid
from pathlib import Path
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps


class Channel(filesystem.Channel):
    supports_fanout = False  # Its table of bindings is a file that a killed writer leaves unreadable.

    def _put(self, queue: str, payload: Any, **_: Any) -> None:  # type: ignore[override]
        """A worker that reads half a message stops taking any."""
        draft = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4().hex}")
        draft.write_text(dumps(payload))
        draft.rename(f"{draft}.{queue}.msg")


class Transport(filesystem.Transport):
    Channel = Channel
