import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from runs.forges import api as plumbing
from runs.forges.api import Api
from runs.forges.values import RateLimited, Refused, Unavailable
from tests.support.forges.front import Front, Response

TOKEN = "made-up-token-2210"


@pytest.fixture
def front():
    with Front(lambda request: Response(200, [1])) as front:
        yield front


@pytest.fixture
def api(front, monkeypatch):
    monkeypatch.setattr(plumbing, "READ_RETRIES", (0, 0))
    with closing(Api(front.url, lambda _: f"Bearer {TOKEN}", {"per_page": 2}, {})) as api:
        yield api


@pytest.mark.parametrize(
    ("status", "message", "headers", "seconds"),
    [
        (429, "", {"Retry-After": "30"}, 30),
        (429, "", {"Retry-After": "soon"}, 60),
        (429, "", {"RateLimit-Reset": "{in_500}"}, 500),
        (403, "", {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "{in_500}"}, 500),
        (403, "A secondary rate limit", {"X-RateLimit-Remaining": "9", "X-RateLimit-Reset": "{in_500}"}, 60),
    ],
)
def test_a_rate_limit_says_when_to_wake(api, front, status, message, headers, seconds):
    headers = {name: value.format(in_500=int(time.time()) + 500) for name, value in headers.items()}
    front.fail("GET", status, {"message": message}, headers)
    with pytest.raises(RateLimited) as caught:
        api.log("/log")
    assert (caught.value.until - datetime.now(UTC)).total_seconds() == pytest.approx(seconds, abs=10)


def test_a_read_is_tried_again(api, front):
    front.fail("GET", 502, times=2)
    assert api.get("/x", list[int]) == [1]


def test_a_refusal_is_one_line_with_the_reason_and_without_the_token(api, front):
    front.fail("POST", 422, {"message": f"Failed\nfor {TOKEN}", "errors": [{"message": "No commits"}]})
    with pytest.raises(Refused, match=r"422 Failed for \[redacted\]: No commits"):
        api.tell("POST", "/x", {})


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b'{"a": 1}', b"", b"\xff"])
def test_an_unreadable_answer_is_not_an_empty_list(api, front, body):
    front.fail("GET", 200, body)
    with pytest.raises(Unavailable, match="cannot be read"):
        list(api.items("/x", list[int]))


def test_a_server_that_is_down_is_unavailable(api, front):
    front.shutdown()
    front.server_close()
    with pytest.raises(Unavailable, match="did not answer"):
        api.get("/x", list[int])


def test_a_write_follows_a_rename_but_never_becomes_a_read_or_leaves_the_host(api, front):
    front.fail("/renamed", 307, headers={"Location": "/new"})
    assert api.write("POST", "/renamed", {"a": 1}, list[int]) == [1] and front.requests[-1].json == {"a": 1}
    with Front() as other:
        front.fail("/moved", 301, headers={"Location": "/new"})
        front.fail("/away", 307, headers={"Location": other.url})
        for path in ("/moved", "/away"):
            with pytest.raises(Refused, match="redirects"):
                api.tell("POST", path, {})
    assert other.requests == []


def test_the_next_page_is_asked_of_the_forge_whatever_host_the_link_names(api, front):
    with Front() as other:
        front.fail("GET", 200, [0], {"Link": f'<{other.url}/x?page=2>; rel="next"'}, times=1)
        assert list(api.items("/x", list[int])) == [0, 1]
    assert other.requests == [] and front.requests[-1].query == {"per_page": "2", "page": "2"}


def test_a_page_that_opens_after_a_full_one_is_not_hidden_by_the_cache(api, front):
    items = [1, 2]

    def handle(request):
        start = int(request.query.get("page", 1)) * 2 - 2
        page = items[start : start + 2]
        if request.headers.get("if-none-match") == str(page):
            return Response(304)
        return Response(
            200,
            page,
            {"ETag": str(page)} | ({"Link": '</x?page=2>; rel="next"'} if items[start + 2 :] else {}),
        )

    front.handle = handle
    assert list(api.items("/x", list[int])) == [1, 2]
    items.append(3)
    assert list(api.items("/x", list[int])) == list(api.items("/x", list[int])) == [1, 2, 3]
    assert front.statuses == [200, 200, 200, 304, 304]


def test_a_long_log_keeps_whole_lines_from_its_end(api, front):
    front.fail("GET", 200, b"a line of noise\n" * 200_000 + b"the error\n")
    log = api.log("/log")
    assert len(log) <= plumbing.LOG_BYTES and log.startswith("a line") and log.endswith("the error\n")


def test_an_expired_log_is_empty(api, front):
    front.fail("GET", 410)
    assert api.log("/log") == ""
