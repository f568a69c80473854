"""The rules that people set, in layers: the defaults, the fleet's, greenbump.toml, the repository's page."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    field_validator,
)
from pydantic_core import ErrorDetails

from runs.checks.values import Overrides
from runs.ecosystems.values import Kind
from runs.errors import UserError

FILE = "greenbump.toml"
FLEET, PAGE = "the fleet's policy", "the repository's settings"
MAX_BYTES = 256 * 1024
Count = Annotated[int, Field(ge=0, le=100_000)]
Amount = Annotated[float, Field(ge=0, le=100_000)]


def _is_range(text: str) -> str:
    """A rule does not say which ecosystem it is for, so the syntax that they share is what is checked."""
    if not re.fullmatch(r"(?>(?:[\s,|<>=!~^*-]|v?\d[\w.*+!-]*+|[xX]\b)*)", text):
        raise ValueError('write a version range such as "<5" or ">=2.1"')
    return text


Range = Annotated[str, AfterValidator(_is_range)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Ignore(Section):
    package: str
    versions: Range = ""
    kinds: tuple[Kind, ...] = ()
    reason: str = ""


class Together(Section):
    name: str
    packages: tuple[str, ...]


class Licenses(Section):
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


class Budget(Section):
    attempts: Count = 2
    turns: Count = 40
    run_dollars: Amount = 5
    run_minutes: Amount = 30
    sweep_repairs: Count = 8
    sweep_dollars: Amount = 15
    sweep_minutes: Amount = 60


class Pulls(Section):
    max_open: Count = 10
    auto_open: bool = False
    auto_open_classes: tuple[Literal["safe_patch", "minor_feature", "security"], ...] = ("safe_patch",)
    labels: tuple[str, ...] = ()
    reviewers: tuple[str, ...] = ()
    commit_style: Literal["plain", "conventional"] = "plain"
    max_repair_lines: Count = 200
    summary_issue: Count = 0


class ProjectRules(Section):
    runtime: str | None = None
    image: str | None = None
    setup: tuple[str, ...] = ()
    checks: dict[str, str] | None = None
    env: dict[str, str] = {}
    services: tuple[Literal["postgres", "redis"], ...] | None = None
    after_bump: str | None = None


class Policy(ProjectRules):
    cooldown_days: Annotated[float, Field(ge=0, le=3650)] = 3
    schedule: str = "weekly"
    timezone: str = "UTC"
    migrate_majors: bool = False
    exclude: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    notes: str = ""
    ignore: tuple[Ignore, ...] = ()
    pin: dict[str, Range] = {}
    group: tuple[Together, ...] = ()
    runtimes: dict[Literal["python", "javascript"], str] = {}
    licenses: Licenses = Licenses()
    budget: Budget = Budget()
    pulls: Pulls = Pulls()
    projects: dict[str, ProjectRules] = {}
    _layers: Sequence[tuple[str, Mapping[str, Any]]] = PrivateAttr(())

    @field_validator("schedule")
    @classmethod
    def _is_schedule(cls, value: str) -> str:
        try:
            if value not in ("daily", "weekly", "off"):
                next(CronSim(value, datetime.now(UTC)))
        except (CronSimError, StopIteration):
            raise ValueError('write "daily", "weekly", "off" or a cron line such as "0 3 * * 1"') from None
        return value

    @field_validator("timezone")
    @classmethod
    def _is_timezone(cls, value: str) -> str:
        if value not in _timezones():
            raise ValueError('write a zone such as "Europe/Berlin"')
        return value

    def source(self, key: str, entry: BaseModel | None = None) -> str:
        """The layer that set a dotted key, or that holds one entry of a list."""
        if (key, entry) not in self._sources:  # A rule for every package is asked about each release.
            self._sources[key, entry] = self._find_source(key, entry)
        return self._sources[key, entry]

    @cached_property
    def _sources(self) -> dict[tuple[str, BaseModel | None], str]:
        return {}

    def _find_source(self, key: str, entry: BaseModel | None) -> str:
        for name, layer in reversed(self._layers):
            value: Any = layer
            for part in key.split(".", 1):
                value = value.get(part) if isinstance(value, dict) else None
            if value is not None and (not entry or entry in [entry.model_validate(row) for row in value]):
                return str(name)
        return "the defaults"

    def overrides(self, folder: str) -> Overrides:
        shared = self.model_dump(include=set(ProjectRules.model_fields))
        own = {name.strip("/").removeprefix("./"): rules for name, rules in self.projects.items()}
        return Overrides(**merge(shared, own.get(folder, ProjectRules()).model_dump(exclude_unset=True)))


_timezones = cache(available_timezones)  # It walks the zone files.


@lru_cache(maxsize=2**16)
def matches(pattern: str, name: str) -> bool:
    """Package patterns are globs that overlook case, and the difference between -, _ and a dot."""
    plain = str.maketrans("_.", "--")
    return fnmatchcase(name.lower().translate(plain), pattern.lower().translate(plain))


def load_policy(fleet: str = "", file: str = "", page: str = "") -> Policy:
    layers = [(name, parse(text, name)) for name, text in ((FLEET, fleet), (FILE, file), (PAGE, page))]
    merged: dict[str, Any] = {}
    for _, layer in layers:
        merged = merge(merged, layer)
    policy = Policy.model_validate(merged)
    policy._layers = layers
    return policy


def parse(text: str, name: str) -> dict[str, Any]:
    """One layer, checked on its own so that an error can say where the mistake is."""
    if len(text) > MAX_BYTES:
        raise UserError(f"{name} is over the limit of {MAX_BYTES:,} bytes. Use patterns to shorten it.")
    try:
        layer = tomllib.loads(text.removeprefix("\ufeff"))
        Policy.model_validate(layer)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"In {name}: {error}. Correct the TOML.") from None
    except ValidationError as error:
        raise UserError(f"In {name}: " + " ".join(_explain(item) for item in error.errors())) from None
    return layer


def _explain(error: ErrorDetails) -> str:
    key = ".".join(str(part) for part in error["loc"])
    if error["type"] != "extra_forbidden":
        message = error["msg"].removeprefix("Value error, ").replace("tuple", "list")
        return f"`{key}`: {message[0].lower()}{message[1:]}."
    sections: list[type[Section]] = [*Section.__subclasses__(), Policy]
    known = {field for section in sections for field in section.model_fields}
    close = get_close_matches(str(error["loc"][-1]), known - {error["loc"][-1]}, n=1)
    return f"`{key}` is not a setting. " + (f"Did you mean `{close[0]}`?" if close else "See docs/policy.md.")


def merge(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    """Tables merge by key and rules add up, so a repository cannot drop the fleet's by writing its own."""
    merged = dict(lower)
    for key, value in upper.items():
        if isinstance(value, dict) and isinstance(lower.get(key), dict) and key != "checks":
            merged[key] = merge(lower[key], value)
        elif key in ("ignore", "group", "protect", "exclude", "deny") and isinstance(value, list):
            merged[key] = [*lower.get(key, ()), *(item for item in value if item not in lower.get(key, ()))]
        else:
            merged[key] = value
    return merged
