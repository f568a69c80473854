"""Asks uv which versions go together. Its answers stay outside the tree."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from runs import files
from runs.ecosystems.python.install.job import UV, Job, cache_first, script
from runs.ecosystems.python.install.values import Selection
from runs.ecosystems.python.text import table

PIN = re.compile(r"^([\w.-]+)(\[[^\]]*\])?==([^\s;]+)", re.MULTILINE)
BACK_ENDS = ("setuptools", "wheel", "poetry-core", "flit-core")
# Before this date, those back ends could not build an editable install, or not on a recent Python.
EDITABLE_BUILDS = datetime(2024, 1, 1, tzinfo=UTC)


def name_of(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement)[0])


def pinned(text: str) -> dict[str, str]:
    return {canonicalize_name(name): version for name, _, version in PIN.findall(text)}


def exactly(versions: Mapping[str, str]) -> list[str]:
    return [f"{name}=={version}" for name, version in versions.items()]


def as_declared(job: Job, requirements: Iterable[str]) -> list[str]:
    """Gives each bare name the range that the tree declares for it, if it declares just one."""
    project, specs = job.project(), dict[str, set[str]]()
    for dependency in project.dependencies:
        if dependency.direct and dependency.file not in project.lockfiles:
            specs.setdefault(dependency.name, set()).add(dependency.spec)
    ranges = {name: _standard(found.pop()) for name, found in specs.items() if len(found) == 1}
    return [line + ranges.get(canonicalize_name(line), "") for line in requirements]


def _standard(spec: str) -> str:
    try:
        return str(SpecifierSet(spec))
    except InvalidSpecifier:
        return ""


def own_requirement(selection: Selection) -> str:
    return f"-e .[{','.join(selection.extras)}]" if selection.extras else "-e ."


def sources(job: Job, further: Sequence[str], without: Sequence[str] = ()) -> list[str]:
    """uv's arguments for all that an unlocked project's selection holds."""
    selection, pyproject = job.setup.selection, job.toml()
    requirements = list(further)
    arguments = [word for name in selection.files if name not in without for word in ("-r", f"./{name}")]
    if selection.editable:
        requirements.append(own_requirement(selection))
    elif "project" in pyproject:
        arguments += ["-r", "pyproject.toml", *(f"--extra={extra}" for extra in selection.extras)]
    else:
        declared = job.project().dependencies
        in_setup = (d for d in declared if d.file.endswith(("setup.py", "setup.cfg")) and not d.unmanaged)
        requirements += as_declared(job, (d.name for d in in_setup if d.scope == "runtime"))
    standard = table(pyproject, "dependency-groups")
    arguments += [f"--group={group}" for group in selection.groups if group in standard]
    arguments += [f"--constraints=./{name}" for name in selection.constraints]
    return [*arguments, *excluding(job), "-r", job.scratch("requirements.in", requirements)]


def excluding(job: Job) -> list[str]:
    excluded = job.setup.selection.excluded
    return [f"--excludes={job.scratch('excluded.txt', excluded)}"] if excluded else []


def dated(job: Job, exempt: Collection[str]) -> list[str]:
    """The cut-off of a setup that goes back in time. What is pinned may be younger."""
    if not job.setup.before:
        return []
    since = max(job.setup.before, EDITABLE_BUILDS).isoformat()
    limits = dict.fromkeys(BACK_ENDS, since) | dict.fromkeys(exempt, "false")
    exceptions = (f"--exclude-newer-package={name}={limit}" for name, limit in limits.items())
    return [f"--exclude-newer={job.setup.before.isoformat()}", *exceptions]


def compile_pins(
    job: Job,
    arguments: Sequence[str],
    constraints: Sequence[str],
    preferred: Mapping[str, str],
    doing: str,
    cached: bool = False,
    for_checks: bool = False,
) -> str:
    """The resolution, a pin to a line. A `preferred` version is taken wherever it fits."""
    output = job.scratch("resolved.txt", exactly(preferred))
    argv = [UV, "pip", "compile", *(word for word in arguments if word != "-r"), "--quiet"]
    argv += ["--python", job.python, "-c", job.scratch("constraints.txt", constraints), "-o", output]
    argv += ["--no-header", "--no-annotate", "--no-strip-extras", "--no-generate-hashes"]
    argv += [] if "--universal" in arguments else ["--no-universal"]
    line = cache_first(argv) if cached else script(argv)
    job.run(line, doing, f"uv pip compile  # {doing}", job.pip_tools(for_checks))
    found = PIN.findall(files.read_text(job.space.env, "work/resolved.txt"))
    return "".join(f"{name}{extras}=={version}\n" for name, extras, version in found)
