import hashlib
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from runs.triage.policy import Policy


def next_sweep(policy: Policy, location: str, after: datetime) -> datetime | None:
    """Each repository has its own night and minute, so that a fleet does not start all at once."""
    if policy.schedule == "off":
        return None
    spread = int.from_bytes(hashlib.sha256(location.encode()).digest()[:4])
    nightly = f"{spread % 60} {spread // 60 % 6} * *"
    cron = {"daily": f"{nightly} *", "weekly": f"{nightly} {1 + spread // 360 % 5}"}.get(
        policy.schedule, policy.schedule
    )
    return next(CronSim(cron, after.astimezone(ZoneInfo(policy.timezone))))
