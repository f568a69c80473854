"""Follows a command through wrappers, make, tox, nox and package scripts, to the real programs."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from runs.checks.shell import Line, after_options, split, unquote, values_of, with_assignments
from runs.checks.sources import makefile, nox
from runs.checks.sources.documents import Folder, first_text, table, texts, variables
from runs.checks.sources.tox import Tox

MAX_STEPS = 5000  # Scripts that call each other can describe any number of commands.
MAX_DEPTH = 10
SHIPPING = re.compile(r"deploy|publish|release|upload|\bpush\b|semantic|changeset|gh-pages")
MANAGERS = ("npm", "yarn", "pnpm", "bun")
ACROSS_WORKSPACES = re.compile(r"-r|--recursive|-ws?|--workspaces?(=.*)?|workspaces?|--filter(=.*)?|-F")
UV_VALUED = (
    r"--(extra|(only-|no-)?group|with[\w-]*|python|project|directory|env-file|package|from|resolution)|-p"
)
# Each wrapper, with those of its options that take a value.
WRAPPERS = {
    r"uv run|uvx|uv tool run|pipx run": UV_VALUED + "|--spec",
    r"(poetry|pdm|pipenv|rye|hatch) run": "",
    r"npx|(npm|pnpm|yarn) exec|xvfb-run": "-p|--package|-s",
    r"(nyc|c8)(?! (report|check-coverage|merge))": (
        r"-[rxnoei]|--(reporter|exclude|include|lines|branches|functions|statements|reports?-dir|src|extension)"
    ),
}


class Follower:
    def __init__(self, root: Path) -> None:
        self.steps = 0
        self.folder = partial(Folder, root)
        self.tox = cache(lambda name: Tox(Folder(root, name)))
        self.nox = cache(lambda name: nox.sessions(Folder(root, name)))
        self.recipes = cache(lambda name: makefile.recipes(Folder(root, name)))
        self.scripts = cache(lambda name: variables(Folder(root, name).data("package.json").get("scripts")))
        self.tasks = cache(lambda name: _python_tasks(Folder(root, name)))

    def follow(self, line: Line, depth: int = 0) -> Iterator[Line]:
        self.steps += 1
        line = _plain(line)
        if self.steps > MAX_STEPS or depth > MAX_DEPTH or not line.words or SHIPPING.search(line.script):
            return
        if re.match(r"uv run .*--(extra|group|all-extras|all-groups|with)\b", line.text):
            yield _implied_install(line)
        inner = self._unwrap(line)
        if inner is None:
            inner = self._open_python(line) if line.words[0] in ("tox", "nox") else self._open(line)
        if inner is None:
            yield line
        for each in inner or ():
            yield from self.follow(each, depth + 1)

    def _unwrap(self, line: Line) -> list[Line] | None:
        task = re.match(
            r"(?:(?:pdm|pipenv|hatch|rye) run|poe|task|pdm) (?:-\S+ )*\+?(?:\w+:)?([\w-]+)", line.text
        )
        if task and task[1] != line.script and task[1] in self.tasks(line.folder):
            return list(split(self.tasks(line.folder)[task[1]], replace(line, script=task[1])))
        if re.match(r"coverage3? run ", line.text):
            return [line.saying(["python", *_after_coverage(line.words[2:])])]
        for pattern, valued in WRAPPERS.items():
            if found := re.match(f"(?:{pattern}) ", line.text):
                rest = after_options(line.words[len(found[0].split()) :], valued)
                return [line.saying(["python", *rest] if rest and rest[0].endswith(".py") else rest)]
        return None

    def _open(self, line: Line) -> list[Line] | None:
        program, *rest = line.words
        if program == "make":
            line = line.within(first_text(values_of(rest, "-C|--directory"), "."))
            recipes, file = self.recipes(line.folder), self.folder(line.folder).path("Makefile")
            starts = [
                replace(line, source=f"{file}, target {name}", script=name)
                for name in rest
                if name in recipes
            ]
            return [each for start in starts for each in split(recipes[start.script], start)]
        if program in MANAGERS:
            return self._open_script(line)
        if program in ("run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently"):
            return self._open_many(line)
        file = unquote(first_text(after_options(rest)) if program in ("sh", "bash") else program)
        text = self.folder(line.folder).text(file) if "/" in file or file.endswith(".sh") else ""
        if re.match(r"#!.*\b(ba)?sh\b", text) or (text and file.endswith(".sh")):
            source = self.folder(line.folder).path(file)
            return list(split(text, replace(line, source=source, script=posixpath.basename(file))))
        return None

    def _open_python(self, line: Line) -> list[Line]:
        if line.words[0] == "nox":
            sessions, file = self.nox(line.folder), self.folder(line.folder).path("noxfile.py")
            asked = [
                re.sub(r"-[\d$].*|\(.*", "", name) for name in values_of(line.words, "-[se]|--sessions?")
            ]
            names = [name for name in asked if name in sessions] or [
                n for n in sessions if n.startswith("test")
            ][:1]
            starts = [replace(line, source=f"{file}, session {name}", script=name) for name in names]
            return [each for start in starts for each in split(sessions[start.script].script, start)]
        tox = self.tox(line.folder)
        asked = first_text(values_of(line.words, "-e"), line.env.get("TOXENV")).split(",")
        names = [name if name in tox.names else tox.default for name in asked]
        return [each for name in dict.fromkeys(names) for each in tox.lines(name, replace(line, script=name))]

    def _open_script(self, line: Line) -> list[Line] | None:
        if any(ACROSS_WORKSPACES.fullmatch(word) for word in line.words):
            return None
        elsewhere = "--prefix|--cwd|--dir|-C"
        line = line.within(first_text(values_of(line.words, elsewhere), "."))
        words = after_options(line.words[1:], elsewhere)
        explicit = words[:1] in (["run"], ["run-script"])
        name, *extra = (after_options(words[1:]) if explicit else words) or ["install"]
        name = "test" if name == "t" else unquote(name)
        scripts = self.scripts(line.folder)
        if not explicit and (
            name in ("install", "ci", "i", "add") or (line.words[0] == "npm" and name != "test")
        ):
            return None
        if name not in scripts:
            return [] if line.words[0] == "npm" else [line.saying([name, *extra])]  # Yarn also runs programs.
        extra = extra[extra.index("--") + 1 :] if "--" in extra else [] if line.words[0] == "npm" else extra
        source = f"{self.folder(line.folder).path('package.json')}, script {name}"
        before = split(scripts.get(f"pre{name}", ""), replace(line, source=source, script=f"pre{name}"))
        body = split(" ".join([scripts[name], *extra]), replace(line, source=source, script=name))
        after = split(scripts.get(f"post{name}", ""), replace(line, source=source, script=f"post{name}"))
        return [*before, *body, *after]

    def _open_many(self, line: Line) -> list[Line]:
        found: list[Line] = []
        for word in [unquote(word) for word in line.words[1:] if not word.startswith("-")]:
            names = fnmatch.filter(self.scripts(line.folder), re.sub(r"^(npm|yarn|pnpm):", "", word))
            found += [line.saying(["npm", "run", name]) for name in names] or split(
                word if " " in word else "", line
            )
        return found


def _plain(line: Line) -> Line:
    """Names programs as the PATH knows them, wherever CI kept its environment."""
    line = with_assignments(line)
    if not line.words:
        return line
    program, *rest = _django_as_module(line.words)
    program = re.sub(r"^.*(?:env[\w.-]*/bin|node_modules/\.bin)/", "", unquote(program))
    program = re.sub(r"^(python|pip)[23](\.\d+)?$", r"\1", program).replace("py.test", "pytest")
    if program == "python" and rest[:1] == ["-Im"]:
        rest[0] = "-m"
    if (
        program == "python"
        and rest[:1] == ["-m"]
        and first_text(rest[1:]) in ("pip", "tox", "nox", "coverage", "uv", "poetry", "pipenv", "pdm")
    ):
        return line.saying(rest[1:])
    if program.endswith(".py"):
        return line.saying(["python", program.removeprefix("./"), *rest])
    return line.saying([program, *rest])


def _django_as_module(words: tuple[str, ...]) -> list[str]:
    """Django 4 dropped django-admin.py, and only the module is there on both sides of that upgrade."""
    for place, word in enumerate(words):
        if re.search(r"django-admin\.py$|/django-admin$", word):
            return [*(words[:place] or ["python"]), "-m", "django", *words[place + 1 :]]
    return list(words)


def _after_coverage(words: tuple[str, ...]) -> list[str]:
    valued = r"--(source|omit|include|rcfile|data-file|concurrency|context)"
    return (
        ["-m", *words[words.index("-m") + 1 :]]
        if _runs_module(words, valued)
        else after_options(words, valued)
    )


def _runs_module(words: tuple[str, ...], valued: str) -> bool:
    return "-m" in words[: len(words) - len(after_options(words, valued))]


def _implied_install(line: Line) -> Line:
    options = line.words[2 : len(line.words) - len(after_options(line.words[2:], UV_VALUED))]
    if extra := values_of(options, "--with"):
        line = replace(line, needs=tuple(re.findall(r"(?:^|,)([\w.-]+)", ",".join(extra))))
    return line.saying(["uv", "sync", *options])


def _python_tasks(folder: Folder) -> dict[str, str]:
    tool = table(folder.data("pyproject.toml"), "tool")
    hatch = [table(each, "scripts") for each in reversed(table(tool, "hatch", "envs").values())]
    tables = [
        table(tool, name, key) for name in ("pdm", "rye", "poe", "taskipy") for key in ("scripts", "tasks")
    ]
    found = {}
    for tasks in (*hatch, *tables, table(folder.data("Pipfile"), "scripts")):
        for name, task in tasks.items():
            script = "\n".join(
                texts(task) or texts(table(task).get("cmd")) or texts(table(task).get("shell"))
            )
            found[name] = re.sub(r"\{args:?([^}]*)\}", r"\1", script)
    return found
