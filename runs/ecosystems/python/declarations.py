"""What one Python manifest says, before it is matched with lockfiles and its neighbours."""

import posixpath
import re
from dataclasses import dataclass, field
from typing import Any

from runs.ecosystems.python import markers, versions
from runs.ecosystems.python.text import Placed, Source, string
from runs.ecosystems.values import Problem, Scope

MAX_PROBLEMS = 10  # For one file, which past that is no manifest at all.
REQUIREMENT = re.compile(
    r"""\s*+(?P<name>[A-Za-z0-9][A-Za-z0-9._-]*+)\s*+(?:\[[^\]]*+\])?\s*+
    (?: @\s*+(?P<url>\S++)\s*+;? | \(?\s*+(?P<spec>(?:[<>=!~][^;()]*+)?)\)?\s*+(?:;|\Z) ) (?P<marker>.*)""",
    re.VERBOSE | re.DOTALL,
)
LOCATION = re.compile(
    r"\s*(?:(?:-e|--editable)[\s=]*|(?=[./~$]|[\w+]++:|git\+|[\w.-]++[/\\]|\S+\.(?:whl|zip|gz)(?![^\s\[;])))"
)
PIPENV_MARKERS = ("python_version", "python_full_version", "sys_platform", "platform_system", "os_name")
DEVELOPMENT = re.compile(
    r"(?<![a-z])(dev(el(op(ment|er)?)?)?|(py|unit)?test(s|ing)?|lint(ers?|ing)?|docs?|documentation|ci|local"
    r"|typ(es|ing|echeck)|mypy|tox|nox|cov(erage)?|style|format|qa|quality|bench(marks?)?|build|release"
    r"|tool(s|ing)|checks?|e2e|github)(?![a-z])"
)


@dataclass(frozen=True)
class Origin:
    """Where a package comes from, when that is not the usual indexes."""

    unmanaged: str = ""
    path: str = ""  # From the top of the repository.
    index: str = ""  # The name of an index.


@dataclass(frozen=True)
class Declaration:
    name: str
    spec: str = ""
    start: int = -1  # Of `spec` in the file's text.
    line: int = 0
    section: str = ""
    marker: str = ""
    label: str = ""  # The condition as written, where that is not a marker.
    scope: Scope = "runtime"
    origin: Origin = Origin()
    hashes: tuple[tuple[int, int], ...] = ()  # The span of each --hash option.
    via: tuple[str, ...] = ()  # What a compiler's comment says asks for it.

    @property
    def where(self) -> str:
        return "; ".join(filter(None, [self.section, self.label or self.marker]))


