"""Turns a Dependabot or Renovate configuration into a policy, and lists what does not carry over."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runs import files
from runs.errors import UserError
from runs.triage import policy

DEPENDABOT = (".github/dependabot.yml", ".github/dependabot.yaml")
RENOVATE = (
    *(f"{folder}renovate.json{five}" for folder in ("", ".github/", ".gitlab/") for five in ("", "5")),
    *(".renovaterc", ".renovaterc.json", ".renovaterc.json5"),
)
DAYS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30, "year": 365}
PACKAGE_KEYS = ("matchPackageNames", "matchDepNames", "packageNames")
Settings = dict[str, Any]


@dataclass
class Import:
    settings: Settings = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    def add(self, key: str, rule: Settings) -> None:
        rule = {name: value for name, value in rule.items() if value}
        if rule not in self.settings.setdefault(key, []):
            self.settings[key].append(rule)

    def cooldown(self, days: float) -> None:
        self.settings["cooldown_days"] = max(days, self.settings.get("cooldown_days", 0))

    def skip(self, table: Settings, handled: tuple[str, ...], where: str = "") -> None:
        self.left_out += [f"{where}{key}" for key in table if key not in handled]


def offer(root: Path) -> Settings:
    """The file, the policy as TOML, and what was left out. Empty where the repository has no such file."""
    name = next(
        (name for name in (*DEPENDABOT, *RENOVATE) if files.read_text(root, name, policy.MAX_BYTES)), None
    )
    if not name:
        return {}
    import json5
    import tomlkit
    import yaml

    text, found = files.read_text(root, name), Import()
    try:
        _dependabot(yaml.safe_load(text), found) if name in DEPENDABOT else _renovate(
            json5.loads(text), found
        )
        written = tomlkit.dumps(found.settings)
        policy.parse(written, name)
    except (
        yaml.YAMLError,
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
        RecursionError,
        UserError,
    ) as error:
        return {
            "file": name,
            "policy": "",
            "left_out": [f"Everything, since the file cannot be read: {error}"[:300]],
        }
    return {"file": name, "policy": written, "left_out": list(dict.fromkeys(found.left_out))}


def _dependabot(config: Settings, found: Import) -> None:
    found.skip(config, ("version", "updates"))
    for entry in config["updates"]:
        where = f"{entry['package-ecosystem']}: "
        if entry["package-ecosystem"] not in ("pip", "uv", "npm"):
            found.left_out.append(f"{where}all of it, since Greenbump does not read this ecosystem")
            continue
        found.skip(
            entry, ("package-ecosystem", "directory", "directories", "ignore", "groups", "cooldown"), where
        )
        for rule in entry.get("ignore") or ():
            kinds = [kind.rpartition("-")[2] for kind in rule.get("update-types", ())]
            versions = rule.get("versions") or [""]
            for one in versions if isinstance(versions, list) else [versions]:
                span = _span(str(one), entry["package-ecosystem"] == "npm")
                found.add("ignore", {"package": rule["dependency-name"], "versions": span, "kinds": kinds})
        for name, group in (entry.get("groups") or {}).items():
            _group(name, group.get("patterns", ()), found, f"{where}groups.{name}")
            found.skip(group, ("patterns",), f"{where}groups.{name}.")
        if cooldown := entry.get("cooldown"):
            found.skip(cooldown, ("default-days",), f"{where}cooldown.")
            if "default-days" in cooldown:
                found.cooldown(cooldown["default-days"])


def _span(versions: str, npm: bool) -> str:
    """Dependabot also takes 4.x and a bare version for Python, and commas for npm."""
    if npm:
        return versions.replace(",", " ")
    return f"=={versions.replace('.x', '.*')}" if versions[:1].isdigit() else versions


def _renovate(config: Settings, found: Import) -> None:
    found.skip(config, ("$schema", "ignoreDeps", "ignorePaths", "minimumReleaseAge", "packageRules"))
    for name in config.get("ignoreDeps", ()):
        found.add("ignore", {"package": name})
    if paths := config.get("ignorePaths"):
        found.settings["exclude"] = paths
    if age := config.get("minimumReleaseAge"):
        if match := re.fullmatch(rf"(\d+) *({'|'.join(DAYS)})s?", age.strip()):
            found.cooldown(int(match[1]) * DAYS[match[2]])
        else:
            found.left_out.append("minimumReleaseAge")
    for number, rule in enumerate(config.get("packageRules", ())):
        _package_rule(rule, found, f"packageRules[{number}]")


def _package_rule(rule: Settings, found: Import, where: str) -> None:
    names = [
        name.replace("{/,}**", "*").replace("**", "*") for key in PACKAGE_KEYS for name in rule.get(key, ())
    ]
    names += [f"{prefix}*" for prefix in rule.get("matchPackagePrefixes", ())]
    kinds, disabled = rule.get("matchUpdateTypes", []), rule.get("enabled") is False
    understood = (*PACKAGE_KEYS, "matchPackagePrefixes", *["matchUpdateTypes"] * disabled)
    narrower = [key for key in rule if key.startswith(("match", "exclude")) and key not in understood]
    # Without one of its conditions a rule would cover more than its author meant.
    if (
        narrower
        or any(name.startswith(("/", "!")) for name in names)
        or set(kinds) - {"major", "minor", "patch"}
    ):
        found.left_out.append(f"{where}, which matches by {narrower[0] if narrower else 'an expression'}")
        return
    pinned = not str(rule.get("allowedVersions", "/")).startswith(("/", "!"))
    for name in names or ["*"]:
        if disabled:
            found.add("ignore", {"package": name, "kinds": kinds})
        if pinned:
            found.settings.setdefault("pin", {})[name] = rule["allowedVersions"]
    if rule.get("groupName"):
        _group(rule["groupName"], names, found, where)
    found.skip(
        rule, (*understood, "description", "enabled", "groupName", *["allowedVersions"] * pinned), f"{where}."
    )


def _group(name: str, patterns: list[str], found: Import, where: str) -> None:
    if patterns and "*" not in patterns:
        found.add("group", {"name": name, "packages": list(patterns)})
    else:
        found.left_out.append(f"{where}, which takes every package: Greenbump batches those itself")
