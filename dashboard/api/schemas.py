"""What the API takes and gives."""

from datetime import datetime
from typing import Annotated, Literal

from ninja import Field, Schema
from ninja.pagination import LimitOffsetPagination
from pydantic import AwareDatetime, ConfigDict

from dashboard.forms import MAX_TEXT
from runs.models import User
from runs.triage.policy import MAX_BYTES

NO_NUL = r"^[^\x00]*$"
Name = Annotated[str, Field(max_length=250, pattern=NO_NUL)]
Text = Annotated[str, Field(max_length=MAX_TEXT, pattern=NO_NUL)]
Toml = Annotated[str, Field(max_length=MAX_BYTES, pattern=NO_NUL)]
Role = Literal["viewer", "maintainer", "admin"]
Id = Annotated[int, Field(ge=0, lt=2**63)]


class Pagination(LimitOffsetPagination):
    class Input(LimitOffsetPagination.Input):
        offset: Id = 0


class Input(Schema):
    model_config = ConfigDict(extra="forbid")  # A mistyped field must not pass for a default.


class NewRepository(Input):
    location: Annotated[str, Field(max_length=1000, pattern=NO_NUL)]
    team: Name | None = None


class RepositorySettings(Input):
    team: Name | None
    branch: Name
    bot_mode: Literal["watch", "comment", "fix"]


class Policy(Input):
    policy: Toml


class Package(Input):
    name: Name


class Upgrade(Package):
    ecosystem: Name | None = None
    project: Text | None = None
    target: Name | None = None


class FleetUpgrade(Package):
    ecosystem: Name


class Approval(Input):
    commit: Name
    despite_verdict: bool = False


class Rejection(Input):
    reason: Text = ""


class Snooze(Input):
    reason: Text
    until: AwareDatetime | None = None
    on_release: bool = False


class Changes(Input):
    text: Text


class Approvals(Input):
    commits: dict[Id, Name]
    despite_verdict: bool = False


class Rejections(Rejection):
    ids: list[Id]


class Snoozes(Snooze):
    ids: list[Id]


class Pause(Input):
    paused: bool


class NewForge(Input):
    kind: Literal["github", "gitlab", "gitea"]
    url: Name
    token: Text = ""
    app_id: Annotated[str, Field(max_length=100, pattern=NO_NUL)] = ""
    app_key: Text = ""


class Import(Input):
    organisation: Name | None = None
    names: list[Name] | None = None
    team: Name | None = None


class Retry(Input):
    ids: list[Id]
    policy: Toml = ""


class Membership(Input):
    role: Role
    teams: list[Name]
    active: bool


class NewInvitation(Input):
    note: Annotated[str, Field(max_length=150, pattern=NO_NUL)]
    role: Role
    teams: list[Name] = []


class Repository(Schema):
    id: int
    name: str
    location: str
    team: str | None = Field(None, validation_alias="team.name")
    branch: str
    bot_mode: str
    policy: str
    readiness: str
    scanned_at: datetime | None
    scan_error: str
    audit_error: str
    swept_at: datetime | None
    dependency_count: int
    advisory_count: int
    major_count: int
    minor_count: int
    patch_count: int
    unknown_count: int
    libyears: float


class Exposure(Schema):
    advisory_id: str
    fixed: str


class Dependency(Schema):
    ecosystem: str
    name: str
    project: str
    file: str
    direct: bool
    status: str
    current: str
    target: str
    kind: str
    notice: str
    exposures: list[Exposure]


class Update(Schema):
    ecosystem: str
    name: str
    current: str
    target: str
    kind: str


class Group(Schema):
    id: int
    repository_id: int
    title: str
    category: str
    state: str
    decision: str
    reasons: list[str]
    verdict: str
    risk: str
    wake: str
    problem: str
    branch: str
    run_id: int | None
    commit: str | None = Field(None, validation_alias="run.commit")
    pull_url: str | None = Field(None, validation_alias="pull.url")
    updates: list[Update]


class Run(Schema):
    id: int
    repository_id: int
    group_id: int | None
    kind: str
    state: str
    step: str
    error: str
    verdict: str
    commit: str
    dollars: float
    created_at: datetime
    finished_at: datetime | None


class Event(Schema):
    id: int
    kind: str
    text: str
    at: datetime


class Result(Schema):
    subject: str
    ok: bool
    message: str


class Effect(Schema):
    repository: str
    update: str
    before: str
    after: str


class Forge(Schema):
    id: int
    kind: str
    url: str
    account: str


class Pull(Schema):
    number: int
    url: str
    title: str
    author: str
    by_bot: bool
    group_id: int | None
    state: str
    checks: str
    status: str


class Person(Schema):
    id: int
    username: str
    role: str
    teams: list[str]
    active: bool = Field(validation_alias="is_active")

    @staticmethod
    def resolve_teams(user: User) -> list[str]:
        return [team.name for team in user.teams.all()]


class Invitation(Schema):
    id: int
    note: str
    role: str
    expires_at: datetime


class Token(Schema):
    id: int
    name: str
    created_at: datetime
    used_at: datetime | None


class AuditEntry(Schema):
    id: int
    at: datetime
    actor: str
    action: str
    subject: str
    detail: str


class Link(Schema):
    url: str
