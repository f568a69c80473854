"""Changes in a repair that a person should see, even when every gate passes."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from runs.verify.facts import FileChange
from runs.verify.patterns import patterns
from runs.verify.sections import SHARED, changed_keys

MIGRATIONS = patterns("migrations/ migrate/ alembic/ schema.prisma")
IMAGES = patterns("Dockerfile* *.dockerfile Containerfile* *compose*.y*ml")
LINT_FILES = patterns("""
    ruff.toml .ruff.toml .flake8 .pylintrc pylintrc mypy.ini .mypy.ini pyrightconfig.json .isort.cfg
    .eslintrc* eslint.config.* .eslintignore tsconfig*.json jsconfig.json .prettierrc* prettier.config.*
    .prettierignore biome.json* .stylelintrc* xo.config.* .xo-config* .gitignore .ignore""")
LINT_KEYS = """
    tool.ruff tool.mypy tool.pyright tool.pylint tool.black tool.isort tool.flake8 flake8 mypy mypy-*
    isort pylint* eslintConfig eslintIgnore prettier xo standard"""
SUPPRESSION = re.compile(
    r"type: *ignore|\bnoqa\b|pylint: *(?:disable|skip)|pyright: *ignore|mypy: *(?:ignore|disable)"
    r"|pragma: *no cover|\bnosec\b|eslint-disable|@ts-(?:ignore|nocheck|expect-error)|biome-ignore"
    r"|(?:istanbul|c8) ignore|\b(?:filterwarnings|simplefilter)\(",
    re.IGNORECASE,
)


def concerns(changes: Sequence[FileChange]) -> Iterator[str]:
    for change in changes:
        if not change.repaired:
            continue
        if MIGRATIONS.match_file(change.path):
            yield f"The repair touches a database migration, {change.path}."
        if IMAGES.match_file(change.path):
            yield f"The repair touches {change.path}, which the checks do not build."
        if changes_lint_rules(change):
            yield f"The repair touches the lint or type configuration in {change.path}."
        old, new = (
            SUPPRESSION.findall((side or b"").decode("latin-1")) for side in (change.base, change.final)
        )
        if len(new) > len(old):
            yield f"The repair adds a suppression to {change.path}: `{new[-1]}`."


def changes_lint_rules(change: FileChange) -> bool:
    if posixpath.basename(change.path) in SHARED:
        return bool(changed_keys(change.path, change.bumped, change.final, LINT_KEYS.split()))
    return change.repaired and LINT_FILES.match_file(change.path)
