"""Which updates move together, and in which order the groups are tried."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from runs.ecosystems import catalog
from runs.ecosystems.values import Details
from runs.triage.policy import Policy, matches
from runs.triage.selection import worst_kind
from runs.triage.values import Category, Family, Proposal, Update

Facts = Mapping[tuple[str, str], Details]  # By name and version.
BY_KIND: dict[str, Category] = {"patch": "safe_patch", "minor": "minor_feature", "major": "major_migration"}
MOST_FAMILIES = {"security": 1, "safe_patch": 30, "minor_feature": 10, "major_migration": 1}
RANKS = {"security": 4000, "major_migration": 1000, "minor_feature": 2000, "safe_patch": 3000, "blocked": 0}
SEVERITIES = {"critical": 4000, "high": 3000, "medium": 2000, "low": 1000}


def propose(updates: Sequence[Update], facts: Facts, policy: Policy) -> list[Proposal]:
    bins: dict[tuple[str, Category], list[list[Family]]] = {}
    for family in families(updates, facts, policy):
        batches = bins.setdefault((family[0].ecosystem, category(family)), [])
        room = (
            one for one in batches if len(one) < MOST_FAMILIES[category(family)] and not _clash(one, family)
        )
        if batch := next(room, None):
            batch.append(family)
        else:
            batches.append([family])
    found = [Proposal(kind, tuple(batch)) for (_, kind), batches in bins.items() for batch in batches]
    return sorted(found, key=lambda proposal: -urgency(proposal.category, proposal.updates))


def category(updates: Sequence[Update]) -> Category:
    return "security" if any(update.fixes for update in updates) else BY_KIND[worst_kind(updates)]


def urgency(kind: Category, updates: Sequence[Update], affected_sites: int = 0) -> int:
    """Security by severity, then the cheaper kinds, then what ships, then the smaller blast radius."""
    severity = max((SEVERITIES.get(fix.severity, 1500) for one in updates for fix in one.fixes), default=0)
    ships = any(update.scope == "runtime" for update in updates)
    return RANKS[kind] + severity + 500 * ships - min(affected_sites, 499)


def families(updates: Sequence[Update], facts: Facts, policy: Policy) -> list[Family]:
    homes = {update: [update] for update in updates}
    for one, other in combinations(updates, 2):
        near = one.ecosystem == other.ecosystem and not set(one.projects).isdisjoint(other.projects)
        if not near or homes[one] is homes[other] or not any(ties(one, other, facts, policy)):
            continue
        if not _clash([tuple(homes[one])], tuple(homes[other])):
            homes[one] += homes[other]
            homes |= dict.fromkeys(homes[other], homes[one])
    return list(dict.fromkeys(tuple(home) for home in homes.values()))


def ties(one: Update, other: Update, facts: Facts, policy: Policy) -> Iterator[str]:
    """The reasons why two updates must move together."""
    same_lane = (one.kind == "major") == (other.kind == "major")
    for first, second in ((one, other), (other, one)):
        # A major drags no smaller update along: that one goes ahead, and the resolver moves what it must.
        if (same_lane or second.kind == "major") and (needed := _needs(first, second, facts)):
            yield f"{first.name} {first.target} needs {second.name} {needed}."
        if same_lane and first.name == "@types/" + second.name.removeprefix("@").replace("/", "__"):
            yield f"{first.name} holds the types of {second.name}."
    if not same_lane:
        return
    sources = {facts.get((update.name, update.target), Details()).source for update in (one, other)}
    if one.target == other.target and len(sources) == 1 and all(sources) and "@types/" not in one.name:
        yield f"{one.name} and {other.name} are one upstream release."
    for rule in policy.group:
        if all(any(matches(pattern, update.name) for pattern in rule.packages) for update in (one, other)):
            yield (
                f"The `group` rule {rule.name} in {policy.source('group', rule)} "
                f"ties {one.name} to {other.name}."
            )


def _needs(one: Update, other: Update, facts: Facts) -> str | None:
    needed = facts.get((one.name, one.target), Details()).requires.get(other.name)
    admits = catalog.versions(one.ecosystem).admits
    return (
        needed
        if needed and other.current and admits(needed, other.target) and not admits(needed, other.current)
        else None
    )


def _clash(batch: Sequence[Family], family: Family) -> bool:
    """One branch cannot take a project's package to two versions."""
    taken = {(one.name, folder) for member in batch for one in member for folder in one.projects}
    return any((one.name, folder) in taken for one in family for folder in one.projects)
