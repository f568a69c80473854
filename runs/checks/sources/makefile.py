"""A Makefile's recipes as shell scripts."""

import re

from runs.checks.shell import UNKNOWN
from runs.checks.sources.documents import Folder

RULE = re.compile(r"^([\w./ -]+):(?!:?=)([^\n#;]*)[^\n]*\n((?:\t[^\n]*\n|#[^\n]*\n|\n)*)", re.MULTILINE)
SETTING = re.compile(r"^(export +)?(\w+) *[:?]*= *([^\n#]*)", re.MULTILINE)
REFERENCE = re.compile(r"\$\$|\$[({]([^(){}]*)[)}]")


def recipes(folder: Folder) -> dict[str, str]:
    """By target. Each line has a shell of its own, and what a target depends on comes first."""
    text = (folder.text("GNUmakefile") or folder.text("Makefile") or folder.text("makefile")) + "\n"
    text = text.replace("\\\n", " ")
    settings = SETTING.findall(text)
    known = {"MAKE": "make", "CURDIR": "$PWD", "PWD": "$PWD", "PYTHON": "python"}
    known |= {name: value.strip() for _, name, value in settings if not (name in known and "$" in value)}
    exports = [f'export {name}="{known[name]}"' for export, name, _ in settings if export]
    found: dict[str, str] = {}
    for targets, needed, body in RULE.findall(text):
        rows = [f"( {row.strip().lstrip('@-+ ')}\n)" for row in body.splitlines() if row.startswith("\t")]
        before = [f"make {name}" for name in needed.split() if "=" not in needed]
        for target in targets.split():
            found[target] = found.get(target, "") + _fill("\n".join([*exports, *before, *rows, ""]), known)
    return found


def _fill(script: str, known: dict[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        if found[1] == "shell pwd":
            return "$PWD"
        return known.get(found[1], "" if found[1].isidentifier() else UNKNOWN)[:500]

    for _ in range(4):  # Values refer to other values.
        script = REFERENCE.sub(value, script[:20_000])
    return script.replace("$$", "$")
