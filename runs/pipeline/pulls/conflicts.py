"""Pull requests that no longer merge. Git decides: a forge may cry conflict while it is still checking."""

from collections.abc import Mapping

from runs.forges.git import GitError, GitOutage, git
from runs.forges.values import Pull
from runs.models import Group, PullRequest, Repository
from runs.pipeline import forges, jobs, publish


def notice(repository: Repository, listed: Mapping[int, Pull], base: str, moved: bool) -> None:
    """A bot rebases its own pull request until we have pushed to it, so those are passed over."""
    for row in repository.pulls.filter(number__in=listed).exclude(by_bot=True, pushed=""):
        head, conflict = listed[row.number].head_commit, row.conflict
        if moved or head != row.head or row.head_at > (repository.polled_at or row.head_at):
            conflict = _conflicts(row, head, base)
        if conflict != row.conflict:
            PullRequest.objects.filter(pk=row.pk).update(conflict=conflict)
            jobs.enqueue("pull", row.pk, repository)
        untouched = not row.by_bot and head == row.pushed
        if conflict and untouched and row.group and row.group.state == Group.State.PUBLISHED:
            publish.refresh(row.group)


def _conflicts(row: PullRequest, head: str, base: str) -> bool:
    try:
        mirror = forges.fetch_branch(row.repository, row.branch, head)
        merged = git(mirror.path, "merge-tree", "--stdin", stdin=f"{base} {head}\n".encode())
    except GitOutage:
        raise
    except GitError:  # The branch has just moved or gone, which the next poll will see.
        return row.conflict
    return merged.startswith(b"0")
