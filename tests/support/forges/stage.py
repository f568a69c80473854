"""What the GitHub and GitLab stand-ins share: one repository's state, routing, paging and ETags.

The public methods are the hands of other people at the forge. `GiteaStage` has the same ones.
"""

import base64
import hashlib
import itertools
import json
import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlencode

from tests.support.forges.front import Front, Response

NOW = "2027-01-02T10:00:00Z"
USERS = {"bot": 1, "owner": 2, "stranger": 3, "reader": 4, "app[bot]": 5}
WRITERS = {"bot", "owner", "app[bot]"}


@dataclass
class Entry:
    """A pull request."""

    number: int
    head: str
    base: str = "main"
    title: str = "Theirs"
    body: str = ""
    author: str = "stranger"
    fork: bool = False
    draft: bool = False
    state: str = "open"
    labels: list = field(default_factory=list)
    reviewers: list = field(default_factory=list)


def route(pattern):
    def mark(method):
        method.pattern = pattern
        return method

    return mark


class Stage:
    repo, organisation = "Acme/App", "Acme"
    me, owner, stranger = "bot", "owner", "stranger"
    token, reader_token = "made-up-bot-token", "made-up-reader-token"
    log_token = token
    crowd_size = 1_050
    prefix = ""

    def __init__(self):
        self.front = Front(self.handle)
        self.url = self.front.url
        self.logins = {self.token: "bot", self.reader_token: "reader"}
        self.ids = itertools.count(100)
        self.pulls, self.notes, self.hooks, self.logs = {}, {}, {}, {}
        self.statuses, self.required = [], []
        self.archived = False

    def branch(self, name):
        return hashlib.sha1(name.encode()).hexdigest()

    def add_pull(self, head, **more):
        number = len(self.pulls) + 1
        self.pulls[number] = Entry(number, head, **more)
        return self.pulls[number]

    def fork_pull(self, head):
        return self.add_pull(head, fork=True).number

    def crowd(self):
        for number in range(self.crowd_size):
            self.add_pull(f"theirs-{number}")

    def merge(self, number):
        self.pulls[number].state = "merged"
        return self.branch(f"merge-{number}")

    def reviewers(self, number):
        return self.pulls[number].reviewers

    def say(self, number, author, body):
        note = {"id": next(self.ids), "number": number, "author": author, "body": body}
        self.notes[note["id"]] = note
        self.announce(note)
        return note

    def status(self, commit, name, state):
        self.statuses.append({"id": next(self.ids), "commit": commit, "name": name, "state": state})

    def require(self, name):
        self.required.append(name)

    def archive(self):
        self.archived = True

    def is_open(self, head, base):
        same = (
            pull for pull in self.pulls.values() if (pull.head, pull.base, pull.fork) == (head, base, False)
        )
        return any(pull.state == "open" for pull in same)

    def handle(self, request):
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if request.path.endswith(".git/info/refs"):
            token = base64.b64decode(secret).decode().partition(":")[2] if scheme == "Basic" else ""
            return Response(200 if self.logins.get(token) in WRITERS else 403)
        request.login = self.login(secret) if scheme == "Bearer" else None
        response = self.dispatch(request) if request.login else Response(401, {"message": "Bad credentials"})
        if request.method == "GET" and response.status == 200 and not isinstance(response.body, bytes):
            etag = f'W/"{hashlib.sha1(json.dumps(response.body).encode()).hexdigest()}"'
            response.headers["ETag"] = etag
            if request.headers.get("if-none-match") == etag:
                return Response(304, headers={"ETag": etag})
        return response

    def login(self, token):
        return self.logins.get(token)

    def dispatch(self, request):
        line = f"{request.method} {request.path.removeprefix(self.prefix)}"
        for method in vars(type(self)).values():
            if hasattr(method, "pattern") and (match := re.fullmatch(method.pattern, line, re.IGNORECASE)):
                found = method(self, request, *map(unquote, match.groups()))
                return found if isinstance(found, Response) else Response(200, found)
        return Response(404, {"message": "Not Found"})

    def page(self, request, items, show=lambda item: item, wrap=lambda items: items):
        size, number = min(int(request.query.get("per_page", 20)), 100), int(request.query.get("page", 1))
        onward = f'<{self.url}{request.path}?{urlencode(request.query | {"page": number + 1})}>; rel="next"'
        shown = [show(item) for item in items[(number - 1) * size : number * size]]
        return Response(200, wrap(shown), {"Link": onward} if len(items) > number * size else {})
