"""A made-up fleet written straight to the database, for tests of the pages, screenshots and benchmarks."""

from runs import models
from tests.support.fleet.evaluations import evaluation
from tests.support.fleet.groups import diff_of, group, repaired
from tests.support.fleet.repositories import fill

__all__ = ["diff_of", "evaluation", "fill", "group", "pages", "person", "repaired"]


def person(name, role, teams=()):
    user = models.User.objects.create(username=name, role=role)
    user.teams.set(teams)
    return user


def pages(group):
    """The path of each page, with `group` and what belongs to it as the subject."""
    used = group.repository.dependencies.filter(exposures__isnull=False).first()
    tabs = ("", "groups/", "runs/", "pulls/", "settings/")
    settings = "general model policy forges registries people teams sign-on status audit account tokens"
    return [
        *(
            "/",
            "/?show=accepted",
            "/?q=re&sort=repository",
            f"/groups/{group.pk}/",
            f"/groups/{group.pk}/?diff=split",
        ),
        *("/repositories/", "/repositories/add/", "/repositories/readiness/"),
        *(f"/repositories/{group.repository_id}/{tab}" for tab in tabs),
        *("/packages/", f"/packages/{used.ecosystem}/{used.name}"),
        *("/advisories/", f"/advisories/{used.exposures.first().advisory_id}"),
        *("/runs/", f"/runs/{group.run_id}/", "/report/", "/insights/", "/evals/", "/api/"),
        *(f"/settings/{name}/" for name in settings.split()),
    ]
