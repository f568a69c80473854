"""Makes the commits that are then verified."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from runs.ecosystems.installers import installer
from runs.ecosystems.installing import Pins
from runs.ecosystems.values import Project
from runs.forges.checkout import Checkout
from runs.triage.values import Family, Update
from runs.triage.wording import commit_message
from runs.trial.baseline import build, ground, run_hook
from runs.trial.bench import Bench, Ground, Key, key
from runs.trial.values import TestChange
from runs.verify.facts import FileChange


@dataclass(frozen=True)
class Draft:
    families: tuple[Family, ...]
    bumped: str  # The new versions alone.
    commit: str  # With the repair on top.
    grounds: Mapping[Key, Ground]
    pins: Mapping[Key, Pins]
    added: tuple[str, ...] = ()
    test_changes: tuple[TestChange, ...] = ()
    codemods: tuple[str, ...] = ()

    @property
    def updates(self) -> tuple[Update, ...]:
        return flat(self.families)

    @property
    def projects(self) -> list[Project]:
        return [laid.setup.project for laid in self.grounds.values()]

    @property
    def lockfiles(self) -> set[str]:
        return {path for project in self.projects for path in project.lockfiles}

    @property
    def dependency_files(self) -> set[str]:
        return self.lockfiles | {path for project in self.projects for path in project.manifests}


def flat(families: Sequence[Family]) -> tuple[Update, ...]:
    return tuple(update for family in families for update in family)


def grounds_for(bench: Bench, families: Sequence[Family]) -> dict[Key, Ground]:
    return {key(project): ground(bench, project) for project in bench.source.affected(flat(families))}


def bump(bench: Bench, families: Sequence[Family], grounds: Mapping[Key, Ground]) -> Draft:
    source, updates = bench.source, flat(families)
    pins: dict[Key, Pins] = {}
    contents: dict[str, bytes | None] = {}
    with source.checkout(source.base) as checkout:
        space = bench.workspace(checkout)
        # A project that others depend on goes first, since their locks read its manifest.
        for place, laid in sorted(grounds.items(), key=lambda item: len(item[1].setup.project.uses)):
            setup, targets = laid.setup, _targets(laid, updates)
            # A fix must not wait for the cooldown, and neither may what it needs.
            cutoff = None if any(update.fixes for update in updates) else bench.cutoff
            pins[place] = installer(place[0]).bump(space, setup, laid.pins, targets, cutoff)
            contents |= dependency_changes(checkout, setup.project)
            if command := setup.plan.after_bump:
                environment = build(space, setup, pins[place])
                earlier = set(checkout.added())
                run_hook(space, setup, environment, command)
                contents |= checkout.contents({*checkout.modified(), *checkout.added()} - earlier)
    commit = source.mirror.commit(source.base, contents, commit_message(updates, bench.policy))
    return Draft(tuple(families), commit, commit, grounds, pins)


def adopt(bench: Bench, families: Sequence[Family], grounds: Mapping[Key, Ground], commit: str) -> Draft:
    """A commit that someone else made for these updates."""
    pins = {}
    with bench.source.checkout(commit) as checkout:
        for place, laid in grounds.items():
            targets = _targets(laid, flat(families))
            pins[place] = installer(place[0]).resolve(bench.workspace(checkout), laid.setup, targets)
    return Draft(tuple(families), commit, commit, grounds, pins)


def require(bench: Bench, draft: Draft, requirement: str) -> Draft:
    """Adds or moves a requirement in each project that has one of the updates."""
    pins = dict(draft.pins)
    contents: dict[str, bytes | None] = {}
    with bench.source.checkout(draft.commit) as checkout:
        for place, laid in draft.grounds.items():
            if any(place[1] in update.projects for update in draft.updates):
                pins[place] = installer(place[0]).add(
                    bench.workspace(checkout), laid.setup, pins[place], requirement
                )
                contents |= dependency_changes(checkout, laid.setup.project)
    return replace(amend(bench, draft, contents), pins=pins, added=(*draft.added, requirement))


def amend(bench: Bench, draft: Draft, contents: Mapping[str, bytes | None]) -> Draft:
    """The repair is always one commit on top of the bump."""
    mirror = bench.source.mirror
    whole = {path: mirror.read(draft.commit, path) for path in mirror.changed(draft.bumped, draft.commit)}
    whole = {
        path: data for path, data in {**whole, **contents}.items() if data != mirror.read(draft.bumped, path)
    }
    message = commit_message(draft.updates, bench.policy, repair=True)
    return replace(draft, commit=mirror.commit(draft.bumped, whole, message))


def file_changes(bench: Bench, draft: Draft) -> list[FileChange]:
    mirror, commits = bench.source.mirror, (bench.source.base, draft.bumped, draft.commit)
    changes = []
    for path, mode in (mirror.changed(commits[0], commits[1]) | mirror.changed(*commits[1:])).items():
        content = {commit: mirror.read(commit, path) for commit in set(commits)}
        changes.append(FileChange(path, content[commits[0]], content[commits[1]], content[commits[2]], mode))
    return changes


def dependency_changes(checkout: Checkout, project: Project) -> dict[str, bytes | None]:
    """Locking runs the repository's code, so only these files are taken from what it left."""
    return checkout.contents({*project.manifests, *project.lockfiles} & set(checkout.modified()))


def _targets(laid: Ground, updates: Sequence[Update]) -> dict[str, str]:
    folder = laid.setup.project.folder
    inherited = [one for one in updates if one.name in laid.pins.versions and laid.setup.project.uses]
    return {one.name: one.target for one in (*inherited, *(one for one in updates if folder in one.projects))}
