"""What groups, branches and commits are called."""

import hashlib
import re
from collections.abc import Sequence

from runs.triage.policy import Policy
from runs.triage.values import Update
from runs.wording import count, listed


def title(updates: Sequence[Update]) -> str:
    if len(updates) == 1:
        return str(updates[0])
    names = list(dict.fromkeys(update.name for update in updates))
    return listed(names) if len(names) <= 3 else f"{count(len(names), 'package')}: {listed(names, 2)}"


def subject(updates: Sequence[Update], policy: Policy, repair: bool = False) -> str:
    first = updates[0]
    one = f"{first.name} {first.target}" if repair else f"{first.name} to {first.target}"
    what = one if len(updates) == 1 else listed(dict.fromkeys(update.name for update in updates), 2)
    line = f"adapt to {what}" if repair else f"upgrade {what}"
    return (
        f"chore(deps): {line}" if policy.pulls.commit_style == "conventional" else line[0].upper() + line[1:]
    )


def commit_message(updates: Sequence[Update], policy: Policy, repair: bool = False) -> str:
    body = "".join(f"\n- {update}" for update in updates)
    return f"{subject(updates, policy, repair)}\n{body}"


def branch_name(updates: Sequence[Update]) -> str:
    """The same for the same updates, so that trying again finds the branch that it made before."""
    first = updates[0]
    words = f"{first.name}-{first.target}"
    if len(updates) > 1:
        digest = hashlib.sha256(repr(sorted((one.name, one.target) for one in updates)).encode()).hexdigest()
        words = f"{first.name}-and-{len(updates) - 1}-more-{digest[:6]}"
    if len(first.projects) == 1 and first.projects != (".",):
        words = f"{first.projects[0]}-{words}"
    return "greenbump/" + re.sub(r"[^a-z0-9.]+|\.(?=\.|lock$)", "-", words.lower()).strip("-.")
