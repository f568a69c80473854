"""Signing in as a GitHub App, whose tokens last an hour."""

import threading
import time
from datetime import datetime

import jwt
from msgspec import Struct

from runs.forges.api import Api
from runs.forges.client import segment
from runs.forges.hub import IdJson
from runs.forges.values import Credentials, Refused

MARGIN_SECONDS = 600  # A clone that starts with a token must be able to finish with it.


class TokenJson(Struct):
    token: str
    expires_at: datetime


class AppJson(Struct):
    slug: str


class App:
    def __init__(self, api_url: str, credentials: Credentials, headers: dict[str, str]) -> None:
        self.api = Api(api_url, lambda: f"Bearer {self._signed()}", {"per_page": 100}, headers)
        self._credentials = credentials
        self._current: TokenJson | None = None
        self._lock = threading.Lock()

    def login(self) -> str:
        return f"{self.api.get('/app', AppJson).slug}[bot]"

    def token(self) -> str:
        with self._lock:
            if not self._current or self._current.expires_at.timestamp() < time.time() + MARGIN_SECONDS:
                path = f"/app/installations/{segment(self._installation())}/access_tokens"
                self._current = self.api.write("POST", path, {}, TokenJson)
            return self._current.token

    def _installation(self) -> str:
        if self._credentials.installation_id:
            return self._credentials.installation_id.strip()
        found = [str(item.id) for item in self.api.items("/app/installations", list[IdJson])]
        if not found:
            raise Refused("The App is not installed anywhere. Install it on your account or organisation.")
        if len(found) > 1:
            raise Refused(f"The App has several installations. Give the id of one: {', '.join(found[:10])}.")
        return found[0]

    def _signed(self) -> str:
        now = int(time.time())  # Dated back, as GitHub advises, in case the clocks differ.
        claims = {"iat": now - 60, "exp": now + 480, "iss": self._credentials.app_id.strip()}
        try:
            return jwt.encode(claims, self._credentials.private_key.strip(), "RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise Refused("The App's private key cannot be read. Paste the whole .pem file.") from None
