"""The tools as the model sees them. Docstrings and descriptions here are part of the prompt."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


def _untitled(schema: dict[str, Any]) -> None:
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)


class Call(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, json_schema_extra=_untitled)


class Look(Call):
    package: str = Field("", description="An installed package to look in, instead of the project.")
    version: Literal["old", "new"] = "new"


class ListFiles(Look):
    """Lists the files under a folder. All paths are relative to the project, or to the package's listing."""

    path: str = "."


class Search(Look):
    """Finds lines that match an RE2 regular expression, under a folder or in one file."""

    pattern: str = Field(min_length=1)
    path: str = "."
    context: int = Field(2, ge=0, le=40, description="Lines to show around each match.")


class ReadFile(Look):
    """Reads a file, or the lines from `start` to `end`."""

    path: str
    start: int = Field(1, ge=1)
    end: int | None = None


class Replacement(Call):
    old: str = Field(min_length=1, description="Exact text, found once in the file unless `all` is set.")
    new: str
    all: bool = False


class FileReplacement(Replacement):
    path: str


class Edit(Call):
    """Replaces text, in any number of files, in order. If one edit fails the others still apply."""

    edits: list[FileReplacement] = Field(min_length=1)


class WriteFile(Call):
    """Creates a file, or replaces all of one."""

    path: str
    content: str


class DeleteFile(Call):
    """Deletes a file."""

    path: str


class RunChecks(Call):
    """Runs the project's checks, or only these test ids, and shows what newly fails."""

    tests: list[str] = []


class Require(Call):
    """Adds or moves one package and installs it. A name with an optional version: no flags, URLs or paths."""

    requirement: str = Field(description="Such as pydantic-settings>=2 or @eslint/js@^9")


class ProposeTestChange(Call):
    """Edits a protected test that itself uses a removed API. The upgrade then cannot count as verified."""

    path: str
    reason: str = Field(min_length=1)
    edits: list[Replacement] = Field(min_length=1)


class Renaming(Call):
    old: str
    new: str


class Finish(Call):
    """Runs the checks and, if nothing newly fails, ends the work with this report for the reviewer."""

    broke: str = Field(description="What the upgrade broke, and why.")
    changed: str = Field(description="What you changed.")
    risk: Literal["low", "medium", "high"]
    risk_reason: str = Field(description="One sentence.")
    attention: list[str] = Field([], description="Behaviour changes no test would catch, and manual steps.")
    questions: list[str] = []
    mappings: list[Renaming] = Field(
        [], description="The library's old and new API names. Shared with other projects: none of this one's."
    )
    unresolved: bool = Field(False, description="End although checks still fail.")


CALLS: dict[str, type[Call]] = {
    "list_files": ListFiles,
    "search": Search,
    "read_file": ReadFile,
    "edit": Edit,
    "write_file": WriteFile,
    "delete_file": DeleteFile,
    "run_checks": RunChecks,
    "require": Require,
    "propose_test_change": ProposeTestChange,
    "finish": Finish,
}


def definitions() -> list[dict[str, Any]]:
    schemas = {name: call.model_json_schema() for name, call in CALLS.items()}
    return [
        {"name": name, "description": schema.pop("description"), "input_schema": schema}
        for name, schema in schemas.items()
    ]
