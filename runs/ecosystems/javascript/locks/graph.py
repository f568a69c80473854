"""A lockfile as a graph, whichever manager wrote it."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

MAX_VIA = 32  # A longer path keeps its start and its last package, so that memory stays linear.


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    version: str
    unmanaged: str = ""
    needs: tuple[str, ...] = ()  # Ids of other entries.
    peers: Mapping[str, str] = field(default_factory=dict)
    ranges: Mapping[str, str] = field(default_factory=dict)  # What it asks for, where the lockfile tells.


@dataclass(frozen=True)
class Lock:
    format: str = ""
    entries: Mapping[str, Entry] = field(default_factory=dict)
    # The id for a member's folder (relative to the lockfile), a dependency's key and its value.
    find: Callable[[str, str, str], str | None] = lambda folder, key, value: None

    def walk(self, roots: Iterable[str], seen: dict[str, tuple[str, ...]]) -> list[str]:
        """The ids that these roots newly reach. Adds the shortest path to each to `seen`."""
        queue: deque[tuple[str, tuple[str, ...]]] = deque((root, ()) for root in roots)
        reached = []
        while queue:
            found, via = queue.popleft()
            if found not in seen and (entry := self.entries.get(found)):
                seen[found] = via
                reached.append(found)
                onward = (*via[: MAX_VIA - 1], entry.name)
                queue.extend((need, onward) for need in entry.needs)
        return reached
