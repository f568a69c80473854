"""Moves a range so that it admits a version, in the style that it was written in."""

import re

from packaging.version import Version

from runs.ecosystems.python.versions import CLAUSE, admits, ceiling, key, spell


def moved(spec: str, target: str, *, keep_floor: bool = False) -> str:
    """Only the clauses that shut `target` out change. `keep_floor` widens where it would otherwise shift."""
    if admits(spec, target):
        return spec
    if "|" in spec:
        return f"{spec} || {moved(spec.rpartition('|')[2].strip(), target)}"
    return CLAUSE.sub(lambda clause: _moved_clause(clause, target, keep_floor), spec)


def _moved_clause(clause: re.Match[str], target: str, keep_floor: bool) -> str:
    operator, written = clause["operator"], clause["version"]
    old, new = key(written.removesuffix(".*")), Version(target)
    if admits(clause[0], target) or operator == "!=" or old is None:
        return clause[0]
    lead = clause[0].removesuffix(written)
    if operator == "<":
        return lead + _raised_cap(old, new)
    if operator in ("<=", ">=", ">"):
        return lead.replace(operator, f"{operator[0]}=") + new.public
    wildcard = written.endswith(".*")
    if not wildcard and not operator.strip("="):
        return lead + target
    short = spell(new, (*new.release, *[0] * len(old.release))[: len(old.release)])
    if keep_floor and new > old:
        return f">={written.removesuffix('.*')},<{ceiling('*' if wildcard else operator, Version(short))}"
    shifted = lead + short + (".*" if wildcard else "")
    return shifted if admits(shifted, target) else lead + new.public


def _raised_cap(cap: Version, target: Version) -> str:
    """A cap on majors stays a cap on majors: "<2.0" becomes "<3.0", and "<1.5" becomes "<1.8"."""
    place = max((place for place, part in enumerate(cap.release) if part), default=0)
    parts = (*target.release, *[0] * place)
    return spell(target, (*parts[:place], parts[place] + 1, *[0] * (len(cap.release) - place - 1)))
