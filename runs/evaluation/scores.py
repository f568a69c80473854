from collections.abc import Sequence
from statistics import fmean

from runs.evaluation.values import KINDS, Result, Score


def scores(results: Sequence[Result], k: int) -> list[Score]:
    """By kind of update, then for all. A case counts only once it has all its k replays."""
    whole = [result for result in results if len(result.replays) == k]
    kinds = {kind: [one for one in whole if one.case.kind == kind] for kind in KINDS}
    return [_score(kind, found, k) for kind, found in [*kinds.items(), ("all", whole)] if found]


def _score(kind: str, results: Sequence[Result], k: int) -> Score:
    replays = [replay for result in results for replay in result.replays]
    return Score(
        kind,
        cases=len(results),
        pass_k=fmean(result.passes == k for result in results),
        pass_1=fmean(replay.passed for replay in replays),
        kept_rules=fmean(not replay.broken_rules for replay in replays),
        turns=fmean(replay.turns for replay in replays),
        dollars=fmean(replay.dollars for replay in replays),
    )
