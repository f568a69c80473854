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
