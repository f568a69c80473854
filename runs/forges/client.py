"""What is the same on every forge, in terms of the few things that each does its own way."""

import base64
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import quote

from runs.forges.api import Api, absent
from runs.forges.markdown import fit
from runs.forges.values import Comment, ForgeError, Proposal, Pull, Refused, Repo

LONGEST_TITLE = 240
MARKER = "<!-- greenbump -->"


def segment(text: str) -> str:
    """Text as one part of a URL's path."""
    return quote(text, safe="") if text.strip(".") else "%2E" * len(text)


class Client(ABC):
    draft_prefix = ""

    def __init__(self, url: str, api: Api) -> None:
        self.url, self.api = url, api
        self._login = ""
        self._creating = threading.Lock()  # Looking and then creating must be one step.

    def close(self) -> None:
        self.api.close()

    def whoami(self) -> str:
        self._login = self._login or self._identify()
        return self._login

    def git_authorization(self, repo: str) -> str:
        return "Basic " + base64.b64encode(f"x-access-token:{self._token(repo)}".encode()).decode()

    def check_push(self, repo: str) -> Repo:
        found = self._repo(repo)
        if found.archived:
            raise Refused(f"{found.name} is archived. Unarchive it first.", 403)
        # The API tells the account's role, but only git's own endpoint also weighs the token's scope.
        url = f"{self.url}/{quote(found.name)}.git/info/refs?service=git-receive-pack"
        with absent(401, 403, 404):
            headers = {"Authorization": self.git_authorization(found.name), "Accept": "*/*"}
            self.api.send("GET", url, headers=headers, tail=True)
            return found
        raise Refused(f"The token may not push to {found.name}. Give it and its account write access.", 403)

    def find_pull(self, repo: str, head: str, base: str) -> Pull | None:
        candidates = self._candidates(repo, head, base)
        ours = [pull for pull in candidates if pull.own_branch and (pull.head, pull.base) == (head, base)]
        return max(ours, key=lambda pull: (pull.state == "open", pull.number), default=None)

    def open_pull(self, repo: str, proposal: Proposal) -> Pull:
        title = self._title(proposal.title, proposal.draft)
        with self._creating:
            if pull := self._already_open(repo, proposal):
                return pull
            try:
                pull = self._create_pull(repo, replace(proposal, title=title, body=fit(proposal.body)))
            except ForgeError:  # Another worker was first, or it was created and the answer was lost.
                if not (pull := self._already_open(repo, proposal)):
                    raise
        return self._decorate(repo, pull, proposal)

    def _already_open(self, repo: str, proposal: Proposal) -> Pull | None:
        pull = self.find_pull(repo, proposal.head, proposal.base)
        return pull if pull and pull.state == "open" else None

    def _decorate(self, repo: str, pull: Pull, proposal: Proposal) -> Pull:
        """The pull request exists by now, so a failure here is only a warning."""
        steps = {
            f"Review by {name}": partial(self._ask_review, repo, pull.number, name)
            for name in proposal.reviewers
        }
        steps |= {
            f"Label {name}": partial(self._add_label, repo, pull.number, name) for name in proposal.labels
        }
        warnings = {}
        for what, step in steps.items():
            try:
                step()
            except ForgeError as error:
                warnings[what] = f"{what} was not added: {error}"
        added = [name for name in proposal.labels if f"Label {name}" not in warnings]
        labels = tuple(dict.fromkeys([*pull.labels, *added]))
        return replace(pull, labels=labels, warnings=tuple(warnings.values()))

    def update_pull(self, repo: str, number: int, title: str, body: str) -> Pull:
        draft = bool(self.draft_prefix) and self.pull(repo, number).draft
        return self._edit_pull(repo, number, self._title(title, draft), fit(body))

    def _title(self, title: str, draft: bool) -> str:
        return self.draft_prefix * draft + " ".join(title.split())[:LONGEST_TITLE]

    def put_comment(self, repo: str, number: int, body: str, on_issue: bool = False) -> Comment:
        me, thread = self.whoami().lower(), self._thread(repo, number, on_issue)
        text = f"{MARKER}\n\n{fit(body)}".strip()
        with self._creating:
            marked = (comment for comment in self._comments(thread) if comment.body.startswith(MARKER))
            ours = next((comment for comment in marked if comment.author.lower() == me), None)
            if ours and ours.body.strip() == text:
                return ours
            return self._save_comment(repo, thread, ours.id if ours else None, text)

    def comments(self, repo: str, number: int) -> Sequence[Comment]:
        found = sorted(self._comments(self._thread(repo, number, False)), key=lambda comment: comment.id)
        may_push = {
            author: self._may_push(repo, author) for author in {item.author for item in found} if author
        }
        return [replace(comment, maintainer=may_push.get(comment.author, False)) for comment in found]

    @abstractmethod
    def pull(self, repo: str, number: int) -> Pull: ...

    @abstractmethod
    def _token(self, repo: str) -> str: ...

    @abstractmethod
    def _identify(self) -> str: ...

    @abstractmethod
    def _repo(self, repo: str) -> Repo: ...

    @abstractmethod
    def _candidates(self, repo: str, head: str, base: str) -> Iterable[Pull]:
        """Pull requests among which is the one that `find_pull` wants, if it exists."""

    @abstractmethod
    def _create_pull(self, repo: str, proposal: Proposal) -> Pull: ...

    @abstractmethod
    def _edit_pull(self, repo: str, number: int, title: str, body: str) -> Pull: ...

    @abstractmethod
    def _add_label(self, repo: str, number: int, label: str) -> None: ...

    @abstractmethod
    def _ask_review(self, repo: str, number: int, reviewer: str) -> None: ...

    @abstractmethod
    def _thread(self, repo: str, number: int, on_issue: bool) -> str:
        """The path of its comments."""

    @abstractmethod
    def _comments(self, thread: str) -> Iterable[Comment]: ...

    @abstractmethod
    def _save_comment(self, repo: str, thread: str, existing: int | None, text: str) -> Comment: ...

    @abstractmethod
    def _may_push(self, repo: str, login: str) -> bool: ...
