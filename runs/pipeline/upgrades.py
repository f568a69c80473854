"""What the buttons that start and stop an upgrade do."""

from typing import Any

from django.db import transaction

from runs.ecosystems import catalog
from runs.ecosystems.values import Scope
from runs.errors import UserError
from runs.models import AuditEntry, Dependency, Group, Repository, Run, User
from runs.pipeline import jobs, records, running
from runs.pipeline.access import require_maintainer
from runs.triage.selection import merge
from runs.triage.values import Update


@transaction.atomic
def request_upgrade(
    user: User | None,
    repository: Repository,
    name: str,
    *,
    ecosystem: str | None = None,
    project: str | None = None,
    target: str | None = None,
) -> Run:
    """A second click finds the run that the first one started."""
    require_maintainer(user, repository)
    Repository.objects.select_for_update().get(pk=repository.pk)
    update = _from_scan(repository, name, ecosystem, project, target)
    return upgrade_group(user, group_for(repository, update))


def group_for(repository: Repository, update: Update, bots: bool = True) -> Group:
    """The open group that is about this update alone, or a new one."""
    rows = {
        "updates__ecosystem": update.ecosystem,
        "updates__name": update.name,
        "updates__target": update.target,
    }
    for group in repository.groups.filter(state__in=Group.LIVE, **rows):
        first, *more = records.families_of(group)
        usable = bots or group.origin != Group.Origin.BOT
        if usable and not more and any(one.projects == update.projects for one in first):
            return group
    return records.create_group(
        repository, [(update,)], origin=Group.Origin.PERSON, state=Group.State.WAITING
    )


@transaction.atomic
def upgrade_group(user: User | None, group: Group) -> Run:
    require_maintainer(user, group.repository)
    group.refresh_from_db(from_queryset=Group.objects.select_for_update())
    if active := group.runs.filter(state__in=Run.ACTIVE).first():
        return active
    AuditEntry.record(user, "upgraded", group)
    return start(group, Run.Kind.UPGRADE, earlier=group.run)


def request_changes(user: User | None, group: Group, text: str) -> Run:
    require_maintainer(user, group.repository)
    if not text.strip():
        raise UserError("Say what should change.")
    if not group.run:
        raise UserError("There is nothing to change yet. Click Upgrade first.")
    run = start(group, Run.Kind.UPGRADE, earlier=group.run, request=text.strip())
    AuditEntry.record(user, "requested changes", group, text)
    return run


@transaction.atomic
def drop_update(user: User | None, group: Group, name: str) -> Run:
    """The package goes with its whole family, which stays in the inbox as a group of its own."""
    require_maintainer(user, group.repository)
    families = records.families_of(group)
    dropped = [family for family in families if any(update.name == name for update in family)]
    if not dropped or len(families) == 1:
        raise UserError(
            f"{name} cannot be dropped, since the group would not stand without it. Reject the group."
        )
    run = start(group, Run.Kind.UPGRADE, earlier=group.run)
    records.set_families(group, [family for family in families if family not in dropped])
    # What is on show still holds the dropped package, so it must never be approved.
    Group.objects.filter(pk=group.pk).update(run=None, verdict="")
    fields = {
        "state": Group.State.WAITING,
        "decision": Group.Decision.DEFERRED,
        "origin": Group.Origin.PERSON,
    }
    reasons = [f"A person dropped it from {group.title}."]
    records.create_group(group.repository, dropped, **fields, reasons=reasons, wake="When you click Upgrade.")
    AuditEntry.record(user, "dropped", group, name)
    return run


@transaction.atomic
def cancel(user: User | None, run: Run) -> None:
    require_maintainer(user, run.repository)
    if Run.objects.filter(pk=run.pk, state__in=Run.ACTIVE).update(cancelling=True):
        AuditEntry.record(user, "cancelled", run)
    if Run.objects.filter(pk=run.pk, state=Run.State.QUEUED).exists():
        running.end(run, Run.State.CANCELLED)


@transaction.atomic
def create_run(group: Group, kind: str, **fields: Any) -> Run:
    ready = (Group.State.WAITING, Group.State.PUBLISHED)
    if not Group.objects.filter(pk=group.pk, state__in=ready).update(state=Group.State.WORKING, problem=""):
        group.refresh_from_db()
        raise UserError(f"{group.title} is {group.state} now. Reload the page to see where it stands.")
    group.state, group.problem = Group.State.WORKING, ""
    return Run.objects.create(repository=group.repository, group=group, kind=kind, **fields)


@transaction.atomic
def start(group: Group, kind: str, **fields: Any) -> Run:
    run = create_run(group, kind, **fields)
    jobs.enqueue("run", run.pk, group.repository)
    return run


def _from_scan(
    repository: Repository, name: str, ecosystem: str | None, project: str | None, target: str | None
) -> Update:
    spellings = {catalog.versions(one).normalise(name) for one in catalog.ECOSYSTEMS}
    rows = list(repository.dependencies.filter(name__in=spellings).exclude(status="unmanaged"))
    rows = [row for row in rows if row.ecosystem == (ecosystem or rows[0].ecosystem)]
    if not rows:
        raise UserError(f"The last scan of {repository} found no {name}. Check the name, or scan again.")
    if not (here := [row for row in rows if project in (None, row.project)]):
        raise UserError(
            f"{name} is not a dependency of {project}. {rows[0].project} declares it: upgrade it there."
        )
    key = catalog.versions(rows[0].ecosystem).key
    if not (version := target or max((row.target for row in here if row.target), key=key, default=None)):
        raise UserError(f"No newer release of {name} is on offer. {here[0].notice}".strip())
    if key(version) is None:
        raise UserError(f"{version} is not a version. Write one such as 1.2.3.")
    if not (behind := [row for row in here if not row.current or key(row.current) < key(version)]):
        raise UserError(f"{name} is at {here[0].current} already.")
    return merge([_update(row, version) for row in behind])


def _update(row: Dependency, version: str) -> Update:
    fixes = records.fixed_by(row.exposures.all(), row.ecosystem, version)
    old = row.current or row.base
    kind = catalog.versions(row.ecosystem).kind(old, version) if old else "major"
    scope: Scope = "runtime" if row.scope == "runtime" else "development"
    return Update(
        row.ecosystem, row.name, old or None, version, kind, (row.project,), scope, row.direct, fixes
    )
