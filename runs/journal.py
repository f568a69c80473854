from typing import Protocol


class Journal(Protocol):
    """Where work tells what it is doing. Called from several threads."""

    def step(self, name: str) -> None:
        """A new stage begins."""

    def note(self, text: str) -> None:
        """One line of our own."""

    def command(self, line: str) -> None:
        """A command is about to run."""

    def output(self, text: str) -> None:
        """More of what a command printed."""

    def cancelled(self) -> bool: ...


class Recorder:
    """Keeps one trial's log apart from those beside it, until it is known which run it belongs to."""

    def __init__(self, parent: Journal):
        self.parent = parent
        self.entries: list[tuple[str, str]] = []

    def step(self, name: str) -> None:
        self.entries.append(("step", name))

    def note(self, text: str) -> None:
        self.entries.append(("note", text))

    def command(self, line: str) -> None:
        self.entries.append(("command", line))

    def output(self, text: str) -> None:
        self.entries.append(("output", text))

    def cancelled(self) -> bool:
        return self.parent.cancelled()

    def replay(self, journal: Journal) -> None:
        for kind, text in self.entries:
            getattr(journal, kind)(text)
