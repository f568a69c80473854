"""tox's environments as shell lines. tox itself would build an environment of its own, so it is never run."""

import itertools
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from runs.checks.shell import UNKNOWN, Line, split
from runs.checks.sources.documents import Folder, first_text, ini, items, table, texts, variables
from runs.workspace import ENV, TREE

PYTHON = re.compile(r"(?:py)?(3)\.?(\d+)")
CONDITION = re.compile(r"([\w!.,{} -]+):\s+(.*)")
MAX_ENVIRONMENTS = 200
ALIASES = {"setenv": "set_env", "changedir": "change_dir", "envlist": "env_list"}


class Tox:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.file, self.sections = _read(folder)
        listed = "\n".join(self._rows("tox", "env_list", ""))
        self.listed = [name for part in re.findall(r"(?:\{[^}]*\}|[^,\s])+", listed) for name in _names(part)]
        own = [name.removeprefix("testenv:") for name in self.sections if name.startswith("testenv:")]
        self.names = list(dict.fromkeys([*self.listed, *(n for name in own for n in _names(name))]))[
            :MAX_ENVIRONMENTS
        ]

    @property
    def runtimes(self) -> list[str]:
        found = [PYTHON.fullmatch(factor) for name in self.listed for factor in name.split("-")]
        return [f"{each[1]}.{each[2]}" for each in found if each]

    @property
    def default(self) -> str:
        """The environment that stands for a plain `tox`: the last that names a version of CPython."""
        versioned = [name for name in self.listed if any(map(PYTHON.fullmatch, name.split("-")))]
        plain = [
            name for name in versioned if not re.search("main|master|dev|latest|min|low|old|mysql", name)
        ]
        return (plain or versioned or ["py"])[-1]

    def lines(self, name: str, start: Line) -> Iterator[Line]:
        own = next((s for s in self.sections if s.startswith("testenv:") and name in _names(s[8:])), "")

        def setting(key: str) -> list[str]:
            section = own if key in self.sections.get(own, {}) else "testenv"
            return [self._fill(row, name) for row in self._rows(section, key, name)]

        env = {
            key.strip(): text.strip() for key, _, text in (row.partition("=") for row in setting("set_env"))
        }
        start = replace(
            start, source=f"{self.folder.path(self.file)}, environment {name}", env={**start.env, **env}
        )
        wanted = [_requirement(row) for row in setting("deps")]
        wanted += [
            f"--group {group}"
            for row in setting("dependency_groups")
            for group in re.findall(r"[\w.-]+", row)
        ]
        if extras := re.findall(r"[\w.-]+", " ".join(setting("extras"))):
            wanted.append(f"'.[{','.join(extras)}]'")
        for each in wanted:
            yield from split(f"pip install {each}", start)
        commands = [row.lstrip("-! ") for row in setting("commands_pre") + setting("commands")]
        yield from split("\n".join(commands), start.within(first_text(setting("change_dir"), ".")))

    def _rows(self, section: str, key: str, name: str, depth: int = 3) -> Iterator[str]:
        for row in self.sections.get(section, {}).get(key, "").replace("\\\n", " ").splitlines()[:200]:
            row = re.sub(r"(^|\s)#.*", "", row).strip()
            if conditional := CONDITION.fullmatch(row):
                row = conditional[2] if _applies(conditional[1], name) else ""
            if other := re.fullmatch(r"\{\[([^\]]+)\](\w+)\}", row):
                if depth and (other[1], other[2]) != (section, key):
                    rows = self._rows(other[1], ALIASES.get(other[2], other[2]), name, depth - 1)
                    yield from itertools.islice(rows, 200)
            elif row:
                yield row

    def _fill(self, row: str, name: str) -> str:
        here = posixpath.normpath(f"{TREE}/{self.folder.name}")
        known = {
            "toxinidir": here,
            "toxroot": here,
            "envpython": "python",
            "envname": name,
            "/": "/",
            ":": ":",
        }
        known |= {"envbindir": f"{ENV}/venv/bin", "ttyon": ""}
        known |= dict.fromkeys(
            ("envtmpdir", "envlogdir", "envdir", "toxworkdir", "workdir", "tempdir"), "/tmp"
        )

        def value(found: re.Match[str]) -> str:
            kind, _, rest = found[1].partition(":")
            if other := re.fullmatch(r"\[([^\]]+)\](\w+)", found[1]):
                return " ".join(self._rows(other[1], other[2], name))[:1000]
            if kind in ("posargs", "env", "tty"):
                return rest if kind == "posargs" else rest.partition(":")[2]
            return known.get(found[1].replace("_", ""), UNKNOWN)

        for _ in range(3):  # Substitutions nest.
            row = re.sub(r"\{([^{}]+)\}", value, row[:4000])
        return re.sub(r"(?<=\s)\[\](?=\s|$)", "", row)


def _read(folder: Folder) -> tuple[str, dict[str, dict[str, str]]]:
    project = table(folder.data("pyproject.toml"), "tool", "tox")
    config = folder.data("setup.cfg")
    candidates = {
        "tox.ini": folder.data("tox.ini"),
        "setup.cfg": {**config, "tox": config["tox:tox"]} if "tox:tox" in config else {},
        "pyproject.toml": ini(first_text(project.get("legacy_tox_ini"))) or _as_ini(project),
        "tox.toml": _as_ini(folder.data("tox.toml")),
    }
    for file, sections in candidates.items():
        if any(name.startswith("testenv") for name in sections):
            return file, {
                name: {ALIASES.get(k, k): v for k, v in each.items()} for name, each in sections.items()
            }
    return "", {}


def _as_ini(native: dict[str, Any]) -> dict[str, Any]:
    sections = {f"testenv:{name}": table(each) for name, each in table(native, "env").items()}
    sections |= {"tox": native, "testenv": table(native, "env_run_base")} if native else {}
    return {
        name: {key: _as_rows(key, value) for key, value in each.items()} for name, each in sections.items()
    }


def _as_rows(key: str, value: Any) -> str:
    if key.startswith("commands"):
        words = [
            [w for part in items(row) for w in texts(table(part).get("default", part))]
            for row in items(value)
        ]
        return "\n".join(" ".join(w if w.startswith("{") else shlex.quote(w) for w in row) for row in words)
    return "\n".join(texts(value) + [f"{name}={text}" for name, text in variables(value).items()])


def _names(pattern: str) -> list[str]:
    """Expands py{311,312}-django{42,52}, and ranges such as py3{10-13}."""
    choices = []
    for index, part in enumerate(re.split(r"\{([^}]*)\}", pattern)):
        span = re.fullmatch(r"(\d{1,3})-(\d{1,3})", part)
        options = map(str, range(int(span[1]), int(span[2]) + 1)) if span else map(str.strip, part.split(","))
        choices.append(list(options) if index % 2 else [part])
    return ["".join(parts) for parts in itertools.islice(itertools.product(*choices), MAX_ENVIRONMENTS)]


def _applies(condition: str, name: str) -> bool:
    factors = name.split("-")
    options = [each for part in re.findall(r"(?:\{[^}]*\}|[^,\s])+", condition) for each in _names(part)]
    return any(all((f.lstrip("!") in factors) != f.startswith("!") for f in o.split("-")) for o in options)


def _requirement(row: str) -> str:
    return re.sub(r"^(-[rce])\s*", r"\1 ", row) if row.startswith("-") else shlex.quote(row)
