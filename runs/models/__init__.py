from runs.models.evaluations import Evaluation
from runs.models.groups import Group, Hold, PullRequest, Update
from runs.models.installation import Forge, Installation, Registry
from runs.models.memory import Baseline, Delivery, Lesson, Sighting
from runs.models.people import AuditEntry, Team, User
from runs.models.processes import Process
from runs.models.repositories import Advisory, Dependency, Exposure, Repository, Snapshot
from runs.models.work import Event, Evidence, Job, Run, Spend

__all__ = [
    "Advisory",
    "AuditEntry",
    "Baseline",
    "Delivery",
    "Dependency",
    "Evaluation",
    "Event",
    "Evidence",
    "Exposure",
    "Forge",
    "Group",
    "Hold",
    "Installation",
    "Job",
    "Lesson",
    "Process",
    "PullRequest",
    "Registry",
    "Repository",
    "Run",
    "Sighting",
    "Snapshot",
    "Spend",
    "Team",
    "Update",
    "User",
]
