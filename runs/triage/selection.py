"""From a scan's findings to the updates that are wanted, and those that a rule holds back."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from runs.ecosystems import catalog
from runs.ecosystems.values import Dependency, Finding, Kind, Release
from runs.triage.policy import Policy, matches
from runs.triage.values import Hold, Proposal, Update

KINDS: tuple[Kind, ...] = ("patch", "minor", "major")
Offer = tuple[Update, Release]


@dataclass(frozen=True)
class Bar:
    reason: str
    wake: str
    settled: bool = False  # A person has said no, and need not be asked again.


@dataclass(frozen=True)
class Rules:
    policy: Policy
    now: datetime
    holds: Sequence[Hold] = ()
    # Stands in for the date that a mirror does not give. Without it the cooldown cannot be applied.
    first_seen: Callable[[Update], datetime | None] = lambda update: None
    # The runtimes that CI tests, by ecosystem and folder.
    tested_on: Mapping[tuple[str, str], Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Selection:
    wanted: tuple[Update, ...]
    blocked: tuple[Proposal, ...]
    undated: tuple[Update, ...]


def select(findings: Iterable[Finding], rules: Rules) -> Selection:
    wanted: list[Update] = []
    barred: dict[Bar, list[Update]] = {}
    undated = []
    for finding in findings:
        for update, release, bar in _choices(finding, rules):
            (barred.setdefault(bar, []) if bar else wanted).append(update)
            if not (bar or update.fixes or release.published) and rules.policy.cooldown_days:
                undated += [] if rules.first_seen(update) else [update]
    blocked = [
        Proposal("blocked", ((update,),), (bar.reason,), bar.wake)
        for bar, updates in barred.items()
        for update in _merged(updates)
        if not bar.settled
    ]
    return Selection(_merged(wanted), tuple(blocked), _merged(undated))


def worst_kind(updates: Iterable[Update]) -> str:
    return max((update.kind for update in updates), key=KINDS.index)


def update_to(finding: Finding, version: str) -> Update:
    one = finding.dependency
    current = one.current or finding.base
    kind = catalog.versions(one.ecosystem).kind(current, version) if current else "major"
    return Update(one.ecosystem, one.name, current, version, kind, (one.project,), one.scope, one.direct)


def fixed_by(finding: Finding, version: str) -> Update:
    key = catalog.versions(finding.dependency.ecosystem).key
    fixes = [
        one for one in finding.advisories if one.fixed and key(one.fixed) and key(one.fixed) <= key(version)
    ]
    return replace(update_to(finding, version), fixes=tuple(fixes))


def _choices(finding: Finding, rules: Rules) -> Iterator[tuple[Update, Release, Bar | None]]:
    """At most one update within the major and one beyond it."""
    for lane in filter(None, _lanes(finding, rules)):
        best = next((offer for offer in lane if not _rule(*offer, rules)), lane[0])
        yield *best, _rule(*best, rules) or on_hold(best[0], rules)
    if finding.beyond and (finding.dependency.direct or finding.advisories):
        bar = Bar(finding.held, "When the project's own limit is lifted.")
        yield update_to(finding, finding.beyond), Release(finding.beyond), bar


def _lanes(finding: Finding, rules: Rules) -> Iterator[list[Offer]]:
    """The offers on each side of the major, best first. Fixes take the place of the others on their side."""
    offers = [(fixed_by(finding, release.version), release) for release in finding.offers]
    fixed = 0
    for major in (False, True):
        lane = [offer for offer in offers if (offer[0].kind == "major") == major]
        if (most := max((len(update.fixes) for update, _ in lane), default=0)) > fixed:
            fixed = most
            lane = [offer for offer in lane if len(offer[0].fixes) == most]
            # A refusal of the lowest fix must not keep every later one away.
            yield lane[::-1] if _refused(lane[0][0], rules) else lane
        elif finding.dependency.direct:
            lane = [(replace(update, fixes=()), release) for update, release in reversed(lane)]
            yield lane if major else _keeping_runtimes(lane, finding.dependency, rules)


def _refused(update: Update, rules: Rules) -> bool:
    bar = on_hold(update, rules)
    return bool(bar and bar.settled)


def _keeping_runtimes(lane: list[Offer], dependency: Dependency, rules: Rules) -> list[Offer]:
    """A release that still suits CI's runtimes can be accepted, so it goes before a higher one."""
    supports = catalog.versions(dependency.ecosystem).supports
    tested = rules.tested_on.get((dependency.ecosystem, dependency.project), ())
    ranked = sorted(lane, key=lambda offer: sum(not supports(offer[1].runtime, one) for one in tested))
    return lane if ranked and _refused(ranked[0][0], rules) else ranked


