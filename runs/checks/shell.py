"""Reads shell scripts as far as is needed to find the commands in them. Nothing is run."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from runs.workspace import TREE

TOKEN = re.compile(
    r"""\#[^\n]*|&&|\|\||\d?[<>]+&?[ \t]*[^\s;&|()]*|[;|&\n()]"""
    r"""|(?:'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`|\$\([^()]*\)|\\.|[^\s;&|<>()'"`\\])+""",
    re.DOTALL,
)
HERE_DOCUMENT = re.compile(r"""<<-?\s*['"]?(\w+)['"]?.*?(?:^\s*\1\s*$|\Z)""", re.DOTALL | re.MULTILINE)
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
VARIABLE = re.compile(r"\$(?:\{(\w+)(?::?-([^{}]*))?\}|(\w+))")
ARGUMENTS = {"$@", '"$@"', "$*", "${@}", '"${@}"', "$1", '"$1"'}
KEYWORDS = {"then", "do", "else", "{", "!", "time", "exec", "env", "cross-env", "cross-env-shell"}
UNKNOWN = "$UNKNOWN"  # Stands for a value that only the CI service has, such as a secret.


@dataclass(frozen=True)
class Line:
    """One simple command. Its words keep their quotes, so that globs mean what they meant."""

    words: tuple[str, ...] = ()
    source: str = ""
    folder: str = "."
    env: Mapping[str, str] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    script: str = ""  # The package script or make target that holds it.

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def is_literal(self) -> bool:
        return not any(re.search(r"[$`]", re.sub(r"'[^']*'|\$\"?$", "", word)) for word in self.words)

    def saying(self, words: Sequence[str]) -> "Line":
        return replace(self, words=tuple(words))

    def within(self, folder: str) -> "Line":
        path = posixpath.normpath(posixpath.join(TREE, self.folder, unquote(folder)))
        return replace(self, folder=posixpath.relpath(path, TREE))


def unquote(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def split(script: str, start: Line) -> Iterator[Line]:
    """The commands of a script, each with the folder and the variables that those before it set."""
    outer = []
    for words in _word_lists(script):
        if words == ["("]:
            outer.append(start)
        elif words == [")"]:
            start = outer.pop() if outer else start
        else:
            line = with_assignments(start.saying([fill(word, start) for word in words]))
            if line.words[:1] in (("cd",), ("pushd",)) and len(line.words) == 2 and line.is_literal:
                start = start.within(line.words[1])
            elif not line.words:
                start = line
            else:
                yield line


def _word_lists(script: str) -> Iterator[list[str]]:
    words: list[str] = []
    wanted = True
    script = HERE_DOCUMENT.sub(UNKNOWN, script.replace("\r\n", "\n").replace("\\\n", " "))
    for token in [*TOKEN.findall(script), "\n"]:
        if token in ("&&", "||", ";", "|", "&", "\n", "(", ")"):
            if words and wanted and token != "&":
                yield words
            if token in "()":
                yield [token]
            words, wanted = [], token not in ("||", "|")  # A fallback or a filter is not the check.
        elif not re.match(r"#|\d?[<>]", token) and token not in ARGUMENTS:
            words.append(token)


def with_assignments(line: Line) -> Line:
    words, env = list(line.words), dict(line.env)
    while words and (words[0] in KEYWORDS or words[0] == "export" or ASSIGNMENT.fullmatch(words[0])):
        if found := ASSIGNMENT.fullmatch(words.pop(0)):
            env[found[1]] = unquote(found[2])
    return replace(line, words=tuple(words), env=env)


def fill(word: str, line: Line) -> str:
    here = posixpath.normpath(f"{TREE}/{line.folder}")
    known = {"PWD": here, "GITHUB_WORKSPACE": TREE, "CI_PROJECT_DIR": TREE, "PYTHONPATH": "", **line.env}

    def value(found: re.Match[str]) -> str:
        return known.get(found[1] or found[3], found[0] if found[2] is None else found[2])

    return word if word.startswith("'") else VARIABLE.sub(value, re.sub(r"\$\(pwd\)|`pwd`", here, word))


def without(words: Sequence[str], flags: str = "", valued: str = "") -> list[str]:
    """Drops the options that match two patterns. Those of `valued` take their value with them."""
    kept, skip = [], False
    for word in words:
        name = unquote(word).partition("=")[0]
        if skip and not word.startswith("-"):
            skip = False
            continue
        skip = bool(valued and re.fullmatch(valued, name)) and "=" not in word
        if not any(pattern and re.fullmatch(pattern, name) for pattern in (flags, valued)):
            kept.append(word)
    return kept


def after_options(words: Sequence[str], valued: str = "") -> list[str]:
    """What follows a wrapper's own options."""
    rest = list(words)
    while rest and rest[0].startswith("-"):
        option = rest.pop(0)
        if option == "--":
            break
        if valued and re.fullmatch(valued, option):
            del rest[:1]
    return rest


def values_of(words: Sequence[str], option: str) -> list[str]:
    """The values given to an option, with or without an equals sign."""
    flat = [part for word in words for part in (word.split("=", 1) if word.startswith("-") else [word])]
    return [unquote(flat[n + 1]) for n in range(len(flat) - 1) if re.fullmatch(option, flat[n])]
