"""Runs the codemods that a library's community keeps, limited to the upgrade in hand."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runs.ecosystems.installing import Environment, Outage
from runs.ecosystems.managers import provide
from runs.ecosystems.python.install.job import UV, uv_tools
from runs.files import read_text
from runs.impact.notes.changelog import Span
from runs.workspace import TREE, Tools, Workspace

TOOL = "/greenbump/codemod"
FILES_PER_COMMAND = 500


@dataclass(frozen=True)
class Codemod:
    name: str
    package: str
    requirement: str  # Pinned, because the fixers are named here.
    python: tuple[int, int]  # The lowest that the tool runs on.
    argv: tuple[str, ...]  # `{version}` is the latest version for which a fixer was chosen.
    # By the versions that deprecate and that remove what they replace. Matters of style are left out.
    fixers: dict[tuple[str, ...], str]
    option: str


RUFF = ("ruff", "check", "--isolated", "--no-cache", "--fix-only")
CODEMODS = (
    Codemod(
        "django-upgrade",
        "django",
        "django-upgrade==1.33.0",
        (3, 10),
        ("django-upgrade", "--exit-zero-even-if-changed", "--target-version={version}"),
        {
            ("1.9", "2.0"): "on_delete",
            ("1.10", "2.0"): "request_user_attributes",
            ("1.11", "2.1"): "permalink",
            ("2.0", "3.0"): "render_to_response",
            ("2.2", "3.1"): "postgres_float_range_field queryset_paginator testcase_databases"
            " timezone_fixedoffset",
            ("3.0", "4.0"): "utils_encoding utils_http utils_text utils_translation",
            ("3.1", "4.0"): "crypto_get_random_string django_urls forms_model_multiple_choice_field"
            " null_boolean_field password_reset_timeout_days signal_providing_args",
            ("3.2", "4.1"): "default_app_config email_validator management_commands",
            ("4.0", "5.0"): "admin_lookup_needs_distinct use_l10n",
            ("4.1", "5.0"): "assert_form_error utils_timezone",
            ("4.2", "5.1"): "assert_set_methods index_together settings_storages",
            ("5.0", "6.0"): "format_html",
            ("5.1", "6.0"): "check_constraint_condition",
            ("5.2", "6.1"): "postgres_aggregate_order_by staticfiles_find_all",
            ("6.0", "7.0"): "mail_api_kwargs settings_admins_managers settings_forms_urlfield_assume_https"
            " stringagg",
        },
        "--only",
    ),
    Codemod("Ruff NPY201", "numpy", "ruff==0.17.8", (3, 8), RUFF, {("2.0",): "NPY201"}, "--select"),
    Codemod("Ruff AIR301", "apache-airflow", "ruff==0.17.8", (3, 8), RUFF, {("3.0",): "AIR301"}, "--select"),
)

Updates = Sequence[tuple[str, str, str]]  # Name, old version and new version.


def applicable(ecosystem: str, updates: Updates) -> bool:
    return any(_chosen(ecosystem, updates))


def apply_codemods(
    space: Workspace, environment: Environment, folder: str, updates: Updates, files: Sequence[str]
) -> tuple[str, ...]:
    """Rewrites `files`, which are relative to the repository, and names the codemods that changed any."""
    sources = [file for file in files if file.endswith(".py")]
    ran = []
    for codemod, argv in _chosen(environment.ecosystem, updates) if sources else ():
        before = [read_text(space.tree, file) for file in sources]
        if tools := _install(space, environment, codemod):
            _run(space, folder, codemod, argv, tools, sources)
        if before != [read_text(space.tree, file) for file in sources]:
            ran.append(codemod.name)
    return tuple(ran)


def _chosen(ecosystem: str, updates: Updates) -> Iterator[tuple[Codemod, list[str]]]:
    for span in (Span(*update) for update in dict.fromkeys(updates) if ecosystem == "python"):
        for codemod in (each for each in CODEMODS if each.package == span.name):
            rows = [versions for versions in codemod.fixers if any(map(span.holds, versions))]
            fixers = [f"{codemod.option}={name}" for row in rows for name in codemod.fixers[row].split()]
            if rows:
                yield codemod, [*(part.format(version=rows[-1][0]) for part in codemod.argv), *fixers]


def _install(space: Workspace, environment: Environment, codemod: Codemod) -> Tools | None:
    site, image = space.site, environment.tools.image
    runtimes = (environment.runtime, *site.sandbox.runtimes("python", image))
    runtime = next(
        (each for each in runtimes if tuple(map(int, each.version.split(".")[:2])) >= codemod.python), None
    )
    if not runtime:
        site.journal.note(f"{codemod.name} is skipped, as it needs a newer Python than any at hand.")
        return None
    tools = uv_tools(runtime, image)
    argv = [UV, "pip", "install", "--quiet", "--no-config", "--no-cache", "--only-binary=:all:"]
    argv += [f"--target={TOOL}", f"--python={runtime.executable}", codemod.requirement]
    index = Tools({"UV_DEFAULT_INDEX": site.registries.default("python")})
    try:
        mount = provide(site, codemod.requirement, argv, tools | index, TOOL)
    except Outage as error:
        site.journal.note(f"{codemod.name} is skipped. {error}")
        return None
    return tools | Tools({"PYTHONPATH": TOOL}, (f"{TOOL}/bin",), (mount,))


def _run(
    space: Workspace, folder: str, codemod: Codemod, argv: list[str], tools: Tools, files: list[str]
) -> None:
    paths = [posixpath.join(TREE, file) for file in files]
    for start in range(0, len(paths), FILES_PER_COMMAND):
        batch = paths[start : start + FILES_PER_COMMAND]
        if not space.check([*argv, *batch], folder, tools, codemod.name).ok:
            space.site.journal.note(f"{codemod.name} did not finish. The gates will judge what it left.")