@dataclass
class Manifest:
    source: Source
    declarations: list[Declaration] = field(default_factory=list)
    constraints: list[Declaration] = field(default_factory=list)
    includes: dict[str, int] = field(default_factory=dict)  # File to the line that names it.
    constraint_files: dict[str, int] = field(default_factory=dict)
    main_index: str = ""
    extra_indexes: list[str] = field(default_factory=list)  # Asked before the main one.
    fallback_indexes: list[str] = field(default_factory=list)
    named_indexes: dict[str, str] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)  # By name or pattern.
    name: str = ""
    python: str = ""  # The range of Python versions.
    library: bool = False
    manager: str = ""
    members: list[str] = field(default_factory=list)  # Globs; those that begin with "!" exclude.
    command: list[str] = field(default_factory=list)  # What compiled this file.
    problems: list[Problem] = field(default_factory=list)

    @property
    def file(self) -> str:
        return self.source.file

    def beside(self, path: str) -> str:
        """A path that the file gives, from the top of the repository."""
        return posixpath.normpath(posixpath.join(posixpath.dirname(self.file), path.replace("\\", "/")))

    def complain(self, offset: int, message: str) -> None:
        if len(self.problems) < MAX_PROBLEMS:
            self.problems.append(Problem(self.file, self.source.line(offset), message))

    def declare(self, text: str, section: str = "", scope: Scope = "runtime") -> None:
        if declaration := self.requirement(text, section, scope):
            self.declarations.append(declaration)

    def requirement(self, text: str, section: str = "", scope: Scope = "runtime") -> Declaration | None:
        """Reads a PEP 508 requirement, or one of pip's paths and URLs. `text` should be `Placed`."""
        start = getattr(text, "start", -1)
        line = self.source.line(start + len(text) - len(text.lstrip()))
        if location := LOCATION.match(text):
            text = text[location.end() :]
        match = REQUIREMENT.fullmatch(text)
        if url := (match and match["url"]) or (location and next(iter(text.split()), "")):
            origin = self.origin(url)
            name = match["name"] if match and match["url"] else _name_in(url, origin)
            return Declaration(
                versions.normalise(name), line=line, section=section, scope=scope, origin=origin
            )
        if not match or not versions.valid(spec := match["spec"].rstrip()) or not _standard(spec):
            self.complain(start, "This is not a requirement. Write it as name==1.2.3, or remove it.")
            return None
        name, marker = versions.normalise(match["name"]), " ".join(match["marker"].split())
        return Declaration(name, spec, start + match.start("spec"), line, section, marker, scope=scope)

    def declare_entry(self, name: str, entry: Any, section: str, scope: Scope, index_key: str) -> None:
        """Reads Poetry's and Pipenv's form: a range, or a table that may hold one."""
        fields = entry if isinstance(entry, dict) else {"version": entry}
        written, python = string(fields, "version"), string(fields, "python")
        if written and LOCATION.match(written) and written[0] != "~":
            fields, written = {**fields, "url": written}, ""
        name, (spec, _, inline) = name.partition("[")[0].strip(), written.partition(";")
        start = min((value.start for value in fields.values() if isinstance(value, Placed)), default=-1)
        start = getattr(written, "start", start if start >= 0 else self.source.text.find(name))
        if not versions.valid(spec) or not isinstance(fields.get("version", ""), str):
            self.complain(start, f'The version of {name} is not a range. Write it as "==1.2.3".')
            return
        platform = string(fields, "platform")
        conditions = [inline.strip(), string(fields, "markers"), platform and f'sys_platform == "{platform}"']
        conditions += [f"{key} {string(fields, key)}" for key in PIPENV_MARKERS if key in fields]
        label = " and ".join(filter(None, [python and f'python = "{python}"', *conditions]))
        marker = markers.both(markers.from_range(python), *conditions)
        origin, line = self.origin_in(fields, index_key), self.source.line(start)
        self.declarations.append(
            Declaration(
                versions.normalise(name), str(spec), start, line, section, marker, label, scope, origin
            )
        )

    def origin_in(self, fields: dict[str, Any], index_key: str) -> Origin:
        if fields.get("workspace"):
            return Origin("workspace")
        if fields.keys() & {"git", "hg", "svn", "bzr"}:
            return Origin("git")
        if location := string(fields, "path") or string(fields, "url") or string(fields, "file"):
            return self.origin(location)
        return Origin(index=string(fields, index_key).lower())

    def origin(self, url: str) -> Origin:
        if re.match(r"(git|hg|svn|bzr)[+:@]", url):
            return Origin("git")
        if re.match(r"(?!file:)[\w+]{2,}:", url):
            return Origin("url")
        path = re.sub(r"^(file:/*)?(\$\{PROJECT_ROOT\}|\{root:uri\})/?|^file:(//)?|[#\[;].*", "", url)
        return Origin("path", self.beside(path.strip("\"'")))


def scope_of(name: str) -> Scope:
    """Judges a file or an extra by the words in its name."""
    return "development" if DEVELOPMENT.search(name.lower()) else "runtime"


def _standard(spec: str) -> bool:
    """Poetry's shorthands are not requirements."""
    clauses = filter(str.strip, spec.split(","))
    return all(re.fullmatch(r"\s*(===|[=~!<>]=|[<>])\s*[\w.*+!-]+\s*", clause) for clause in clauses)


def _name_in(url: str, origin: Origin) -> str:
    if egg := re.search(r"[#&]egg=([\w.-]+)", url):
        return egg[1]
    last = re.split(r"[?#]", origin.path or url)[0].rstrip("/").rpartition("/")[2]
    return re.split(r"@|\.git$|\.git@|-\d|\.(?:zip|tar)", last)[0].strip(".")
