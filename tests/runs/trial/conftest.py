from functools import partial

import pytest

from runs.trial.draft import amend, bump
from runs.trial.trial import attempt
from tests.support import acme


@pytest.fixture
def judge(world):
    """Verifies the bump with these files on top, on a repository that `world` has started."""
    from runs.pipeline import benches, forges, repositories, trials  # Only once Django is set up.
    from runs.pipeline.log import Relay

    def judge(files, update=acme.UPDATE):
        repository, relay = repositories.local_repository(world.repo), Relay(partial(print, flush=True))
        contents = {path: text if text is None else text.encode() for path, text in files.items()}
        with (
            benches.open_source(repository, forges.fetch_base(repository)) as source,
            benches.open_bench(repository, source, relay) as bench,
        ):
            make = lambda bench, *rest: amend(bench, bump(bench, *rest), contents)  # noqa: E731
            return attempt(trials.aimed_at(bench, [update]), [(update,)], make=make).verification

    return judge