def forbidden(update: Update, policy: Policy) -> Bar | None:
    versions = catalog.versions(update.ecosystem)
    for rule in policy.ignore:
        covered = versions.admits(rule.versions, update.target) and update.kind in (rule.kinds or KINDS)
        if matches(rule.package, update.name) and covered:
            reason = (
                f"The `ignore` rule for {rule.package} in {policy.source('ignore', rule)} covers it. "
                f"{rule.reason}"
            )
            return Bar(reason.strip(), "When that rule is removed.")
    for pattern, allowed in policy.pin.items():
        if matches(pattern, update.name) and not versions.admits(allowed, update.target):
            return Bar(
                f"`pin` in {policy.source(f'pin.{pattern}')} keeps it at {allowed}.",
                "When that pin is lifted.",
            )
    return None


def _rule(update: Update, release: Release, rules: Rules) -> Bar | None:
    policy, versions = rules.policy, catalog.versions(update.ecosystem)
    if bar := forbidden(update, policy):
        return bar
    for name, lowest in policy.runtimes.items():
        if name == update.ecosystem and not versions.supports(release.runtime, lowest):
            reason = (
                f"It needs runtime {release.runtime}, "
                f"and `runtimes` in {policy.source(f'runtimes.{name}')} keeps {lowest}."
            )
            return Bar(reason, "When that runtime is no longer supported.")
    return None if update.fixes else _cooldown(update, release, rules)


def _cooldown(update: Update, release: Release, rules: Rules) -> Bar | None:
    days = rules.policy.cooldown_days
    if not days or not (since := release.published or rules.first_seen(update)):
        return None
    if (until := since + timedelta(days=days)) <= rules.now:
        return None
    event = "Released" if release.published else "Its registry gives no date. First seen"
    reason = (
        f"{event} on {since:%Y-%m-%d}, "
        f"within the {days:g}-day cooldown of {rules.policy.source('cooldown_days')}."
    )
    return Bar(reason, f"The first sweep after the cooldown ends, on {until:%Y-%m-%d}.")


def on_hold(update: Update, rules: Rules) -> Bar | None:
    for hold in rules.holds:
        if (hold.ecosystem, hold.name) != (update.ecosystem, update.name):
            continue
        if hold.kind == "snoozed" and _sleeps(hold, update, rules.now):
            return Bar(f"Snoozed: {hold.reason}", snooze_wake(hold))
        if hold.kind != "snoozed" and hold.version == update.target:
            return Bar(hold.reason, "", settled=True)
    return None


def snooze_wake(hold: Hold) -> str:
    alarms = [f"on {hold.until:%Y-%m-%d}"] if hold.until else []
    alarms += ["with a newer release"] * hold.wakes_on_release + ["with a new advisory"]
    return f"{', or '.join(alarms).capitalize()}."


def _sleeps(hold: Hold, update: Update, now: datetime) -> bool:
    versions = catalog.versions(update.ecosystem)
    snoozed_major = update.current is None or versions.kind(update.current, hold.version) == "major"
    if snoozed_major != (update.kind == "major") or (hold.until and hold.until <= now):
        return False
    if any(not {fix.id, *fix.aliases} & set(hold.advisories) for fix in update.fixes):
        return False
    return not hold.wakes_on_release or versions.key(update.target) <= versions.key(hold.version)


def _merged(updates: Sequence[Update]) -> tuple[Update, ...]:
    """One update for each package and target, however many files and projects declare it."""
    alike: dict[tuple[str, str, str], list[Update]] = {}
    for update in updates:
        alike.setdefault((update.ecosystem, update.name, update.target), []).append(update)
    return tuple(merge(same) for same in alike.values())


def merge(same: Sequence[Update]) -> Update:
    return replace(
        max(same, key=lambda update: KINDS.index(update.kind)),
        projects=tuple(sorted({folder for update in same for folder in update.projects})),
        scope="runtime" if any(update.scope == "runtime" for update in same) else "development",
        direct=any(update.direct for update in same),
        fixes=tuple({fix.id: fix for update in same for fix in update.fixes}.values()),
    )
