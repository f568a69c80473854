"""What a failed request means: try again, or end the repair and say why."""

import re

import anthropic
import httpx2

from runs.agent.text import narrow
from runs.agent.values import Ending, ModelAccess

PASSING_TYPES = {"overloaded_error", "api_error", "rate_limit_error", "timeout_error"}


class Stop(Exception):
    def __init__(self, ending: Ending, detail: str) -> None:
        super().__init__(detail)
        self.ending = ending


def misconfigured(access: ModelAccess) -> str:
    """What is wrong with settings that no request could succeed with, or ""."""
    if not re.fullmatch("[!-~]+", access.key.strip()):
        return "The model key is missing or holds stray characters. Paste it again."
    try:
        usable = access.base_url is None or httpx2.URL(access.base_url).scheme in ("http", "https")
    except httpx2.InvalidURL:
        usable = False
    return "" if usable else "The model's address is not a URL. Give one that starts with https://."


def describe(error: BaseException) -> str:
    said = error.api_message if isinstance(error, anthropic.APIStatusError) else None
    return " ".join(str(said or error).split()) or type(error).__name__


def final(error: BaseException, said: str) -> Stop | None:
    """None when the same request may yet succeed. `said` is the error's text, redacted."""
    if not isinstance(error, anthropic.APIStatusError):
        return None
    status, lower, said = error.status_code, said.lower(), narrow(said, 300)
    spent = any(words in lower for words in ("credit balance", "usage limit", "spend limit"))
    if spent or status == 402 or error.type == "billing_error" or "spend_limit" in (error.error_code or ""):
        remedy = "Add credit or raise the spend limit with the model's provider, then retry."
        return Stop("credit", f"The model account is out of credit ({said}) {remedy}")
    advice = error.response.headers.get("x-should-retry")
    passing = status in (408, 409, 429) or status >= 500 or (status == 200 and error.type in PASSING_TYPES)
    if advice == "true" or (passing and advice != "false"):
        return None
    if status == 413 or "prompt is too long" in lower or "context" in lower:
        return Stop("truncated", f"The conversation outgrew the model ({said}) Retry to start a new one.")
    remedy = "Check the model key." if status in (401, 403) else "Check the model's name and address."
    return Stop("unavailable", f"The model's API refused the request ({said}) {remedy}")


def asked_wait(error: BaseException) -> float:
    headers = error.response.headers if isinstance(error, anthropic.APIStatusError) else None
    seconds = headers.get("retry-after", "") if headers else ""
    return float(seconds) if seconds.replace(".", "", 1).isdecimal() else 0
