"""Decides what the step between two versions means for one use."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher

from runs.impact.api import UNKNOWN, Api, Member, Route, Signature
from runs.impact.values import INSTANCE, Change, Use
from runs.wording import count

ADVICE = re.compile(
    r"(?i:\buse|\busing|favou?r of|(?:replaced|superseded) (?:by|with)|(?:renamed|moved) to|\bprefer)"
    r"(?: the)?\s+(?:\{@link |:\w+:)?[`'\"]*[~.]?([A-Za-z_][\w.:-]*\w)(\(?[`'\"(}]| instead)?"
)
SIMILAR = 0.7
MOST_PARAMETERS = 12


def compare(old: Api, new: Api, use: Use) -> Change | None:
    route = use.route or tuple(use.symbol.split("."))
    # What lies before an instance is reported where the instance is made.
    start = route.index(INSTANCE) + 1 if INSTANCE in route else 0
    before, after = route[:start], route[:start]
    if start:
        before, after = _classes(old, new, route[: start - 1])
        if new.lookup(after[:-1]).state != "present":
            return None
        use = replace(use, certain=use.certain and before == after == route[:start])
    was = now = UNKNOWN
    for length, step in enumerate(route[start:], start + 1):
        before, after = (*before, step), (*after, step)
        was, now = old.lookup(before), new.lookup(after)
        symbol = use.symbol.rsplit(".", sum(later != INSTANCE for later in route[length:]))[0]
        if was.state == "present" and now.state in ("absent", "undeclared"):
            return _loss(use, symbol, was, now, _replacements(old, new, before, after, was, now))
        if was.state == "unknown" and now.state == "absent" and now.message:
            return _loss(use, symbol, was, now, _advice(now.message))
        if now.state != "present":
            return None
        if now.message and not was.message and (length == len(route) or now.kind != "module"):
            return Change(symbol, "deprecated", now.message, _advice(now.message))
    details = "; ".join(_differences(use, was, now))
    return Change(use.symbol, "changed", f"{details}.") if details else _warning(use, was, now)


def _classes(old: Api, new: Api, maker: Route) -> tuple[Route, Route]:
    """The instance that calling `maker` gives on each side. One side's annotation may stand for both."""
    was, now = old.lookup(maker).returns, new.lookup(maker).returns
    return (*(was or now or maker), INSTANCE), (*(now or was or maker), INSTANCE)


def _loss(use: Use, symbol: str, was: Member, now: Member, replacements: tuple[str, ...]) -> Change:
    if use.kind in ("override", "assignment") and symbol == use.symbol:
        return Change(symbol, "changed", "No longer defined, so setting it may have no effect.", replacements)
    if now.state == "absent" and use.certain and use.kind != "override" and was.kind != "type":
        return Change(symbol, "removed", now.message or was.message, replacements)
    return Change(symbol, "changed", now.message or "No longer declared, and probably removed.", replacements)


def _differences(use: Use, was: Member, now: Member) -> Iterator[str]:
    if now.import_only and not was.import_only and "require(" in use.code:
        yield "Now an ES module only, which older versions of Node cannot require"
    if use.kind == "call" and was.kind == "function" and now.kind == "module":
        yield "Can no longer be called itself"
    if not (was.signature and now.signature):
        return
    if use.kind == "call" and (use.inferred or not now.signature.method):
        known = set(_misfits(use, was.signature))
        if misfits := [misfit for misfit in _misfits(use, now.signature) if misfit not in known]:
            yield from (*misfits, f"The signature is now `({_parameters(now.signature)})`")
        yield from _shifts(use, was.signature, now.signature)
    elif use.kind == "override" and use.keywords and not use.unpacked and use.route[-1] != "__init__":
        for name in sorted(now.signature.keywords - was.signature.keywords - set(use.keywords)):
            yield f"Has gained the parameter `{name}`, which this override lacks"


