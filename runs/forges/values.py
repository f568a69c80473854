"""What a forge tells us and what we ask of it. A repository is named in full, as "owner/name"."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol

from runs.errors import UserError

ForgeKind = Literal["github", "gitlab", "gitea"]
PullState = Literal["open", "closed", "merged"]
CheckState = Literal["pending", "passed", "failed"]
EventKind = Literal["push", "pull", "check", "comment", "other"]


class ForgeError(UserError):
    pass


class Unavailable(ForgeError):
    """No usable answer came. Nothing can be concluded, and a write may or may not have happened."""


class RateLimited(Unavailable):
    def __init__(self, message: str, until: datetime) -> None:
        super().__init__(message)
        self.until = until


class Refused(ForgeError):
    """The forge said no, and will again until a person acts. `status` is 0 when no request was made."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Credentials:
    """A token, or for a GitHub App its id and private key."""

    token: str = field(default="", repr=False)
    app_id: str = ""
    private_key: str = field(default="", repr=False)


@dataclass(frozen=True)
class Repo:
    name: str
    clone_url: str
    private: bool = False
    archived: bool = False
    fork: bool = False


@dataclass(frozen=True)
class Proposal:
    """A pull request to open, from a branch of the repository itself."""

    head: str
    base: str
    title: str
    body: str
    labels: tuple[str, ...] = ()
    reviewers: tuple[str, ...] = ()  # Logins, or "organisation/team".
    draft: bool = False


@dataclass(frozen=True)
class Pull:
    number: int
    url: str
    title: str  # Without the prefix that marks a draft.
    body: str
    author: str
    state: PullState
    own_branch: bool  # The head branch is in this repository, not in a fork.
    head: str
    head_commit: str
    base: str
    opened: datetime
    draft: bool = False
    labels: tuple[str, ...] = ()
    merge_commit: str | None = None
    closed: datetime | None = None  # When it was closed or merged.
    changed: datetime | None = None  # A push or a comment moves this. A check does not.
    warnings: tuple[str, ...] = ()  # From `open_pull`: labels or reviewers that the forge would not take.


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    body: str
    maintainer: bool = False  # Its author may push to the repository.


@dataclass(frozen=True)
class CommitCheck:
    name: str
    state: CheckState
    url: str = ""
    summary: str = ""
    job: str = ""  # What `job_log` needs. Empty when the forge holds no log for it.
    skipped: bool = False  # It counts as passed but proves nothing: skipped, or allowed to fail.


@dataclass(frozen=True)
class Checks:
    commit: str
    results: tuple[CommitCheck, ...] = ()
    required: tuple[str, ...] = ()  # Names that the base branch demands, where the forge tells.

    def state(self, expected: Collection[str] = ()) -> CheckState:
        """Passed only when something ran, and nothing required, expected or listed is still to pass."""
        states = {result.state for result in self.results}
        missing = {*self.required, *expected} - {result.name for result in self.results}
        if "failed" in states:
            return "failed"
        ran = any(not result.skipped for result in self.results)
        return "passed" if ran and states == {"passed"} and not missing else "pending"


@dataclass(frozen=True)
class Event:
    """A webhook, cut down to a reason to look. The state itself is read from the forge."""

    delivery: str  # Tells a repeated delivery from a new one.
    kind: EventKind
    repo: str = ""
    number: int | None = None
    branch: str = ""
    commit: str = ""


class Forge(Protocol):
    """Any method may raise a ForgeError. None and empty answers always mean that the forge said so."""

    def whoami(self) -> str:
        """The login of the account that the credentials belong to."""

    def git_authorization(self, repo: str) -> str:
        """The value of the Authorization header for git over HTTP. Ask anew each time: an App's expires."""

    def repos(self, organisation: str | None = None) -> Sequence[Repo]: ...

    def check_push(self, repo: str) -> Repo:
        """Raises Refused, with the remedy, unless these credentials may push there."""

    def open_pull(self, repo: str, proposal: Proposal) -> Pull:
        """Opens it, or returns the one that is already open for this head and base. Never reopens."""

    def find_pull(self, repo: str, head: str, base: str) -> Pull | None:
        """Among those from this repository's own branch: the open one, else the latest."""

    def pull(self, repo: str, number: int) -> Pull: ...

    def open_pulls(self, repo: str) -> Sequence[Pull]: ...

    def update_pull(self, repo: str, number: int, title: str, body: str) -> Pull:
        """Leaves it a draft or not, since GitHub's REST API cannot change that."""

    def close_pull(self, repo: str, number: int) -> None: ...

    def put_comment(self, repo: str, number: int, body: str, on_issue: bool = False) -> Comment:
        """Creates our one comment there, or edits it in place if it differs."""

    def comments(self, repo: str, number: int) -> Sequence[Comment]:
        """Oldest first."""

    def checks(self, repo: str, commit: str, base: str | None = None) -> Checks:
        """The latest result of each check on exactly this commit, and those that `base` requires."""

    def job_log(self, repo: str, check: CommitCheck) -> str:
        """The end of the job's log, or "" when the forge has none for us."""

    def install_webhook(self, repo: str, url: str, secret: str) -> None:
        """Creates the hook for this URL, or brings it up to date."""

    def parse_webhook(self, headers: Mapping[str, str], body: bytes, secret: str) -> Event:
        """Raises Refused unless it was signed with `secret`. No request."""

    def close(self) -> None:
        """Closes its connections."""
