"""What the forge's checks say of one commit. Green means that each expected check has passed on it."""

from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from runs.forges.values import Checks, Forge
from runs.models import PullRequest
from runs.models.groups import Lookout
from runs.wording import listed

State = PullRequest.Checks
LAPSE = timedelta(hours=3)  # A usual check that is not even listed by then does not run on this change.
SETTLING = timedelta(minutes=15)  # The wait for more checks to appear, where no pull request shows the usual.


@dataclass(frozen=True)
class Standing:
    state: str
    sentence: str
    names: list[str]  # What to expect of its next commit.


def judge(forge: Forge, row: PullRequest, base: str) -> Standing:
    found = forge.checks(row.repository.full_name, row.head, base)
    expected = _expected(forge, row, found)
    state, finished = found.state(expected or ()), _finished(found)
    names = sorted({*row.check_names, *finished})
    if state == "passed" and expected is not None:
        if missing := sorted({*row.check_names} - finished):  # Perhaps the very one that failed before.
            return Standing("", f"{listed(missing)} ran on an earlier commit, but not on this one.", names)
        return Standing(State.GREEN, "Its checks pass.", names)
    if state == "failed":
        failed = [one.name for one in found.results if one.state == "failed"]
        return Standing(State.RED, f"Its checks fail: {listed(failed)}.", names)
    awaited = {*found.required, *(expected or ())} - finished
    awaited |= {one.name for one in found.results if one.state == "pending"}
    if awaited or expected is None:
        return Standing(State.PENDING, f"Waiting for {listed(sorted(awaited)) or 'its checks'}.", names)
    return Standing("", "No checks ran on it.", names)


def _expected(forge: Forge, row: PullRequest, found: Checks) -> set[str] | None:
    """Names beyond those that the forge requires. None while it is too early to tell."""
    repository, age = row.repository, timezone.now() - row.head_at
    if age > LAPSE:
        return set()
    others = repository.pulls.filter(checks=State.GREEN).exclude(pk=row.pk).order_by("-head_at")
    usual = [set(names) for names in others.values_list("check_names", flat=True)[:3]]
    expected = {*row.check_names, *(set.intersection(*usual) if usual else ())}
    if usual or age > SETTLING:
        return expected
    lookout = Lookout.objects.filter(pk=repository.pk).exclude(base="").first()
    on_base = forge.checks(repository.full_name, lookout.base) if lookout else Checks("")
    if on_base.results and all(one.state != "pending" for one in on_base.results):
        return expected | _finished(on_base)
    return expected if found.required else None


def _finished(found: Checks) -> set[str]:
    """A forge may list a waiting check under a name that it drops later."""
    return {one.name for one in found.results if one.state != "pending"}
