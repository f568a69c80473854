"""The next thing to try when a baseline will not install, or is red."""

import re
import sys
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from runs.ecosystems.python.install import interpreters, lockers
from runs.ecosystems.python.install.job import Job
from runs.ecosystems.python.install.offers import read_offers
from runs.ecosystems.python.install.resolver import name_of
from runs.ecosystems.python.install.selection import role, runtime_files
from runs.ecosystems.python.install.values import PythonSetup

Change = tuple[PythonSetup, str] | None

PROVIDERS = {
    "yaml": "pyyaml",
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "sklearn": "scikit-learn",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "jwt": "pyjwt",
    "attr": "attrs",
    "git": "gitpython",
    "OpenSSL": "pyopenssl",
    "Crypto": "pycryptodome",
    "vcr": "vcrpy",
    "rest_framework": "djangorestframework",
    "factory": "factory-boy",
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
    "zmq": "pyzmq",
    "serial": "pyserial",
    "multipart": "python-multipart",
    "pkg_resources": "setuptools<81",
    "distutils": "setuptools",
    "xdist": "pytest-xdist",
    "_pytest": "pytest",
}
PLUGINS = {
    r"unrecognized arguments:.*--(no-)?cov": "pytest-cov",
    r"unrecognized arguments:.* (-n|--dist|--numprocesses)": "pytest-xdist",
    r"unrecognized arguments:.*--timeout|Unknown config option: timeout": "pytest-timeout",
    r"fixture 'mocker' not found": "pytest-mock",
    r"fixture 'benchmark' not found": "pytest-benchmark",
    r"fixture 'requests_mock' not found": "requests-mock",
    r"fixture 'httpx_mock' not found": "pytest-httpx",
    r"fixture '(db|rf|admin_client)' not found|Unknown config option: DJANGO_SETTINGS": "pytest-django",
    r"async def functions are not natively supported|Unknown config option: asyncio_": "pytest-asyncio",
}
REMOVED_FROM_PYTHON = {"imp", "cgi", "asyncore", "asynchat", "smtpd", "imghdr", "pipes", "crypt", "telnetlib"}
MISSING = re.compile(r"No module named '?([A-Za-z_]\w*)(?![\w.])")
NOT_A_PACKAGE = re.compile(
    r"Unable to determine which files to ship|Multiple top-level (packages|modules)|Expected a Python module"
    r"|current project could not be installed|No file/folder found for (package|module)"
)
OWN_BUILD = re.compile(r"Failed to build `([\w.-]+ @\s+)?file://")
NO_INSTALL = re.compile(r"Failed to (download and )?build|No solution found|Could not (resolve|install)")
NO_DATES = re.compile(r"missing an upload date|has no publish time")
STALE_LOCK = re.compile(
    r"Pipfile\.lock is out-of-date|needs to be updated, but `--locked`|poetry\.lock is not consistent"
    r"|changed significantly since poetry\.lock"
    r"|Lockfile (is out of date|hash doesn't match|doesn't satisfy)"
)
UNBUILDABLE = re.compile(r"Failed to (?:download and )?build `([\w.-]+)==")
LACKS_LIBRARY = re.compile(r"pg_config|mysql_config|pkg-config|\.h: No such file|build `psycopg2==")
RECENT = timedelta(days=7)


def alternative(job: Job, trouble: str, committed: datetime) -> PythonSetup | None:
    if STALE_LOCK.search(trouble):
        reason = "The lockfile is behind its manifest, so the baseline uses a refreshed one."
        return None if job.setup.stale else _noted(replace(job.setup, stale=True), reason)
    if job.setup.before and NO_DATES.search(trouble):
        job = Job(job.space, _noted(replace(job.setup, before=None), "The registry gives no dates to go by."))
    steps: list[tuple[str, int, Callable[[], Change]]] = [
        ("undeclared", 3, lambda: _undeclared(job, trouble)),
        ("unbuilt", 1, lambda: _unbuilt(job) if NOT_A_PACKAGE.search(trouble) else None),
        ("excluded", 3, lambda: _excluded(job, trouble) if LACKS_LIBRARY.search(trouble) else None),
        ("dated", 1, lambda: _dated(job, committed)),
        ("older", 1, lambda: _older(job, committed)),
        ("unbuilt", 1, lambda: _unbuilt(job) if OWN_BUILD.search(trouble) else None),
        ("lean", 1, lambda: _lean(job) if NO_INSTALL.search(trouble) else None),
        ("oldest", 1, lambda: _older(job, None)),
        ("excluded", 3, lambda: _excluded(job, trouble)),
    ]
    for name, times, step in steps:
        if job.setup.tried.count(name) < times and (change := step()):
            return replace(_noted(*change), tried=(*job.setup.tried, name))
    return None


