"""What one approved migration teaches the next: names in the library's API, and never a repository's code."""

from collections.abc import Sequence

from runs.ecosystems import catalog
from runs.models import Lesson
from runs.triage.values import Update
from runs.trial.values import Outcome

MOST = 30


def learn(outcome: Outcome) -> None:
    if outcome.verdict != "verified":
        return
    updates = {update.name: update for update in outcome.updates}
    for name, old, new in outcome.lessons:
        update = updates[name]
        step = {"old_version": update.current or "", "new_version": update.target}
        fields = {"ecosystem": update.ecosystem, "name": name, "old": old, "new": new, **step}
        if not Lesson.objects.filter(**fields).exists():  # No constraint holds, so there may be twins.
            Lesson.objects.create(**fields)


def recall(updates: Sequence[Update]) -> tuple[str, ...]:
    """Those from an upgrade whose span of versions overlaps this one's."""
    found = []
    for update in updates:
        key = catalog.versions(update.ecosystem).key
        for one in Lesson.objects.filter(ecosystem=update.ecosystem, name=update.name).order_by("-pk"):
            passed = update.current and key(update.current) >= key(one.new_version)
            if not passed and not (one.old_version and key(update.target) <= key(one.old_version)):
                found.append(f"{update.name}: {one}")
    return tuple(dict.fromkeys(found))[:MOST]
