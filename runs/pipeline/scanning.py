"""Scans a repository's base branch and keeps what was found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace

from django.db import transaction
from django.utils import timezone

from runs import models
from runs.ecosystems.scan import scan
from runs.ecosystems.values import Advisory, Finding, Scan
from runs.errors import UserError
from runs.forges.values import Unavailable
from runs.models import Repository
from runs.pipeline import access, benches, forges, policies, records, repositories
from runs.pipeline.jobs import Lease
from runs.pipeline.log import storable
from runs.pipeline.running import MOST_ATTEMPTS
from runs.triage.importing import offer
from runs.triage.selection import KINDS
from runs.trial.source import Source

PRIVATE = "Not audited, since private names are kept from OSV."


def work(lease: Lease) -> None:
    """A new advisory starts a sweep, whatever the schedule says."""
    if not (repository := Repository.objects.filter(pk=lease.job.subject).first()):
        return
    known, first = _fixable(repository), repository.scanned_at is None
    try:
        with benches.open_source(repository, fetch(repository)) as source:
            survey(repository, source, max_age=60)
            scheduled = source.policy.schedule != "off"
    except UserError as error:
        if isinstance(error, Unavailable) and lease.job.attempts < MOST_ATTEMPTS:
            raise
        return  # It is on the repository's page.
    if scheduled and not first and _fixable(repository) - known:
        repositories.request_sweep(None, repository)


def fetch(repository: Repository) -> str:
    Repository.objects.filter(pk=repository.pk).update(scan_tried_at=timezone.now())
    try:
        return forges.fetch_base(repository)
    except UserError as error:
        _failed(repository, error)
        raise


def survey(repository: Repository, source: Source, max_age: float) -> Scan:
    try:
        exclude = (*source.policy.exclude, *source.submodules)
        found = scan(source.root, access.known_registries(), exclude=exclude, dates=True, max_age=max_age)
    except UserError as error:
        _failed(repository, error)
        raise
    _store(repository, source, found)
    if repository.scheduled:
        policies.note_sightings(found.findings)
    return found


def _failed(repository: Repository, error: UserError) -> None:
    Repository.objects.filter(pk=repository.pk).update(scan_error=storable(str(error)))


def _fixable(repository: Repository) -> set[str]:
    exposed = models.Exposure.objects.filter(dependency__repository=repository).exclude(fixed="")
    return set(exposed.values_list("advisory", flat=True))


@transaction.atomic
def _store(repository: Repository, source: Source, found: Scan) -> None:
    Repository.objects.select_for_update().get(pk=repository.pk)
    unaudited = found.audit_error not in ("", "off")
    findings = _with_last_advisories(repository, found.findings) if unaudited else found.findings
    kept = [one for one in findings if one.dependency.direct or one.advisories]
    repository.dependencies.all().delete()
    rows = models.Dependency.objects.bulk_create(_row(repository, finding) for finding in kept)
    advisories = records.advisory_rows(advisory for finding in kept for advisory in finding.advisories)
    changing = ["aliases", "summary", "severity", "malicious"]
    models.Advisory.objects.bulk_create(
        advisories, update_conflicts=True, update_fields=changing, unique_fields=["id"]
    )
    models.Exposure.objects.bulk_create(
        models.Exposure(advisory_id=advisory.id, dependency=row, fixed=advisory.fixed or "")
        for finding, row in zip(kept, rows, strict=True)
        for advisory in finding.advisories
    )
    health = _health(kept)
    repository.snapshots.update_or_create(day=timezone.now().date(), defaults=health)
    fields: dict[str, object] = {
        "commit": source.base,
        "scanned_at": timezone.now(),
        "scan_error": "",
        "audit_error": found.audit_error,
        "problems": [asdict(problem) for problem in found.problems],
        "policy_file": storable(source.policy_file),
    }
    if fields["policy_file"] != repository.policy_file:
        fields["next_sweep_at"] = None  # The scheduler works it out again.
    Repository.objects.filter(pk=repository.pk).update(**health, **fields, bot_policy=offer(source.root))


def _with_last_advisories(repository: Repository, findings: Sequence[Finding]) -> list[Finding]:
    """An audit that could not run must not make known advisories look fixed."""
    known: dict[tuple[str, str, str], list[Advisory]] = {}
    exposures = models.Exposure.objects.filter(dependency__repository=repository)
    for one in exposures.select_related("advisory", "dependency"):
        row = one.dependency
        known.setdefault((row.file, row.name, row.current), []).append(records.advisory_of(one))
    keys = [(one.dependency.file, one.dependency.name, one.dependency.current or "") for one in findings]
    return [
        replace(one, advisories=tuple(dict.fromkeys(known.get(key, ()))))
        for one, key in zip(findings, keys, strict=True)
    ]


def _row(repository: Repository, finding: Finding) -> models.Dependency:
    one = finding.dependency
    words = {
        name: getattr(one, name) or ""
        for name in ("ecosystem", "project", "file", "spec", "scope", "current")
    }
    words |= {
        name: getattr(finding, name) or ""
        for name in ("status", "base", "target", "kind", "patch", "minor", "next_major")
    }
    words |= {"name": one.name[:250], "via": " → ".join(one.via)}
    words["notice"] = " ".join(
        filter(None, [finding.error, finding.notice, finding.held, PRIVATE * finding.private])
    )
    return models.Dependency(
        repository=repository,
        line=one.line,
        direct=one.direct,
        libyears=finding.libyears,
        published=next(
            (release.published for release in finding.offers if release.version == finding.target), None
        ),
        **{name: storable(text) for name, text in words.items()},
    )


def _health(findings: Sequence[Finding]) -> dict[str, float]:
    direct = [one for one in findings if one.dependency.direct]
    kinds = Counter(one.kind for one in direct)
    return {
        "dependency_count": len(direct),
        **{f"{kind}_count": kinds[kind] for kind in KINDS},
        "unknown_count": sum(one.status == "unknown" for one in direct),
        "advisory_count": len({advisory.id for one in findings for advisory in one.advisories}),
        "libyears": sum(one.libyears or 0 for one in direct),
    }