def _misfits(use: Use, signature: Signature) -> Iterator[str]:
    if signature.more_keywords == "refused":
        yield from (f"No longer takes `{name}`" for name in use.keywords if name not in signature.keywords)
    if use.positional > len(signature.positional) and not signature.more_positional:
        yield f"No longer takes {count(use.positional, 'positional argument')}"
    if not use.unpacked:
        yield from (f"Now requires `{name}`" for name in sorted(signature.required - _passed(use, signature)))


def _parameters(signature: Signature) -> str:
    named = sorted(signature.keywords - set(signature.positional))
    star = ["*args"] if signature.more_positional else ["*"] * bool(named)
    rest = ["**kwargs"] * (signature.more_keywords != "refused")
    names = [*signature.positional, *star, *named, *rest]
    return ", ".join(names[:MOST_PARAMETERS] + ["…"] * (len(names) > MOST_PARAMETERS))


def _shifts(use: Use, was: Signature, now: Signature) -> Iterator[str]:
    """Changes after which the call still fits, but means something else."""
    for old, new in zip(was.positional[: use.positional], now.positional, strict=False):
        if old != new and (old in now.positional or new in was.positional):
            yield f"`{new}` now stands where `{old}` did"
    for name in use.keywords:
        if name in was.keywords and name not in now.keywords and now.more_keywords == "kept":
            yield f"`{name}` is no longer a named parameter"
    for name in sorted(was.defaults.keys() & now.defaults.keys() - _passed(use, now)):
        if was.defaults[name] != now.defaults[name] and not use.unpacked:
            yield f"The default of `{name}` went from {was.defaults[name]} to {now.defaults[name]}"


def _warning(use: Use, was: Member, now: Member) -> Change | None:
    if use.kind != "call" or not now.signature:
        return None
    fresh = now.signature.deprecated.keys() - (was.signature.deprecated if was.signature else ())
    for name in sorted(fresh & _passed(use, now.signature)):
        message = now.signature.deprecated[name]
        return Change(use.symbol, "deprecated", f"`{name}`: {message}", _advice(message))
    return None


def _passed(use: Use, signature: Signature) -> set[str]:
    return {*signature.positional[: use.positional], *use.keywords}


def _advice(message: str) -> tuple[str, ...]:
    """The names that a message recommends, as opposed to plain words after "use"."""
    names = (name for name, marked in ADVICE.findall(message) if marked or re.search(r"[._]|\B[A-Z]", name))
    return tuple(dict.fromkeys(name.replace(":", ".") for name in names))


def _replacements(
    old: Api, new: Api, before: Route, after: Route, was: Member, now: Member
) -> tuple[str, ...]:
    if advised := _advice(now.message) or _advice(was.message):
        return advised[:3]
    name, holder = after[-1], after[:-1]
    known = set(old.names(before[:-1]))
    added = [each for each in new.names(holder) if each not in known and not each.startswith("_")][:200]
    scores = {each: _likeness(name, was, each, new.lookup((*holder, each))) for each in added}
    similar = sorted((each for each in added if scores[each] >= SIMILAR), key=lambda each: -scores[each])
    moved = [] if INSTANCE in holder else [home for home in new.homes(name) if home != ".".join(after)]
    prefix = [step for step in holder if step != INSTANCE]
    return (*moved[:2], *(".".join([*prefix, each]) for each in similar))[:3]


def _likeness(name: str, was: Member, other: str, now: Member) -> float:
    if now.state != "present" or now.message:
        return 0
    names = SequenceMatcher(None, name.lower(), other.lower()).ratio()
    words = [re.findall(r"\w+", member.body)[:400] for member in (was, now)]
    bodies = SequenceMatcher(None, words[0], words[1]).ratio() if all(words) else 0
    parameters = [member.signature.positional if member.signature else () for member in (was, now)]
    return (
        max(names, bodies, SIMILAR if parameters[0] and parameters[0] == parameters[1] else 0) + bodies / 10
    )
