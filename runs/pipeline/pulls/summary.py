"""The triage summary: one comment on the issue that the policy names, edited in place."""

from collections.abc import Iterator

from django.conf import settings

from runs.forges.description import bullets
from runs.forges.markdown import inline, link
from runs.forges.values import ForgeError, RateLimited
from runs.models import Group, Repository, Run
from runs.models.groups import Lookout
from runs.pipeline import forges
from runs.pipeline.policies import policy_of
from runs.pipeline.webhooks import digest


def post(repository: Repository) -> None:
    repository = Repository.objects.get(pk=repository.pk)  # A scan may just have read a new policy.
    issue, swept = policy_of(repository).pulls.summary_issue, repository.swept_at
    if not (issue and repository.forge and swept):
        return
    if repository.runs.filter(kind=Run.Kind.SWEEP, state=Run.State.RUNNING, started_at__gt=swept).exists():
        return
    body = "\n\n".join(_parts(repository))
    lookout, _ = Lookout.objects.get_or_create(repository=repository)
    if lookout.said != (said := digest(issue, body)):
        try:
            forges.client(repository.forge).put_comment(repository.full_name, issue, body, on_issue=True)
        except RateLimited:
            raise
        except ForgeError as error:  # Gitea answers 500 for an issue that does not exist.
            raise ForgeError(f"`pulls.summary_issue` is {issue}: check that it exists. {error}") from None
        Lookout.objects.filter(pk=lookout.pk).update(said=said)


def _parts(repository: Repository) -> Iterator[str]:
    yield "## Dependency upgrades"
    live = repository.groups.filter(state__in=Group.LIVE).exclude(decision="")
    groups = list(live.select_related("pull").order_by("-urgency", "pk"))
    if repository.scan_error or repository.problems or repository.unknown_count:
        yield "⚠️ The last scan could not read or look up everything, so this list may lack some."
    elif not groups:
        yield "Nothing is waiting."
    for decision in Group.Decision:
        if chosen := [group for group in groups if group.decision == decision]:
            yield f"### {decision.label} ({len(chosen)})"
            yield bullets(map(_line, chosen), most=100)


def _line(group: Group) -> str:
    title = link(group.title, settings.PUBLIC_URL and f"{settings.PUBLIC_URL}/groups/{group.pk}/")
    pull = getattr(group, "pull", None)
    sign = "!" if group.repository.forge and group.repository.forge.kind == "gitlab" else "#"
    facts = ", ".join(filter(None, [group.verdict, pull and f"{sign}{pull.number}"]))
    why = " ".join([*group.reasons[:1], f"Wakes: {group.wake}" if group.wake else ""])
    return f"**{title}**{f' ({facts})' if facts else ''}: {inline(why[:400])}"
