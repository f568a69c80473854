"""Merged upgrades that were taken back. Each counts as a refusal, so that no sweep proposes it again."""

import re
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from runs.ecosystems import catalog
from runs.forges.git import GitError, git, text
from runs.models import Hold, PullRequest, Repository
from runs.pipeline import forges, records

WATCHED = timedelta(days=30)
# What `git revert` writes, and what the Revert buttons of GitHub and GitLab add.
COMMIT = re.compile(r"This reverts commit ([0-9a-f]{40})")
NUMBER = re.compile(r"^(?:Reverts (\S+)#|This reverts merge request (\S*)!)(\d+)", re.MULTILINE)


def notice(repository: Repository, base: str) -> None:
    since = timezone.now() - WATCHED
    rows = repository.pulls.filter(state=PullRequest.State.MERGED, reverted_at=None, ended_at__gte=since)
    if not rows:
        return
    search = ("--format=%B", "--grep=revert", "--regexp-ignore-case", f"--since={since.isoformat()}")
    messages = text(git(forges.mirror(repository).path, "log", *search, base))
    commits, here = set(COMMIT.findall(messages)), ("", repository.full_name.lower())
    numbers = {int(number) for hub, lab, number in NUMBER.findall(messages) if (hub + lab).lower() in here}
    for row in rows:
        if row.number in numbers or commits & {row.merge_commit, row.head, row.adopted} or _moved_back(row):
            with transaction.atomic():
                PullRequest.objects.filter(pk=row.pk).update(reverted_at=timezone.now())
                if row.group:
                    records.hold(row.group, Hold.Kind.REJECTED, f"#{row.number} was reverted.")


def _moved_back(row: PullRequest) -> bool:
    """The last scan, of a commit after the merge, found every package at its old version again."""
    repository, updates = row.repository, records.updates_of(row.group) if row.group else []
    for update in updates:
        found = repository.dependencies.filter(name=update.name, project__in=update.projects)
        versions = set(found.filter(ecosystem=update.ecosystem).values_list("current", flat=True)) - {""}
        if not versions:
            return False
        key = catalog.versions(update.ecosystem).key
        if not update.current or set(map(key, versions)) != {key(update.current)}:
            return False
    try:
        merged = row.merge_commit
        return bool(updates) and forges.mirror(repository).merge_base(merged, repository.commit) == merged
    except GitError:
        return False
