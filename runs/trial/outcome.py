"""Turns a trial into the outcome that is kept, and a kept outcome back into a draft."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from runs.ecosystems import catalog
from runs.ecosystems.installing import InstallError, Outage
from runs.ecosystems.values import Dependency, Release
from runs.forges.git import GitError, git
from runs.triage.values import Family
from runs.triage.wording import commit_message
from runs.trial.bench import Bench, Ground, Key
from runs.trial.draft import Draft, amend, bump, flat, require
from runs.trial.threads import together
from runs.trial.trial import Maker, Trial
from runs.trial.values import Outcome


def outcome(bench: Bench, trial: Trial, first: Trial | None = None) -> Outcome:
    """The impact shown is that of `first`, the bare upgrade, since a repair removes what it is about."""
    verification, draft = trial.verification, trial.draft
    if first and first is not trial:
        left = [f"After the repair: {impact.summary}" for impact in verification.impacts if impact.affected]
        verification = replace(
            verification, impacts=first.verification.impacts, notes=(*left, *verification.notes)
        )
    if not draft:
        return Outcome(trial.families, bench.source.base, None, verification, conflicts=trial.conflicts)
    changed = bench.source.mirror.changed(draft.bumped, draft.commit)
    return Outcome(
        families=trial.families,
        base=bench.source.base,
        commit=draft.commit,
        verification=verification,
        bumped=draft.bumped,
        repaired=tuple(path for path in changed if path not in draft.lockfiles),
        test_changes=tuple(change for change in draft.test_changes if change.path in changed),
        codemods=draft.codemods,
        added=draft.added,
        conflicts=trial.conflicts,
    )


def carrying(earlier: Outcome, start: Maker = bump) -> Maker:
    """Makes the same upgrade on the bench's base, with the earlier repair merged in where it still fits."""

    def make(bench: Bench, families: Sequence[Family], grounds: Mapping[Key, Ground]) -> Draft:
        draft = start(bench, families, grounds)
        for requirement in earlier.added:
            draft = require(bench, draft, requirement)
        contents = {}
        for path in earlier.repaired:
            commits = (draft.commit, earlier.bumped or earlier.base, earlier.commit or earlier.base)
            try:
                contents[path] = _merge(
                    bench, *(bench.source.mirror.read(commit, path) for commit in commits)
                )
            except GitError:
                bench.journal.note(f"The earlier repair of {path} no longer fits, and is left out.")
        changes = tuple(change for change in earlier.test_changes if change.path in contents)
        return replace(amend(bench, draft, contents), test_changes=changes, codemods=earlier.codemods)

    return make


def by_family(bench: Bench, trial: Trial) -> Trial:
    """Gives each family its own commit. The last one has the very tree that was verified."""
    draft, mirror = trial.draft, bench.source.mirror
    if not draft or len(draft.families) < 2 or draft.commit != draft.bumped or trial.failed:
        return trial
    final = {
        path: mirror.read(draft.commit, path) for path in mirror.changed(bench.source.base, draft.commit)
    }
    start = {path: mirror.read(bench.source.base, path) for path in final}
    sizes = range(1, len(draft.families))
    stages = together([partial(_stage, bench, draft, size) for size in sizes], bounded=True)
    steps, current, waiting = [], start, list[Family]()
    for family, stage in zip(draft.families, [*stages, final], strict=True):
        waiting.append(family)
        wanted = {path: (stage or {}).get(path, start[path]) for path in final}
        if stage is not None and (
            step := {path: data for path, data in wanted.items() if data != current[path]}
        ):
            steps.append((step, commit_message(flat(waiting), bench.policy)))
            current, waiting = wanted, []
    commit = mirror.chain(bench.source.base, steps) if steps else draft.commit
    return replace(trial, draft=replace(draft, bumped=commit, commit=commit))


def _stage(bench: Bench, draft: Draft, size: int) -> Mapping[str, bytes | None] | None:
    """The files with only the first families moved, or None where those cannot be locked alone."""
    source, families = bench.source, draft.families[:size]
    if not draft.lockfiles:
        return _edited(bench, draft, families)
    try:
        commit = bump(replace(bench, site=replace(bench.site, warm=True)), families, draft.grounds).commit
    except Outage:
        raise
    except InstallError:
        return None
    return {path: source.mirror.read(commit, path) for path in source.mirror.changed(source.base, commit)}


def _edited(bench: Bench, draft: Draft, families: Sequence[Family]) -> dict[str, bytes]:
    contents: dict[str, bytes] = {}
    for project in draft.projects:
        versions = {one.name: one.target for one in flat(families) if project.folder in one.projects}
        targets: dict[Dependency, Release] = {
            one: bench.releases.get((one.name, versions[one.name]), Release(versions[one.name]))
            for one in project.dependencies
            if one.name in versions and not one.unmanaged
        }
        contents |= catalog.manifests(project.ecosystem).edit(bench.source.root, project, targets)
    return contents


def _merge(bench: Bench, ours: bytes | None, base: bytes | None, theirs: bytes | None) -> bytes | None:
    if ours in (base, theirs):
        return theirs
    if ours is None or theirs is None:
        raise GitError("One side deleted the file.")
    with tempfile.TemporaryDirectory(dir=bench.source.scratch) as folder:
        for name, content in (("ours", ours), ("base", base), ("theirs", theirs)):
            Path(folder, name).write_bytes(content or b"")
        return git(Path(folder), "merge-file", "--stdout", "ours", "base", "theirs")
