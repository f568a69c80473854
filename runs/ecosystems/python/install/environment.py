"""The frozen install."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from runs.ecosystems.installing import Environment, Installed, InstallError, Pins
from runs.ecosystems.python.install import distributions, lockers, resolver, state
from runs.ecosystems.python.install.job import UV, VENV, Job, cache_first, script
from runs.workspace import CACHE, ENV, Tools

BYTECODE = Path(__file__).with_name("bytecode.py")


def install(job: Job, pins: Pins) -> Environment:
    runtime, locker = job.setup.runtime, lockers.of(job)
    shown = _by_manager(job, pins, locker) if locker else _by_uv(job, pins)
    packages = distributions.read(job.space.env, runtime)
    _refuse_strangers(job, pins, packages, shown, strict=not locker)
    tools = Tools({"VIRTUAL_ENV": VENV}, (f"{VENV}/bin",), runtime.mounts, job.setup.plan.image)
    return Environment("python", runtime, tools, packages, shown)


def _by_uv(job: Job, pins: Pins) -> str:
    selection, install = job.setup.selection, _uv_install(job, pins)
    further = resolver.as_declared(job, state.further(pins))
    # This option binds a whole command, and what we add for the checks has no hashes.
    strict = [name for name in selection.files if "--require-hashes" in job.text(name)]
    steps = [cache_first([*install, "-r", f"./{name}"]) for name in strict]
    further += [line for line in pins.files[state.OUTSIDE].splitlines() if strict]
    sources = resolver.sources(job, further, without=strict)
    steps.append(cache_first([*install, "--exact", *sources]))
    named = [word.removeprefix("./") for word in sources[:-2]] + [f"-r{name}" for name in strict]
    own = [resolver.own_requirement(selection)] * selection.editable
    shown = " ".join(["uv pip install --exact", *map(shlex.quote, named), *own, "-c", state.OUTSIDE])
    job.run(script(job.venv(), *steps, _precompile(job)), "install the dependencies", shown, job.pip_tools())
    return shown


def _by_manager(job: Job, pins: Pins, locker: lockers.Locker) -> str:
    sync = locker.sync(job)
    job.run(
        script(job.venv(), sync.line, _precompile(job)), "install from the lockfile", sync.shown, sync.tools
    )
    present = {package.name for package in distributions.read(job.space.env, job.setup.runtime)}
    missing = [line for line in state.further(pins) if resolver.name_of(line) not in present]
    # The lockfile also holds packages for other platforms, which may not install here.
    locked = lockers.versions(job)
    optional = [line for line in missing if resolver.name_of(line) in locked]
    steps = [f"{{ {cache_first([*_uv_install(job, pins), line])} || true; }}" for line in optional]
    if needed := [line for line in missing if line not in optional]:
        steps.append(cache_first([*_uv_install(job, pins), *needed]))
    if steps:
        shown = shlex.join(["uv", "pip", "install", *missing, "-c", state.OUTSIDE])
        job.run(
            script(*steps, _precompile(job)),
            "install the checks' tools",
            shown,
            job.pip_tools(for_checks=True),
        )
    return sync.shown


def _uv_install(job: Job, pins: Pins) -> list[str]:
    versions = state.in_force(pins) if lockers.of(job) else resolver.pinned(pins.files[state.OUTSIDE])
    constraints = job.scratch(state.OUTSIDE, resolver.exactly(versions))
    return [UV, "pip", "install", "--python", VENV, "-c", constraints, *resolver.dated(job, versions)]


def _precompile(job: Job) -> str:
    runtime = job.setup.runtime
    program = job.scratch(BYTECODE.name, [BYTECODE.read_text()])
    site, cache = f"{ENV}/{distributions.site_packages(runtime)}", f"{CACHE}/bytecode/{runtime.version}"
    return f"{{ {script([job.python, '-I', '-S', program, site, cache, '.'])} || true; }}"  # Only saves time.


def _refuse_strangers(job: Job, pins: Pins, packages: Sequence[Installed], shown: str, strict: bool) -> None:
    """Only what was resolved may be installed, and at that version."""
    released = distributions.from_registries(job.space.env, job.setup.runtime)
    for package in (package for package in packages if package.name in released):
        resolved = pins.versions.get(package.name)
        if resolved and not lockers.among(package.version, resolved):
            message = (
                f"{package.name} {package.version} was installed, but {resolved[0]} was resolved. Relock."
            )
            raise InstallError(message, shown)
        if strict and not resolved:
            message = f"{package.name} is required, but was never resolved. Add it as a requirement."
            raise InstallError(message, shown)
