import asyncio

import aiohttp
import pytest
from yarl import URL

from sandbox.gateway.upstream import Reach, Upstream


@pytest.mark.parametrize(
    ("address", "reach"),
    [
        ("11.0.0.1", Reach.PUBLIC),
        ("10.0.0.1", Reach.PRIVATE),
        ("100.64.0.1", Reach.PRIVATE),
        ("fd00::1", Reach.PRIVATE),
        ("127.0.0.2", Reach.LOOPBACK),
        ("0.0.0.0", Reach.LOOPBACK),
        ("::ffff:127.0.0.1", Reach.LOOPBACK),
        ("169.254.0.1", Reach.ANY),
        ("fe80::1%lo", Reach.ANY),
    ],
)
def test_an_address_is_ranked_by_how_close_it_is(address, reach):
    assert Reach.of(address) == reach


def test_the_address_is_checked_again_when_it_is_dialled(serve_web):
    internal = serve_web()

    async def dial():
        upstream = Upstream(frozenset(), frozenset())
        try:
            await upstream.send("GET", URL(internal.url), {}, Reach.PRIVATE)
        finally:
            await upstream.close()

    with pytest.raises(aiohttp.ClientConnectorError):
        asyncio.run(dial())
    assert internal.seen == []
