"""The server's own log: one redacted record a line, as text or JSON."""

import json
import logging
import os
import re
from contextvars import ContextVar
from datetime import UTC, datetime

from runs.redact import MASK, Redactor

SECRET_NAME = re.compile(r"(KEY|TOKEN|PASSWORD|SECRET)S?$", re.IGNORECASE)
# A user and password in a URL, and the one-time links that make accounts.
SECRET_PLACE = re.compile(r"(?<=://)[^\s/]+(?=@)|(?<=/welcome/)[^\s/]+|(?<=/join/)[^\s/]+")

current_job: ContextVar[str] = ContextVar("job", default="")
secrets: set[str] = set()  # Every one that this process has stored or read, since it can leak no other.


def redacted(text: str) -> str:
    given = [value for name, value in os.environ.items() if SECRET_NAME.search(name) and len(value) >= 8]
    return SECRET_PLACE.sub(MASK, Redactor([*secrets, *given])(text))


class Formatter(logging.Formatter):
    def __init__(self, structured: bool) -> None:
        super().__init__()
        self.structured = structured

    def format(self, record: logging.LogRecord) -> str:
        message = redacted(super().format(record))
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, job = record.levelname.lower(), current_job.get()
        if not self.structured:
            return " ".join(filter(None, [moment, level, job and f"[{job}]", message]))
        headline, _, detail = message.partition("\n")
        fields = {"time": moment, "level": level, "logger": record.name, "process": record.process}
        fields |= {"job": job, "message": headline, "detail": detail}
        return json.dumps({name: value for name, value in fields.items() if value})
