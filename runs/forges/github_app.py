"""Signing in as a GitHub App, whose tokens last an hour."""

import threading
import time
from datetime import datetime

import jwt
from msgspec import Struct

from runs.forges.api import Api
from runs.forges.values import Credentials, Refused

MARGIN_SECONDS = 600  # A clone that starts with a token must be able to finish with it.


class TokenJson(Struct):
    token: str
    expires_at: datetime


class AppJson(Struct):
    slug: str


class OwnerJson(Struct):
    login: str = ""  # An enterprise has none, and no repositories of its own.


class InstallationJson(Struct):
    id: int
    account: OwnerJson | None = None
    suspended_at: datetime | None = None


class App:
    def __init__(self, api_url: str, credentials: Credentials, headers: dict[str, str]) -> None:
        self.api = Api(api_url, lambda _: f"Bearer {self._signed()}", {"per_page": 100}, headers)
        self._credentials = credentials
        self._installations: dict[str, int] = {}
        self._tokens: dict[str, TokenJson] = {}
        self._lock = threading.Lock()

    def login(self) -> str:
        return f"{self.api.get('/app', AppJson).slug}[bot]"

    def accounts(self) -> list[str]:
        """Where it is installed now, in lower case."""
        listed = self.api.items("/app/installations", list[InstallationJson])
        self._installations = {
            one.account.login.lower(): one.id
            for one in listed
            if one.account and one.account.login and not one.suspended_at
        }
        if not self._installations:
            raise Refused("The App is not installed anywhere. Install it on your account or organisation.")
        return list(self._installations)

    def token(self, owner: str) -> str:
        """For this account's repositories. With no owner, any installation will do."""
        owner = owner.lower()
        with self._lock:
            current = self._tokens.get(owner) if owner else next(reversed(self._tokens.values()), None)
            if not current or current.expires_at.timestamp() < time.time() + MARGIN_SECONDS:
                accounts = self.accounts()
                if (owner := owner or accounts[0]) not in accounts:
                    raise Refused(f"The App is not installed on {owner}. Install it there.")
                path = f"/app/installations/{self._installations[owner]}/access_tokens"
                self._tokens.pop(owner, None)  # So that the freshest comes last.
                current = self._tokens[owner] = self.api.write("POST", path, {}, TokenJson)
            return current.token

    def _signed(self) -> str:
        now = int(time.time())  # Dated back, as GitHub advises, in case the clocks differ.
        claims = {"iat": now - 60, "exp": now + 480, "iss": self._credentials.app_id.strip()}
        try:
            return jwt.encode(claims, self._credentials.private_key.strip(), "RS256")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise Refused("The App's private key cannot be read. Paste the whole .pem file.") from None
