"""Sets what a scan wants beside the groups that exist, so that nothing is tried twice."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from django.db import transaction
from django.utils import timezone

from runs.ecosystems import catalog
from runs.ecosystems.values import Scan
from runs.models import Group, Repository
from runs.pipeline import decisions, records
from runs.triage.selection import Selection
from runs.triage.values import Proposal, Update

Key = tuple[str, str, str]


def key(update: Update) -> Key:
    return update.ecosystem, update.name, update.target


@dataclass
class Ledger:
    scan: Scan
    base: str
    wanted: dict[Key, Update]
    blocked: dict[Key, Proposal]
    covered: set[Key] = field(default_factory=set)
    owed: set[Key] = field(default_factory=set)  # Cut by the last sweep's budget.
    paid: set[Key] = field(default_factory=set)  # Those of them on which the model had already been at work.
    obsolete: list[Group] = field(default_factory=list)  # Published, and no longer needed.

    @property
    def new(self) -> list[Update]:
        return [update for name, update in self.wanted.items() if name not in self.covered]

    def unsure(self, updates: Iterable[Update]) -> bool:
        """A look-up or a file that failed says nothing, so its groups stay as they are."""
        unknown = {one.dependency.name for one in self.scan.findings if one.error}
        unaudited = self.scan.audit_error not in ("", "off")
        unread = bool(self.scan.problems)
        return any(
            one.name in unknown or (one.fixes and unaudited) or (unread and not self._versions(one))
            for one in updates
        )

    def needed(self, update: Update) -> bool:
        order = catalog.versions(update.ecosystem).key
        found = self._versions(update)
        if not found:
            return not update.direct  # Without a lockfile, a scan does not see transitive packages.
        return any(not one or order(one) < order(update.target) for one in found)

    def _versions(self, update: Update) -> list[str | None]:
        named = (one for one in self.scan.findings if one.dependency.name == update.name)
        return [one.dependency.current for one in named if one.dependency.project in update.projects]


@transaction.atomic
def reconcile(repository: Repository, scan: Scan, selection: Selection, base: str) -> Ledger:
    wanted = {key(update): update for update in selection.wanted}
    ledger = Ledger(scan, base, wanted, {key(one.updates[0]): one for one in selection.blocked})
    # Those that a person or a bot made go first, so that the sweep's own give way to them.
    live = repository.groups.filter(state__in=Group.LIVE).order_by("origin", "pk")
    for group in live.select_for_update(of=["self"]).select_related("run").prefetch_related("updates"):
        updates = records.updates_of(group)
        if _stays(group, updates, ledger):
            ledger.covered |= _covers(group, updates, ledger)
        elif group.state == Group.State.PUBLISHED or hasattr(group, "pull"):
            ledger.obsolete.append(group)
        else:
            if group.over_budget:
                ledger.owed.update(map(key, updates))
                ledger.paid.update(map(key, updates if group.run and group.run.dollars else ()))
            retire(group, "A later sweep found other updates for these packages.")
    for name, proposal in ledger.blocked.items():
        if name not in ledger.covered and name not in wanted:
            defer(repository, proposal)
    return ledger


def defer(repository: Repository, proposal: Proposal, over_budget: bool = False) -> Group:
    fields = {"state": Group.State.WAITING, "decision": Group.Decision.DEFERRED, "decided_at": timezone.now()}
    fields |= {"reasons": list(proposal.reasons), "wake": proposal.wake, "over_budget": over_budget}
    return records.create_group(repository, proposal.families, category=Group.Category.BLOCKED, **fields)


def retire(group: Group, reason: str) -> None:
    """One that was never tried leaves nothing worth keeping."""
    if group.runs.exists():
        Group.objects.filter(pk=group.pk).update(
            state=Group.State.SUPERSEDED, reasons=[reason, *group.reasons]
        )
    else:
        group.delete()


def _stays(group: Group, updates: list[Update], ledger: Ledger) -> bool:
    busy = group.state in (Group.State.WORKING, Group.State.APPROVED)
    if busy or group.origin == Group.Origin.BOT or ledger.unsure(updates):
        return True
    if group.state == Group.State.PUBLISHED or group.origin == Group.Origin.PERSON or hasattr(group, "pull"):
        return any(map(ledger.needed, updates))
    if any(key(update) in ledger.covered for update in updates):
        return False
    if group.category == Group.Category.BLOCKED and all(key(one) in ledger.blocked for one in updates):
        proposal = ledger.blocked[key(updates[0])]
        Group.objects.filter(pk=group.pk).update(
            reasons=list(proposal.reasons), wake=proposal.wake, over_budget=False
        )
        return True
    now = [ledger.wanted.get(key(update)) for update in updates]
    same = all(
        new and (new.projects, bool(new.fixes)) == (old.projects, bool(old.fixes))
        for old, new in zip(updates, now, strict=True)
    )
    if not (same and group.run) or group.over_budget:
        return False
    if not group.run.commit:  # It could not be locked or installed, which another base may change.
        return group.run.base == ledger.base and group.verdict == "failed"
    if group.category == Group.Category.BLOCKED:
        decisions.wake(group)
    return True


def _covers(group: Group, updates: list[Update], ledger: Ledger) -> set[Key]:
    if group.origin != Group.Origin.BOT and not ledger.unsure(updates):
        return set(map(key, updates))
    # A bot moves its own pull request on to newer releases, so it covers the package and not one version.
    lanes = {(one.ecosystem, one.name, one.kind == "major") for one in updates}
    others = [*ledger.wanted.values(), *(proposal.updates[0] for proposal in ledger.blocked.values())]
    return {
        key(one)
        for one in others
        if (one.ecosystem, one.name, one.kind == "major") in lanes and not one.fixes
    } | set(map(key, updates))