def _noted(setup: PythonSetup, reason: str) -> PythonSetup:
    return replace(setup, reasons=(*setup.reasons, reason))


def _undeclared(job: Job, trouble: str) -> Change:
    selection = job.setup.selection
    modules = set(MISSING.findall(trouble)) - REMOVED_FROM_PYTHON - (sys.stdlib_module_names - set(PROVIDERS))
    named = {PROVIDERS.get(module, name_of(module)) for module in modules if not _is_own(job, module)}
    named |= {plugin for pattern, plugin in PLUGINS.items() if re.search(pattern, trouble)}
    new = sorted(name for name in named - {*selection.guessed, *selection.loose} if name[0].isalnum())[:10]
    if not new:
        return None
    setup = replace(job.setup, selection=replace(selection, guessed=(*selection.guessed, *new)))
    return setup, f"Added {', '.join(new)}, which the checks asked for."


def _is_own(job: Job, module: str) -> bool:
    """A stranger's package must not stand in for a module of the repository."""
    patterns = [f"{'*/' * depth}{module}{ending}" for depth in range(4) for ending in (".py", "/*.py")]
    return module not in PROVIDERS and any(next(job.space.tree.glob(pattern), None) for pattern in patterns)


def _unbuilt(job: Job) -> Change:
    if not job.setup.selection.editable:
        return None
    setup = replace(job.setup, selection=replace(job.setup.selection, editable=False))
    return setup, "The project itself does not build, so only its dependencies are installed."


def _excluded(job: Job, trouble: str) -> Change:
    """Database drivers and servers often need system libraries, and tests seldom need them."""
    selection, match = job.setup.selection, UNBUILDABLE.search(trouble)
    if not match or (name := name_of(match[1])) in selection.excluded:
        return None
    prebuilt = ("psycopg2-binary",) if name == "psycopg2" else ()
    changed = replace(selection, excluded=(*selection.excluded, name), guessed=selection.guessed + prebuilt)
    instead = f"{prebuilt[0]} takes its place" if prebuilt else "it is left out"
    return replace(job.setup, selection=changed), f"{name} does not build here, so {instead}."


def _dated(job: Job, committed: datetime) -> Change:
    if lockers.of(job) or datetime.now(UTC) - committed < RECENT:
        return None
    setup = job.setup
    # The packages of that day have no wheels for a Python that came later.
    too_new = interpreters.minor(setup.runtime.version) > (3, committed.year - 2011)
    if too_new and (older := _older(job, committed)):
        setup = _noted(*older)
    return replace(setup, before=committed), f"Resolved as on {committed:%Y-%m-%d}, the base commit's date."


def _older(job: Job, committed: datetime | None) -> Change:
    """An older Python that was established at the time of the commit, or else the oldest."""
    setup = job.setup
    ranges = [interpreters.supported(setup.project), *setup.needs]
    now = interpreters.minor(setup.runtime.version)
    older = [
        r for r in interpreters.usable(job.space, setup.plan, ranges) if interpreters.minor(r.version) < now
    ]
    if setup.plan.runtime or not older:
        return None
    established = (3, committed.year - 2012) if committed else (3, 0)  # 3.12 came out late in 2023.
    runtime = next((r for r in older if interpreters.minor(r.version) <= established), older[-1])
    reason = f"Went back to Python {runtime.version}, as {setup.runtime.version} failed."
    return replace(setup, runtime=runtime), reason


def _lean(job: Job) -> Change:
    """Development requirements hold much that no check uses. What is then missing is added as undeclared."""
    selection = job.setup.selection
    needs = tuple(dict.fromkeys(name for check in job.setup.plan.checks for name in check.needs))
    files = tuple(runtime_files(read_offers(job, bool(lockers.of(job))).files))
    extras = tuple(extra for extra in selection.extras if role(extra) == "other")
    lean = replace(selection, files=files, extras=extras, groups=(), loose=needs)
    if lockers.of(job):
        lean = replace(lean, lean=True)
    if lean == selection:
        return None
    reason = "The development requirements do not install, so only what the checks need is taken from them."
    return replace(job.setup, selection=lean), reason
