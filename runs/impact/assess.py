"""Joins a repository's uses of a package with what changed between two of its versions."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache as memoised
from pathlib import Path

from runs.ecosystems.installing import Installed
from runs.impact.api import Api
from runs.impact.cache import entry, load, store
from runs.impact.compare import compare
from runs.impact.contents import Contents
from runs.impact.values import Affected, Change, Impact, Use

SEVERITY = ("removed", "changed", "deprecated")


@dataclass
class Answers:
    """Findings for one pair of versions, with digests of all the files that they rest on."""

    old: dict[str, str] = field(default_factory=dict)
    new: dict[str, str] = field(default_factory=dict)
    changes: dict[str, Change | None] = field(default_factory=dict)


def assess(
    uses: Sequence[Use],
    ecosystem: str,
    old: Installed,
    new: Installed,
    cache: Path,
    *,
    source: str = "",
    changelog: str = "",
    notes: bool = True,
    private: bool = False,
) -> Impact:
    """`source` and `changelog` are addresses from the registry. Nothing is fetched for a `private` name."""
    own = [use for use in uses if use.package == new.name]
    gaps = [f"{use.file} imports {new.name} but could not be parsed." for use in own if use.kind == "unread"]
    own = [use for use in own if use.kind != "unread"]
    affected, trouble = _affected(own, ecosystem, old, new, cache) if own else ((), [])
    sites = {(use.file, use.line) for use in own if use.kind != "override"}
    sites |= {(item.use.file, item.use.line) for item in affected}
    impact = Impact(new.name, old.version, new.version, len(sites), affected, gaps=(*gaps, *trouble))
    if not notes:
        return impact
    from runs.impact.notes.gather import release_notes

    found, missing = release_notes(ecosystem, old, new, own, cache, (source, changelog), private)
    return replace(impact, notes=found, gaps=(*impact.gaps, *missing))


def _affected(
    uses: list[Use], ecosystem: str, old: Installed, new: Installed, cache: Path
) -> tuple[tuple[Affected, ...], list[str]]:
    path = entry(cache, _analyser(), ecosystem, new.name, old.version, new.version, old.modules, new.modules)
    before, after = Contents(old.root), Contents(new.root)
    answers = load(path, Answers)
    if not (answers and before.matches(answers.old) and after.matches(answers.new)):
        answers = Answers()
    keys = [_question(use) for use in uses]
    unanswered = {key: use for key, use in zip(keys, uses, strict=True) if key not in answers.changes}
    if unanswered:
        apis = _api(ecosystem, old, before), _api(ecosystem, new, after)
        try:
            answers.changes |= {key: compare(*apis, use) for key, use in unanswered.items()}
        except RecursionError:
            return (), [f"The source of {new.name} is nested too deeply to compare."]
        store(path, Answers(before.seen, after.seen, answers.changes))
    found = [
        Affected(use, change) for key, use in zip(keys, uses, strict=True) if (change := answers.changes[key])
    ]
    return tuple(sorted(found, key=lambda item: SEVERITY.index(item.change.kind))), []


def _api(ecosystem: str, package: Installed, contents: Contents) -> Api:
    # Imported here because most updates in a sweep need neither.
    if ecosystem == "python":
        from runs.impact.python.api import PythonApi

        return PythonApi(contents, package.modules)
    from runs.impact.javascript.api import JavaScriptApi

    return JavaScriptApi(contents, (package.modules or (package.name,))[0])


def _question(use: Use) -> str:
    """All that `compare` looks at, hashed so that no repository's names are stored."""
    call = use.positional, use.keywords, use.unpacked, "require(" in use.code
    asked = repr((use.symbol, use.route, use.kind, use.certain, call))
    return hashlib.sha256(asked.encode()).hexdigest()[:32]


@memoised
def _analyser() -> str:
    """Findings of an earlier Greenbump are not reused."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
