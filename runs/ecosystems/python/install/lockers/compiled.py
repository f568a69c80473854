"""Requirements files that pip-tools or uv wrote, compiled again as their headers record."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from runs import files
from runs.ecosystems.installing import InstallError, Outage
from runs.ecosystems.python import layout, versions
from runs.ecosystems.python.declarations import Manifest
from runs.ecosystems.python.install import interpreters, releases
from runs.ecosystems.python.install.job import UV, Job, script
from runs.ecosystems.python.install.lockers import programs, splicing, uv
from runs.ecosystems.python.install.resolver import exactly
from runs.ecosystems.python.shelf import Shelf
from runs.workspace import CACHE, TREE, Tools

TOOLS = (("uv", "pip", "compile"), ("uv", "export"), ("pip-compile",))
# We name the output and the upgrades ourselves.
OURS_WITH_VALUE = ("-o", "--output-file", "-P", "--upgrade-package", "--cache-dir", "-p", "--python")
OURS = ("-U", "--upgrade", "--rebuild", "-q", "--quiet", "-v", "--verbose", "--no-header")


@dataclass(frozen=True)
class Recipe:
    tool: tuple[str, ...]
    arguments: tuple[str, ...]
    folder: str  # Where it was run.
    python: str
    reads: frozenset[str]


def pins(job: Job, name: str) -> list[tuple[str, str]]:
    return [(entry.name, entry.version) for entry in splicing.entries(files.read_text(job.space.tree, name))]


def recipes(job: Job, locked: bool) -> dict[str, Recipe]:
    """By output, each after the outputs that it reads."""
    project, shelf = job.setup.project, Shelf(job.space.tree)
    found = {}
    for one in (
        layout.find(shelf, sorted({*project.manifests, *project.lockfiles})) if project.lockfiles else ()
    ):
        for name, (output, inputs) in one.compiled.items():
            recipe = _recipe(job, shelf, output, inputs)
            if recipe and (locked or "export" not in recipe.tool):
                found[name] = recipe

    def upstream(name: str, seen: frozenset[str]) -> int:
        return max(
            (1 + upstream(n, seen | {n}) for n in (found[name].reads & found.keys()) - seen), default=0
        )

    return {name: found[name] for name in sorted(found, key=lambda name: upstream(name, frozenset([name])))}


def relock(job: Job, wanted: Mapping[str, str], before: Mapping[str, bytes], locked: bool) -> list[str]:
    notes = []
    installed, found = set(map(job.path, job.setup.selection.files)), recipes(job, locked)
    for name, recipe in found.items():
        changed = {path for path, content in job.snapshot(list(before)).items() if content != before[path]}
        held = dict(pins(job, name))
        upgrades = {package: wanted[package] for package in wanted if package in held}
        if name not in installed:  # It is resolved apart, and may be further on already.
            upgrades = {n: v for n, v in upgrades.items() if not versions.admits(f">={v}", held[n])}
        behind = any(versions.key(held[n]) != versions.key(v) for n, v in upgrades.items())
        if not behind and not changed & recipe.reads:
            continue
        # A package that is new to this file has to agree with the files that are installed beside it.
        beside = dict(pin for other in sorted(installed & found.keys()) for pin in pins(job, other))
        preferred = {n: v for n, v in {**beside, **wanted}.items() if n not in held}
        try:
            old = files.read_text(job.space.tree, name)
            # pip-tools would add any package that it is told to upgrade. An earlier pin is only a wish.
            job.write({name: "\n".join([old, *exactly(preferred), ""]).encode()})
            notes += _compile(job, name, recipe, upgrades)
            _splice(job, name, recipe, old, set(wanted))
        except InstallError as error:
            if isinstance(error, Outage) or name in installed or changed & recipe.reads:
                raise
            job.restore({name: before[name]})
            notes.append(f"{name}, which the checks do not use, stays as it was. {error}")
    return notes


def _compile(job: Job, name: str, recipe: Recipe, wanted: Mapping[str, str]) -> list[str]:
    at_hand = interpreters.usable(job.space, job.setup.plan, ())
    recorded = (
        interpreters.obtain(job.space, job.setup.plan, recipe.python, at_hand) if recipe.python else None
    )
    runtime = recorded or job.setup.runtime
    arguments = [*recipe.arguments, f"--output-file={posixpath.relpath(name, recipe.folder)}"]
    upgrades = [f"--upgrade-package={pin}" for pin in exactly(wanted)]
    if "export" in recipe.tool:
        program, tools = uv.program(job)
        argv = [program, "export", *arguments]
    elif "uv" in recipe.tool:
        tools = job.pip_tools() | Tools(mounts=runtime.mounts)
        argv = [UV, "pip", "compile", *arguments, *upgrades, "--python", runtime.executable]
    else:
        env = programs.pip_settings(job) | {"PIP_TOOLS_CACHE_DIR": f"{CACHE}/pip-tools"}
        tools = programs.program(job, "pip-tools", [""], runtime).tools | Tools(env)
        argv = [f"{programs.BIN}/pip-compile", *arguments, *upgrades]
    shown = shlex.join([*recipe.tool, *arguments, *upgrades * ("export" not in recipe.tool)])
    job.run(script([*argv, "--quiet"]), f"compile {name}", shown, tools, recipe.folder)
    if recipe.python and not recorded and "uv" not in recipe.tool:
        return [f"{name} was compiled on Python {runtime.version}, as {recipe.python} could not be had."]
    return []


def _splice(job: Job, name: str, recipe: Recipe, old: str, asked: set[str]) -> None:
    folder = posixpath.normpath(f"{TREE}/{recipe.folder}")
    new = files.read_text(job.space.tree, name).replace(f"{folder}/", "")
    job.write({name: splicing.splice(old, new, asked, _still_required(job, old, new)).encode()})


def _still_required(job: Job, old: str, new: str) -> set[str]:
    """What the compiler dropped may be needed on the platform where the file was first compiled."""
    before, after = ({entry.name: entry.version for entry in splicing.entries(text)} for text in (old, new))
    moved = {name: version for name, version in after.items() if before.get(name, version) != version}
    return releases.required_by(job, moved) if before.keys() - after.keys() else set()


def _recipe(job: Job, shelf: Shelf, output: Manifest, inputs: list[Manifest]) -> Recipe | None:
    words = [posixpath.basename(word) for word in output.command[:1]] + output.command[1:]
    tool = next((tool for tool in TOOLS if tuple(words[: len(tool)]) == tool), None)
    if words and not tool:
        return None
    reads = frozenset(one.file for one in shelf.closure([*inputs, output], constraints=True)) - {output.file}
    python = versions.pinned(output.python) or ""
    if tool:
        arguments = list(_arguments(words[len(tool) :], tool))
        folder = _folder(job, output.file, arguments)
        arguments = [_local(job, folder, word) for word in arguments]
        return Recipe(tool, tuple(arguments), folder, python, reads)
    # The header names a script of the project's, or is gone, so the file itself tells the options.
    tool = TOOLS[0] if output.manager == "uv-pip" else TOOLS[-1]
    if not all(one.file.endswith(".in") for one in inputs):
        return None
    arguments = [f"./{posixpath.relpath(one.file, job.folder)}" for one in inputs]
    arguments += ["--generate-hashes"] * any(pin.hashes for pin in output.declarations)
    return Recipe(tool, tuple(arguments), job.folder, python, reads)


def _arguments(words: list[str], tool: tuple[str, ...]) -> Iterator[str]:
    # Some releases of pip-tools record "--no-index" and "--cert=None", which were never given.
    dropped = (*OURS, *OURS_WITH_VALUE, *["--no-index"] * ("uv" not in tool))
    remaining = iter(words)
    for word in remaining:
        option, equals, value = word.partition("=")
        if option in OURS_WITH_VALUE and not equals:
            next(remaining, None)
        elif option not in dropped and value != "None":
            yield re.sub(r"://[^/]*@", "://", word)  # The gateway holds the real credentials.


def _folder(job: Job, output: str, arguments: list[str]) -> str:
    """The nearest folder from which the command's files can be found."""
    paths = [word for word in arguments if re.fullmatch(r"[^-/].*\.(in|txt|toml|cfg|py)", word)]
    above = map(str, PurePosixPath(output).parents)
    fitting = (f for f in above if paths and all(files.read_text(job.space.tree, f"{f}/{p}") for p in paths))
    return next(fitting, job.folder)


def _local(job: Job, folder: str, word: str) -> str:
    """A path on the author's machine stands for the file here that ends the same."""
    match = re.fullmatch(r"(--[\w-]+=)?(?:[A-Za-z]:)?/(.+)", word)
    parts = match[2].split("/") if match else []
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    found = next((path for path in endings if files.read_text(job.space.tree, f"{folder}/{path}")), None)
    return f"{match[1] or ''}{found}" if match and found else word
