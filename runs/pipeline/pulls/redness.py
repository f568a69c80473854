"""Why a bot's pull request is red, as far as the forge can tell."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from runs.checks.values import Check, CheckResult
from runs.forges.values import Forge
from runs.verify.facts import tail
from runs.wording import listed

MOST_LOGS = 3
STAMP = re.compile(r"(?m)^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ")
EVENT = re.compile(r" \((?:push|pull_request\w*)\)$")  # Gitea names a job after what started it.
NO_SECRET = re.compile(
    r"(?i)(?:token|secret|password|credentials?|api.?key)\b.{0,40}"
    r"\b(?:not (?:set|found|provided|supplied|defined)|is (?:empty|missing|required|unset))"
    r"|\b(?:missing|no|requires?|not supplied:) [\w -]{0,30}(?:token|secret|password|credentials|api.?key)\b"
    r"|Resource not accessible by integration|\b401 Unauthorized|\bENEEDAUTH\b"
)


@dataclass(frozen=True)
class Redness:
    logs: tuple[CheckResult, ...] = ()  # Redacted.
    inherited: str = ""  # Set where every failing check fails on the base too.
    secret: str = ""  # Set where a log tells of a missing secret.


def examine(forge: Forge, repo: str, head: str, base: str, redact: Callable[[str], str]) -> Redness:
    failed = [one for one in forge.checks(repo, head).results if one.state == "failed"]
    on_base = {EVENT.sub("", one.name) for one in forge.checks(repo, base).results if one.state == "failed"}
    new = [one for one in failed if EVENT.sub("", one.name) not in on_base]
    if failed and not new:
        names = listed(one.name for one in failed)
        return Redness(inherited=f"The base branch fails {names} too, so the upgrade is not what broke it.")
    texts = [(one.name, forge.job_log(repo, one)) for one in [one for one in new if one.job][:MOST_LOGS]]
    logs = tuple(
        CheckResult(Check(name, "build", "a job on the forge"), 1, tail(STAMP.sub("", redact(text))), 0)
        for name, text in texts
        if text.strip()
    )
    if lacking := [one.check.name for one in logs if NO_SECRET.search(tail(one.output, 4000))]:
        cause = "tells of a missing secret, which a bot's pull request often cannot see"
        return Redness(logs, secret=f"The log of {listed(lacking)} {cause}.")
    return Redness(logs)
