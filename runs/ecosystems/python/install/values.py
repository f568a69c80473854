from dataclasses import dataclass, field

from runs.ecosystems.installing import Setup


@dataclass(frozen=True)
class Selection:
    """What goes into the environment. Files are relative to the project's folder."""

    files: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    loose: tuple[str, ...] = ()  # Requirements that no chosen manifest holds, such as tox's.
    guessed: tuple[str, ...] = ()  # What a failure asked for. One that cannot be had is left out.
    excluded: tuple[str, ...] = ()  # What does not build here.
    lean: bool = False  # Leave out the groups that a manager installs unasked.
    editable: bool = False  # Whether the project itself is built and installed.


@dataclass(frozen=True)
class PythonSetup(Setup):
    selection: Selection = field(default_factory=Selection)
    needs: tuple[str, ...] = ()  # The ranges of Python that the targets need.
    stale: bool = False  # The committed lockfile is behind its manifest.
    tried: tuple[str, ...] = ()  # The fallbacks that led here.
