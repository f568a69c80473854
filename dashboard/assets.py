"""Static files straight from the installed packages, at addresses that change when their content does."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.contrib.staticfiles.storage import StaticFilesStorage
from django.http import HttpRequest, HttpResponse
from whitenoise.middleware import WhiteNoiseMiddleware  # type: ignore[import-untyped]


@cache
def _version(name: str) -> str:
    return hashlib.sha256(Path(str(finders.find(name))).read_bytes()).hexdigest()[:12]


class Versioned(StaticFilesStorage):
    def url(self, name: str | None) -> str:
        return f"{super().url(name)}?v={_version(name)}"


class Serve(WhiteNoiseMiddleware):  # type: ignore[misc]
    @staticmethod
    def serve(static_file: Any, request: HttpRequest) -> HttpResponse:
        """Whole and not streamed: the files are small, and ASGI cannot stream from a plain file."""
        streamed = WhiteNoiseMiddleware.serve(static_file, request)
        response = HttpResponse(b"".join(streamed), status=streamed.status_code, headers=streamed.headers)
        if streamed.file_to_stream:
            streamed.file_to_stream.close()
        return response
