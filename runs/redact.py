"""Takes secrets out of text before it is stored, shown or sent."""

import base64
import dataclasses
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

MASK = "[redacted]"
SHORTEST = 4  # Masking anything shorter would garble ordinary text, and show the secret by where it does.
SHORTEST_PART = 8

T = TypeVar("T")


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        kept = [secret.strip() for secret in secrets if len(secret.strip()) >= SHORTEST]
        self._forms = {form for secret in kept for form in _forms(secret)}

    def __call__(self, text: str) -> str:
        """Redact before cutting text short: half a secret is no longer recognised."""
        spans = sorted(span for form in self._forms for span in _spans(form, text))
        pieces, position = [], 0
        for start, end in spans:
            if start >= position:
                pieces += [text[position:start], MASK]
            position = max(position, end)
        return "".join([*pieces, text[position:]])

    def within(self, value: T) -> T:
        """A copy with every string redacted, through dataclasses, mappings, lists and tuples."""
        copy: Any = value
        if isinstance(value, str):
            copy = self(value)
        elif isinstance(value, Mapping):
            copy = {self.within(key): self.within(item) for key, item in value.items()}
        elif isinstance(value, list | tuple):
            copy = type(value)(map(self.within, value))
        elif dataclasses.is_dataclass(copy) and not isinstance(copy, type):
            fields = {field.name: getattr(copy, field.name) for field in dataclasses.fields(copy)}
            copy = dataclasses.replace(copy, **{name: self.within(item) for name, item in fields.items()})
        redacted: T = copy
        return redacted


def _spans(form: str, text: str) -> Iterator[tuple[int, int]]:
    start = text.find(form)
    while start >= 0:
        yield start, start + len(form)
        start = text.find(form, start + len(form))


def _forms(secret: str) -> set[str]:
    encoded = set(_base64(secret.encode()))
    escaped = {escape(text, safe="") for text in {secret, *encoded} for escape in (quote, quote_plus)}
    lower = {re.sub("%..", lambda match: match[0].lower(), text) for text in escaped}
    lines = {line.strip() for line in secret.splitlines()}  # A private key may be printed a line at a time.
    parts = {*encoded, *escaped, *lower, *lines, quote(secret), json.dumps(secret)[1:-1]}
    return {secret} | {part for part in parts if len(part) >= min(len(secret), SHORTEST_PART)}


def _base64(secret: bytes) -> Iterator[str]:
    """Alone, and at each alignment within longer data, such as the `user:secret` of a Basic header."""
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(secret).decode()
        for shift, shared in enumerate((0, 2, 3)):  # Characters that also hold bits of what comes before.
            yield encode(bytes(shift) + secret).decode()[shared : (shift + len(secret)) * 4 // 3]
