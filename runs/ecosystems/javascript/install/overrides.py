"""Forces a version on packages that no manifest declares, in each manager's own words."""

from collections.abc import Sequence

from runs import files
from runs.ecosystems.javascript import layout
from runs.ecosystems.javascript.documents import table
from runs.ecosystems.javascript.install import entries
from runs.ecosystems.javascript.install.moves import Move
from runs.ecosystems.javascript.install.session import Session
from runs.ecosystems.javascript.reading import Reader


def supported(session: Session) -> bool:
    return session.project.manager != "npm" or session.setup.release.since("8.3.0")


def forcing(session: Session, state: Reader, moves: Sequence[Move]) -> dict[str, bytes]:
    """The file that forces each stray copy to its target."""
    tree, top, manager = session.space.tree, state.layout.manifests[0], session.project.manager
    holders = [
        (_selector(state, move, *parent), move) for move in moves for parent in move.parents(state.lock)
    ]
    if manager == "npm":
        nested: dict[str, dict[str, str]] = {}
        for parent, move in holders:
            nested.setdefault(parent, {})[move.name] = move.version
        return {top.file: entries.added(tree, top.file, ("overrides",), nested)}
    form = {"yarn": "**/{}/{}", "yarn-berry": "{}/{}", "pnpm": "{}>{}"}[manager]
    rules = {form.format(parent, move.name): move.version for parent, move in holders}
    in_settings = any("overrides" in each.data for each in state.layout.settings)
    if manager == "pnpm" and (in_settings or session.setup.release.since("11.0.0")):
        file = layout.within(session.project.folder, layout.PNPM_SETTINGS)
        old = files.read_bytes(tree, file) if file in session.project.manifests else b""
        return {file: entries.added_to_yaml(old, "overrides", rules)}
    own_field = manager == "pnpm" and (table(top.data, "pnpm", "overrides") or "resolutions" not in top.data)
    keys = ("pnpm", "overrides") if own_field else ("resolutions",)
    return {top.file: entries.added(tree, top.file, keys, rules)}


def _selector(state: Reader, move: Move, name: str, version: str) -> str:
    """Names the parent's version too where another version of it has no part in this. Yarn 1 cannot."""
    holders = move.parents(state.lock)
    manager = state.layout.manager
    if manager == "yarn" or all((name, each.version) in holders for each in state.copies[name]):
        return name
    if manager == "npm":  # It refuses a rule for a direct dependency that differs from the declared range.
        declared = (each.spec for each in state.dependencies if (each.name, each.current) == (name, version))
        return f"{name}@{next(declared, '') or version}"
    return f"{name}@npm:{version}" if manager == "yarn-berry" else f"{name}@{version}"
