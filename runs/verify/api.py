"""Gate 7: nothing that the release removed is still used, and its migration notes are listed."""

from collections.abc import Sequence

from runs.impact.values import Use
from runs.verify.facts import FileChange, Observation
from runs.verify.values import Gate
from runs.wording import count


def gate(seen: Observation, changes: Sequence[FileChange]) -> Gate:
    affected = [item for impact in seen.impacts for item in impact.affected]
    removed = [item.use for item in affected if item.change.kind == "removed" and not item.use.guarded]
    if sites := tuple(dict.fromkeys(f"{place(use)} uses {use.symbol}" for use in removed)):
        verb = "does" if len(sites) == 2 else "do"
        more = f" So {verb} {count(len(sites) - 1, 'more place')}." if sites[1:] else ""
        return Gate(7, "failed", f"{sites[0]}, which the release removed.{more}", sites, seen.folder)
    touched = {change.path: change.touched for change in changes if change.repaired}
    for use in seen.uses:
        if use.kind == "assignment" and use.line in touched.get(use.file, ()):
            summary = f"{place(use)} patches {use.symbol}, so the checks did not run the package as released."
            return Gate(7, "unproven", summary, project=seen.folder)
    steps = [
        f"{impact.package} {note.version}: {note.text}"
        for impact in seen.impacts
        for note in impact.notes
        if note.mentions and note.breaking
    ]
    gaps = [f"Not examined: {gap}" for impact in seen.impacts for gap in impact.gaps]
    listed = f" {count(len(steps), 'migration note')} to read." if steps else ""
    return Gate(7, "passed", f"No use of a removed API was found.{listed}", (*steps, *gaps), seen.folder)


def place(use: Use) -> str:
    return f"{use.file}:{use.line}"
