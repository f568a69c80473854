"""Every place in a manifest that names a version: dependencies, overrides and catalogs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from runs.ecosystems.javascript import specs
from runs.ecosystems.javascript.documents import Document, Keys, Place

Role = Literal["runtime", "development", "peer", "override", "catalog"]
SECTIONS: dict[str, Role] = {
    "dependencies": "runtime",
    "optionalDependencies": "runtime",
    "devDependencies": "development",
    "peerDependencies": "peer",
}
# The last package of a selector such as "**/a/@b/c" (Yarn) or "a@1>c@<2" (pnpm).
SELECTED = re.compile(rf"(?:^|/|(?<![@\s|])>)({specs.NAME.pattern})(?:@(?:[^/>]|(?<=[@\s|])>)*)?$", re.A)
MAX_SELECTOR = 1000


@dataclass(frozen=True)
class Declaration:
    file: str
    keys: Keys
    role: Role
    key: str  # The name that code imports.
    value: str
    spec: specs.Spec
    place: Place

    @property
    def where(self) -> str:
        """The section, and the key too where the package's name does not tell it."""
        return ".".join(self.keys[:-1] if self.keys[-1] == self.spec.name else self.keys)

    @property
    def catalog(self) -> str | None:
        """The catalog that this entry is in, or refers to."""
        if self.role == "catalog":
            return self.keys[1] if self.keys[0] == "catalogs" else "default"
        if self.value.startswith("catalog:"):
            return self.value.removeprefix("catalog:").strip() or "default"
        return None

    @property
    def everywhere(self) -> bool:
        """An override that is not confined to one parent or one range."""
        selectors = [key for key in self.keys[1 + (self.keys[0] == "pnpm") :] if key != "."]
        return self.role == "override" and selectors in ([self.key], [f"**/{self.key}"])


def declared(document: Document) -> Iterator[Declaration]:
    for keys, place in document.places.items():
        role = _role(keys, manifest=document.file.endswith(".json"))
        if not role or (value := _value(document, keys)) is None:
            continue
        key = _overridden(keys) if role == "override" else keys[-1]
        # "$name" follows a dependency, "-" removes one, and a key such as "//" is a comment.
        if specs.NAME.fullmatch(key) and value[:1] not in ("$", "-"):
            yield Declaration(document.file, keys, role, key, value, specs.parse(key, value), place)


def _role(keys: Keys, manifest: bool) -> Role | None:
    match keys:
        case ("overrides", _, *_) | ("resolutions", _) | ("pnpm", "overrides", _):
            return "override"
        case ("catalog", _) | ("catalogs", _, _):
            return "catalog"
        case (section, _) if manifest:
            return SECTIONS.get(section)
    return None


def _overridden(keys: Keys) -> str:
    selector = keys[-2] if keys[-1] == "." else keys[-1]
    match = SELECTED.search(selector[-MAX_SELECTOR:])
    return match[1] if match else ""


def _value(document: Document, keys: Keys) -> str | None:
    """None where it is no string, as when a later key of the same name has replaced it."""
    value: object = document.data
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else None
