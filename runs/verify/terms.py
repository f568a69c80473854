"""Changes that no test would show: licences, runtimes, install scripts, and what an update drags along."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from runs.ecosystems import catalog
from runs.ecosystems.installing import Installed
from runs.triage.policy import Policy, matches
from runs.triage.selection import Rules, forbidden, on_hold
from runs.triage.values import Hold, Update
from runs.verify.facts import Observation

FAMILIES = re.compile(
    r"\b(mit|0?bsd|apache|[al]?gpl|mpl|epl|isc|psf|unlicense|sspl|busl|elastic|proprietary|cc0)"
)
SPELLED_OUT = {
    "affero general public": "agpl",
    "lesser general public": "lgpl",
    "general public": "gpl",
    "mozilla public": "mpl",
    "python software foundation": "psf",
    "permission is hereby granted": "mit",
}


def concerns(seen: Observation, policy: Policy, holds: Sequence[Hold] = ()) -> Iterator[tuple[str, str]]:
    """Each with the update that it is about, or with each that may have brought its package in."""
    known = {(package.name, package.version) for package in seen.old}
    earlier = {package.name: package for package in seen.old}
    arrived = {(one.name, one.version): one for one in seen.new if (one.name, one.version) not in known}
    rules = Rules(policy, datetime.now(UTC), holds)
    for new in arrived.values():
        old = earlier.get(new.name)
        terms = [f"{one}." for one in _concerns(old, new, seen, policy)]
        for concern in (*terms, *_dragged(old, new, seen, rules)):
            for name in _causes(new, seen):
                yield name, f"{new.name} {new.version} {concern}"


def _causes(package: Installed, seen: Observation) -> list[str]:
    updated = {update.name for update in seen.updates}
    near = {*package.requires, *(one.name for one in seen.new if package.name in one.requires)}
    return [package.name] if package.name in updated else sorted(updated & near) or [package.name]


def _dragged(old: Installed | None, new: Installed, seen: Observation, rules: Rules) -> Iterator[str]:
    """A resolver moves what it must, and knows neither the policy nor the group's class."""
    asked = any(update.name == new.name for update in seen.updates)
    versions = catalog.versions(seen.project.ecosystem)
    stayed = old and any((one.name, one.version) == (old.name, old.version) for one in seen.new)
    if not old or asked or stayed or None in (versions.key(old.version), versions.key(new.version)):
        return
    kind = versions.kind(old.version, new.version)
    declared = any(one.direct and one.name == new.name for one in seen.project.dependencies)
    step = Update(seen.project.ecosystem, new.name, old.version, new.version, kind)
    if bar := forbidden(step, rules.policy):
        yield f"had to come along, against the policy. {bar.reason}"
    elif bar := on_hold(step, rules):
        yield f"had to come along, although a person {'refused' if bar.settled else 'snoozed'} it."
    elif kind == "major" and declared and all(update.kind != "major" for update in seen.updates):
        yield f"had to come along, which is a major update from {old.version}."


def _concerns(old: Installed | None, new: Installed, seen: Observation, policy: Policy) -> Iterator[str]:
    if old and old.license and _family(old.license) != _family(new.license):
        yield f"changes its licence from {old.license[:60]} to {new.license[:60] or 'none'}"
    if rule := _breach(new.license, policy):
        yield (
            f"is under {new.license[:60] or 'no licence'}, "
            f"against `licenses.{rule}` in {policy.source(f'licenses.{rule}')}"
        )
    if new.install_script and not (old and old.install_script):
        yield "runs a new script when it is installed"
    if old and new.runtime and "".join(old.runtime.split()) != "".join(new.runtime.split()):
        supports = catalog.versions(seen.project.ecosystem).supports
        dropped = [
            one for one in seen.supported if supports(old.runtime, one) and not supports(new.runtime, one)
        ]
        if dropped or not seen.supported:
            why = (
                f"this project supports {dropped[0]}"
                if dropped
                else "this project does not say what it supports"
            )
            yield f"changes its runtime requirement from {old.runtime or 'none'} to {new.runtime}, and {why}"


def _family(license: str) -> set[str]:
    """Packages respell their licence all the time, as from "BSD License" to "BSD-3-Clause"."""
    text = license.lower()
    for long, short in SPELLED_OUT.items():
        text = text.replace(long, short)
    found = set(FAMILIES.findall(text))
    editions = set(re.findall(r"gpl\D{0,12}(\d)", text))
    return found | editions if found else set(re.findall(r"\w+", text))


def _breach(license: str, policy: Policy) -> str | None:
    """An expression is acceptable when one of its alternatives is, in all of its parts."""
    rules = policy.licenses
    choices = [re.split(r" (?:AND|WITH) ", choice) for choice in re.sub(r"[()]", "", license).split(" OR ")]

    def named(part: str, patterns: tuple[str, ...]) -> bool:
        return any(matches(pattern, name) for pattern in patterns for name in (part.strip(), *_family(part)))

    open_to_us = [parts for parts in choices if not any(named(part, rules.deny) for part in parts)]
    if not open_to_us:
        return "deny"
    allowed = not rules.allow or any(all(named(part, rules.allow) for part in parts) for parts in open_to_us)
    return None if allowed else "allow"
