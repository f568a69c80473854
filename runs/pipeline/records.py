"""Between the frozen values that trials use and the rows that keep them."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from runs import models
from runs.ecosystems import catalog
from runs.ecosystems.values import Advisory
from runs.models import Evidence, Group, Repository, Run
from runs.pipeline.log import storable
from runs.triage import values, wording
from runs.triage.decision import Ruling
from runs.triage.grouping import category, urgency
from runs.trial.bench import Bench
from runs.trial.values import Outcome


def families_of(group: Group) -> tuple[values.Family, ...]:
    found: dict[int, list[values.Update]] = {}
    for row in group.updates.all():
        fields = {name: getattr(row, name) for name in values.Update.__dataclass_fields__}
        update = msgspec.convert(fields | {"current": row.current or None}, values.Update)
        found.setdefault(row.family, []).append(update)
    return tuple(tuple(family) for family in found.values())


def updates_of(group: Group) -> list[values.Update]:
    return [update for family in families_of(group) for update in family]


def holds_of(repository: Repository) -> list[values.Hold]:
    return msgspec.convert(list(repository.holds.values()), list[values.Hold])


def hold(group: Group, kind: str, reason: str, **fields: Any) -> None:
    """Remembers a person's no for each of the group's updates."""
    repository, keys = group.repository, ("ecosystem", "name", "version")
    held = set(group.updates.values_list("ecosystem", "name", "target"))
    names = [name for _, name, _ in held]
    exposed = models.Exposure.objects.filter(dependency__repository=repository, dependency__name__in=names)
    known = list(exposed.values_list("dependency__name", "advisory"))
    earlier = repository.holds.filter(name__in=names).values_list("pk", *keys)
    if replaced := [pk for pk, *which in earlier if tuple(which) in held]:
        repository.holds.filter(pk__in=replaced).delete()
    models.Hold.objects.bulk_create(
        models.Hold(
            repository=repository,
            **dict(zip(keys, which, strict=True)),
            kind=kind,
            reason=reason,
            advisories=[advisory for name, advisory in known if name == which[1]],
            **fields,
        )
        for which in sorted(held)
    )


@transaction.atomic
def create_group(repository: Repository, families: Sequence[values.Family], **fields: Any) -> Group:
    group = Group(
        repository=repository, **{"category": category([one for f in families for one in f]), **fields}
    )
    set_families(group, families)
    return group


def set_families(group: Group, families: Sequence[values.Family]) -> None:
    updates = [update for family in families for update in family]
    group.title, group.branch = wording.title(updates), group.branch or wording.branch_name(updates)
    group.urgency = urgency(msgspec.convert(str(group.category), values.Category), updates)
    group.save()
    group.updates.all().delete()
    models.Update.objects.bulk_create(
        models.Update(
            group=group, family=number, **msgspec.to_builtins(update) | {"current": update.current or ""}
        )
        for number, family in enumerate(families)
        for update in family
    )


def gather(bench: Bench, run: Run, outcome: Outcome) -> Evidence:
    """Made ahead of the transaction that saves it, since git takes time."""
    data = msgspec.json.encode(_storable(msgspec.to_builtins(bench.redact.within(outcome)))).decode()
    evidence = Evidence(run=run, data=data)
    if outcome.commit and outcome.commit != outcome.base:
        mirror, commits = bench.source.mirror, (outcome.base, outcome.commit)
        locks = {path for project in bench.source.reading.projects for path in project.lockfiles}
        evidence.diff = storable(bench.redact(mirror.diff(*commits)))
        evidence.lockfiles = sorted(locks & set(mirror.changed(*commits)))
        evidence.patch, evidence.bundle = mirror.patch(*commits), mirror.bundle(*commits)
    return evidence


def save(evidence: Evidence, ruling: Ruling, state: str = Group.State.WAITING) -> Group:
    """Puts the result on show. Call it in a transaction that the job's lease has fenced."""
    run, outcome = evidence.run, evidence.outcome
    evidence.save()
    run.verdict, run.base, run.repaired = outcome.verdict, outcome.base, bool(outcome.repaired)
    run.commit = outcome.commit or "" if evidence.bundle else ""
    run.save(update_fields=["verdict", "base", "commit", "repaired"])
    group = Group.objects.select_for_update().get(runs=run)
    sites = sum(len(impact.affected) for impact in outcome.verification.impacts)
    group.run, group.verdict, group.risk = run, outcome.verdict, outcome.report.risk if outcome.report else ""
    group.category, group.decision, group.reasons = ruling.category, ruling.decision, list(ruling.reasons)
    group.wake, group.problem, group.decided_at = ruling.wake, "", timezone.now()
    group.over_budget = outcome.out_of_budget and ruling.decision == "deferred"
    group.state = state if group.state in Group.LIVE else group.state
    set_families(group, outcome.families)
    Group.objects.filter(pk=group.pk).update(urgency=urgency(ruling.category, outcome.updates, sites))
    return group


def advisory_of(exposure: models.Exposure) -> Advisory:
    row = exposure.advisory
    return Advisory(
        row.id, tuple(row.aliases), row.summary, row.severity, exposure.fixed or None, row.malicious
    )


def fixed_by(exposures: QuerySet[models.Exposure], ecosystem: str, version: str) -> tuple[Advisory, ...]:
    key = catalog.versions(ecosystem).key
    fixable = [one for one in exposures.select_related("advisory") if key(one.fixed) is not None]
    return tuple(dict.fromkeys(advisory_of(one) for one in fixable if key(one.fixed) <= key(version)))


def advisory_rows(advisories: Iterable[Advisory]) -> list[models.Advisory]:
    unique = {one.id: one for one in advisories}.values()
    return [
        models.Advisory(one.id, list(one.aliases), storable(one.summary), one.severity, one.malicious)
        for one in unique
    ]


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(item) for item in value]
    return storable(value) if isinstance(value, str) else value
