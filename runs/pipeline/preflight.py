"""What is checked before anything is spent. Each failure is one line with its remedy."""

from collections.abc import Callable, Sequence

from runs.errors import UserError
from runs.forges.git import GitError, GitOutage, Remote
from runs.forges.values import Unavailable
from runs.models import Installation, Repository, Run
from runs.pipeline import benches, forges
from sandbox.values import Command, SandboxError


def check_all(checks: Sequence[Callable[[], object]]) -> None:
    """Runs every one, so that a person can put all of it right in one go."""
    failures = []
    for check in checks:
        try:
            check()
        except (UserError, SandboxError) as error:
            failures.append(error)
    if failures:
        passing = all(isinstance(error, Unavailable) for error in failures)
        raise failures[0] if passing else UserError("\n".join(dict.fromkeys(map(str, failures))))


def not_paused() -> None:
    if Installation.get().paused:
        raise UserError("Greenbump is paused. Resume it in the dashboard's settings.")


def sandbox_starts() -> str:
    sandbox = benches.sandbox()
    if not (result := sandbox.run(Command(("true",)))).ok:
        raise UserError(
            f"The {sandbox.name} sandbox does not start: {result.output.strip()} Run `greenbump doctor`."
        )
    return sandbox.name


def forge_accepts(repository: Repository) -> None:
    if repository.forge:
        forges.client(repository.forge).check_push(repository.full_name)


def base_is_published(repository: Repository, base: str) -> None:
    if not (repository.is_local and repository.forge):
        return
    try:
        head = forges.fetch_base(repository, published=True)
        published = forges.mirror(repository).merge_base(base, head) == base
    except GitOutage:
        raise
    except GitError:
        published = False
    if not published:
        branch = forges.base_branch(repository)
        raise UserError(
            f"The base commit {base[:8]} is not on {branch} at {repository.forge}. Push it first."
        )


def branch_is_free(repository: Repository, branch: str, remote: Remote) -> str:
    """The commit that the branch is at, if that is one of ours and so may be replaced."""
    head = forges.mirror(repository).heads(remote, branch).get(branch, "")
    ours = Run.objects.filter(repository=repository, commit=head), repository.pulls.filter(pushed=head)
    if head and not any(rows.exists() for rows in ours):
        raise UserError(f"The branch {branch} exists and holds someone's work. Rename or delete it.")
    return head
