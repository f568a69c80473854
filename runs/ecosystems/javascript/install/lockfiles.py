"""Hands a lockfile to its manager, and takes the result back in the way that the file was written.

The manager decides all that is locked. Only spelling is restored here: line ends, indentation,
and the registry's address, which is a mirror's while the manager runs.
"""

import re
from collections import Counter

from runs.ecosystems.configuration import is_alias
from runs.ecosystems.registries import Registries

ADDRESS = re.compile(r"""(resolved"?:? ")(https?://[^"\s]+?/)((?:@[^/"]+/)?[^/"]+/-/[^"#]+)""")
FIRST_NAME = re.compile(r'\A(\s*\{\s*"name": )("[^"]*")')


def for_manager(original: str, registries: Registries) -> str:
    """The public registries' addresses stand for the default registry."""
    default = registries.default("javascript")
    public = _public(original)
    text = original.removeprefix("\ufeff").replace("\r\n", "\n")
    return ADDRESS.sub(lambda m: m[1] + default + m[3] if m[2] in public else m[0], text) if public else text


def restored(text: str, original: str, registries: Registries) -> str:
    if not original.strip():
        return text
    text = _addresses(text.replace("\r\n", "\n"), original, registries.default("javascript"))
    if name := FIRST_NAME.match(original.removeprefix("\ufeff")):  # npm may take it from the folder.
        text = FIRST_NAME.sub(lambda match: match[1] + name[2], text)
    if text.startswith("{") and (old := _indent(original)) != (new := _indent(text)) and old and new:
        text = re.sub(rf"(?m)^(?:{new})+", lambda match: old * (len(match[0]) // len(new)), text)
    text = text.rstrip("\n") + "\n" * original.endswith("\n")
    text = text.replace("\n", "\r\n") if "\r\n" in original else text
    return "\ufeff" * original.startswith("\ufeff") + text


def omits_addresses(original: str) -> bool:
    return '"integrity"' in original and not ADDRESS.search(original)


def _public(text: str) -> list[str]:
    """The addresses of public registries in a lockfile, commonest first."""
    prefixes = Counter(match[2] for match in ADDRESS.finditer(text))
    return [prefix for prefix, _ in prefixes.most_common() if is_alias(prefix)]


def _addresses(text: str, original: str, default: str) -> str:
    if not (public := _public(original)):
        return text
    known = {match[3]: match[2] for match in ADDRESS.finditer(original)}
    return ADDRESS.sub(lambda m: m[1] + known.get(m[3], public[0]) + m[3] if m[2] == default else m[0], text)


def _indent(text: str) -> str:
    match = re.search(r'\n([ \t]+)"', text)
    return match[1] if match else ""
