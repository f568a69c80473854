"""What the install lines of CI, tox and Makefiles ask for. They are parsed, never run."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement

EVERY = "*"
COMMAND = re.compile(
    r"\b(?:pip[\d.]*\s+(?:-\S+\s+)*(?:install|sync)|pip-sync"
    r"|(?P<manager>uv\s+(?:sync|run)|(?:poetry|pdm|pipenv)\s+(?:install|sync)))\b(?P<rest>.*)"
)
LISTS = {
    **dict.fromkeys(["-r", "--requirement", "--requirements"], "files"),
    **dict.fromkeys(["-c", "--constraint", "--constraints"], "constraints"),
    **dict.fromkeys(["-E", "--extra", "--extras"], "extras"),
    **dict.fromkeys(["-G", "--group", "--only-group", "--with", "--only", "--categories"], "groups"),
}
WITH_VALUE = {
    *("-i", "--index-url", "--extra-index-url", "--index", "--default-index", "-f", "--find-links"),
    *("--no-binary", "--only-binary", "-p", "--python", "-t", "--target", "--prefix", "--cache-dir"),
    *("--upgrade-strategy", "--progress-bar", "--resolution", "--trusted-host", "--timeout", "--retries"),
    *("--without", "--no-group", "--no-extra", "--package", "-C", "--config-settings", "--prerelease"),
    *("--root-user-action", "--use-feature", "--use-deprecated", "--exists-action", "--link-mode"),
}


@dataclass
class Asked:
    files: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    loose: list[Requirement] = field(default_factory=list)
    project: bool = False


def parse(lines: Sequence[str]) -> Asked:
    asked = Asked()
    for words, manager in _commands(lines):
        for option, value in _arguments(words):
            if option == "--with" and manager.startswith("uv"):
                _take(asked, value)
            elif option in LISTS:
                paths = LISTS[option] in ("files", "constraints")
                values = [posixpath.normpath(value)] if paths else value.replace(",", " ").split()
                getattr(asked, LISTS[option]).extend(EVERY if v == ":all" else v for v in values)
            elif option in ("--all-extras", "--all-groups"):
                getattr(asked, option.removeprefix("--all-")).append(EVERY)
            elif not option and manager:
                break  # What `uv run` runs.
            elif not option:
                _take(asked, value)
    return asked


def _commands(lines: Sequence[str]) -> Iterator[tuple[list[str], str]]:
    for line in "\n".join(lines).replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(re.sub(r"\$\{\{.*?\}\}", "$X", line), posix=True, punctuation_chars=";&|")
        lexer.whitespace_split = True
        commands: list[list[str]] = [[]]
        try:
            for word in lexer:
                if word.strip(";&|"):
                    commands[-1].append(word)
                else:
                    commands.append([])
        except ValueError:
            continue
        for match in filter(None, (COMMAND.search(shlex.join(words)) for words in commands)):
            try:
                yield shlex.split(match["rest"]), match["manager"] or ""
            except ValueError:  # The install was inside another command's quotes.
                continue


def _arguments(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each option with its value. A plain argument has no option."""
    remaining = iter(words)
    for word in remaining:
        option, equals, value = word.partition("=")
        if not word.startswith("-"):
            yield "", word
        elif re.match(r"-[rce][^=]", word):
            yield ("" if word[1] == "e" else word[:2]), word[2:]
        elif option in LISTS or option in WITH_VALUE or re.fullmatch(r"-[qU]+r|-dG", option):
            yield (option if option[1] == "-" else f"-{option[-1]}"), value if equals else next(remaining, "")
        else:
            yield ("", value) if option == "--editable" and equals else (option, value)


def _take(asked: Asked, word: str) -> None:
    if match := re.fullmatch(r"(?:\./?|\{toxinidir\}/?)(?:\[(.*)\])?", word):
        asked.project = True
        asked.extras += (match[1] or "").replace(",", " ").split()
    elif word.endswith((".txt", ".in")):
        asked.files.append(posixpath.normpath(word))
    elif not word.endswith((".whl", ".gz", ".zip", ".toml")):
        try:
            requirement = Requirement(re.sub(r"[<>=!~]=?[^,]*\$.*", "", word))  # A version from a variable.
        except InvalidRequirement:
            return
        if not requirement.url:
            asked.loose.append(requirement)
