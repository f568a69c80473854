from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard import accounts
from runs import models
from tests.support import fleet


def counts(client, paths, **headers):
    found = {}
    for path in paths:
        client.get(path, headers=headers)  # Some pages keep what they summed up.
        with CaptureQueriesContext(connection) as queries:
            assert client.get(path, headers=headers).status_code == 200, path
        found[path] = len(queries)
    return found


def test_query_counts_do_not_grow_with_the_fleet(client, signed_in):
    token = accounts.create_token(signed_in(), "test")
    first, *_ = fleet.fill(8, runs=24, weeks=2)
    paths = [*fleet.pages(fleet.repaired(first)), "/api/v1/groups", "/api/v1/repositories"]
    few = counts(client, paths, Authorization=f"Bearer {token}")
    fleet.fill(12, dependencies=30, runs=60, weeks=2)
    for number in range(3):
        fleet.repaired(first)
        fleet.person(f"viewer-{number}", "viewer", [models.Team.objects.create(name=f"Team {number}")])
    many = counts(client, paths, Authorization=f"Bearer {token}")
    assert {
        path: (few[path], many[path]) for path in paths if many[path] > few[path] or many[path] > 25
    } == {}
