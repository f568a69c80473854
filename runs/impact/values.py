"""Where a repository uses a package, and what an upgrade means for those places."""

from dataclasses import dataclass
from typing import Literal

from runs.wording import count

UseKind = Literal["import", "call", "reference", "subclass", "assignment", "override", "unread"]
INSTANCE = "()"  # The step in a route from a class or function to what calling it gives.


@dataclass(frozen=True)
class Use:
    package: str
    file: str  # Relative to the repository.
    line: int
    symbol: str  # The package's own dotted name for it.
    code: str = ""
    kind: UseKind = "call"  # "unread" is a file that names the package and could not be parsed.
    guarded: bool = False  # Behind a version test, hasattr, or a try with a fallback.
    runs: bool = True  # False for annotations and types, which no line tracer sees.
    certain: bool = True  # False where the name may also stand for something else.
    route: tuple[str, ...] = ()  # The steps from the import to the symbol.
    positional: int = 0
    keywords: tuple[str, ...] = ()
    unpacked: bool = False  # The call has further arguments that cannot be counted.

    @property
    def inferred(self) -> bool:
        """Reached through an instance or a subclass, so perhaps not a name that the package defines."""
        return INSTANCE in self.route


@dataclass(frozen=True)
class Change:
    symbol: str
    kind: Literal["removed", "changed", "deprecated"]
    detail: str = ""
    replacements: tuple[str, ...] = ()


@dataclass(frozen=True)
class Affected:
    use: Use
    change: Change
    tested: bool | None = None  # None when no test has run.


@dataclass(frozen=True)
class Note:
    """One entry of the release notes."""

    version: str
    text: str
    url: str = ""
    mentions: tuple[str, ...] = ()  # The names in it that the repository uses.
    breaking: bool = False


@dataclass(frozen=True)
class Impact:
    package: str
    old: str
    new: str
    uses: int = 0
    affected: tuple[Affected, ...] = ()
    notes: tuple[Note, ...] = ()  # Those that mention something we use come first.
    warnings: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()  # What could not be analysed or fetched, and why.

    @property
    def summary(self) -> str:
        sites = {(item.use.file, item.use.line) for item in self.affected}
        files = {file for file, _ in sites}
        if not sites:
            return f"No call site uses anything known to be removed, changed or deprecated in {self.package}."
        subject = f"{count(len(sites), 'call site')} in {count(len(files), 'file')}"
        return f"{subject} {'use' if len(sites) > 1 else 'uses'} something removed, changed or deprecated."
