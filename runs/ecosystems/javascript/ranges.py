"""Rewrites a range for a new version, in the style that it was written in."""

import re

from runs.ecosystems.javascript.versions import admits, is_range, numbers_of, order, signed, stable


def raised(spec: str, version: str) -> str:
    """The range starts at this version."""
    if "||" in spec:
        return widened(spec, version)
    if not is_range(spec):
        return spec
    # With a ceiling that is itself admitted, raising the floor too would leave a single version.
    return _rewritten(spec, version, keep_floor=any(sign == "<=" for sign, _ in signed(spec) or ()))


def admitting(spec: str, version: str) -> str:
    """The range changes only if it has to, and keeps a floor that is written apart from its ceiling."""
    if "||" in spec or admits(spec, version):
        return widened(spec, version)
    return _rewritten(spec, version, keep_floor=True)


def widened(spec: str, version: str) -> str:
    """The range admits this version and all that it admitted before."""
    if admits(spec, version):
        return spec
    head, bar, last = spec.rpartition("||")
    signs = {sign for sign, _ in signed(last) or ()}
    if signs <= {"<", "<=", ">", ">="} and order(version) > _floor(last) and stable(version):
        return head + bar + _rewritten(last, version, keep_floor=True)
    major = order(version)[0]
    whole_major = signs == {"^"} and major and stable(version) and _floor(last)[1:] == (0, 0)
    added = _rewritten(last.strip(), f"{major}.0.0" if whole_major else version, keep_floor=False)
    separator = match[0] if (match := re.search(r" ?\|\| ?", spec)) else " || "
    return spec.rstrip() + separator + added


def _floor(alternative: str) -> tuple[int, ...]:
    floors = [numbers_of(match) for sign, match in signed(alternative) or () if not sign.startswith("<")]
    return (*max(floors, default=[]), 0, 0, 0)[:3]


def _rewritten(spec: str, version: str, keep_floor: bool) -> str:
    text = spec
    for sign, match in reversed(signed(spec) or ()):
        fits = admits(sign + match["numbers"] + match["rest"], version)
        if not (fits and (keep_floor or sign.startswith("<"))):
            written = ">=" if sign == ">" else match["sign"]
            comparator = written + match["gap"] + _moved(sign, match, version)
            text = text[: match.start()] + comparator + text[match.end() :]
    return text if admits(text, version) else f"^{version}"


def _moved(sign: str, comparator: re.Match[str], version: str) -> str:
    old, new = numbers_of(comparator), list(order(version)[:3])
    if sign == "<":  # The ceiling stays on the same kind of boundary: a major, a minor or a patch.
        place = max((n for n, number in enumerate(old) if number), default=0)
        new = [*new[:place], new[place] + 1, 0, 0]
    elif len(old) == 3 or not stable(version):
        return version
    label = "-0" if sign == "<" and comparator["rest"] == "-0" else ""
    return ".".join([*map(str, new[: len(old)]), *comparator["numbers"].split(".")[len(old) :]]) + label
