"""Follows the names in a repository's source back to the packages that they come from.

A reader for each language records scopes and mentions, one file at a time, without looking anything up.
The linker then resolves the mentions, so neither file order nor import cycles matter.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from runs.impact.values import INSTANCE, UseKind

INHERITED = "<inherited>"  # The step from a class to its bases.
RESULT = "<result>"  # The name under which a function's scope keeps what it returns.
WHOLE = "<whole>"  # The name under which a module keeps what stands for all of it: `module.exports = x`.
VERSION = re.compile(r"(?i)_*(\w+_)?version(_?info|_tuple|_short)?_*")
MAKER = re.compile(r"(model_)?(from|parse|validate|construct|create)(_\w+)?")
CLASS = re.compile(r"[A-Z]\w*[a-z]\w*")
MAX_DEPTH, MAX_TARGETS = 40, 8


@dataclass(eq=False)
class Scope:
    """A module, class, function or object. A binding of None is a value that cannot be followed."""

    kind: str = "module"
    parent: "Scope | None" = None
    names: dict[str, list["Ref | None"]] = field(default_factory=dict)
    tests: dict[str, "Test"] = field(default_factory=dict)
    stars: list["Ref | None"] = field(default_factory=list)
    bases: list["Ref | None"] = field(default_factory=list)
    children: dict[str, "Scope"] = field(default_factory=dict)

    def bind(self, name: str, value: "Ref | None") -> None:
        bound = self.names.setdefault(name, [])
        if value not in bound[-MAX_TARGETS:]:
            bound.append(value)


@dataclass(eq=False)
class Test:
    """A condition, which guards the packages whose version or features it asks about."""

    mentions: list["Mention"] = field(default_factory=list)
    always: bool = False
    fallback: bool = False  # An error handler: any call of the package in it counts.


class Variable(NamedTuple):
    scope: Scope
    name: str


class Ref(NamedTuple):
    """An expression: where it starts, and the attributes and calls from there. A text is an import."""

    root: Scope | Variable | Test | str
    steps: tuple[str, ...] = ()
    guards: tuple[Test, ...] = ()
    certain: bool = True

    def then(self, *steps: str) -> "Ref":
        return Ref(self.root, self.steps + steps, self.guards, self.certain)

    def doubted(self) -> "Ref":
        return self._replace(certain=False)


class Mention(NamedTuple):
    ref: Ref
    line: int
    kind: UseKind
    guards: tuple[Test, ...] = ()
    runs: bool = True
    probe: bool = False  # Only asks whether the name exists.
    positional: int = 0
    keywords: tuple[str, ...] = ()
    unpacked: bool = False


Owners = Callable[[tuple[str, ...]], tuple[str, ...]]


class Linker:
    def __init__(self, owners: Owners, constructor: str) -> None:
        self.owners, self.constructor = owners, constructor
        self.attributes: set[str] = set()  # Those that the repository sets on any class or object.
        self._members: dict[tuple[Scope, str], list[Ref]] = {}
        self._guarded: dict[Test, set[str]] = {}
        self._depth = 0

    def targets(self, mention: Mention) -> Iterator[tuple[tuple[str, ...], Ref]]:
        """Each name in a package that the mention may stand for, with its route."""
        for found in self.resolve(mention.ref):
            constructs = mention.kind == "call" and getattr(found.root, "kind", "") == "class"
            for ref in self._step(found, self.constructor) if constructs and not found.steps else [found]:
                if isinstance(ref.root, str) and ref.steps[-1:] != (INSTANCE,):
                    doubt = INSTANCE in ref.steps and ref.steps[-1] in self.attributes
                    yield (ref.root, *ref.steps), ref.doubted() if doubt else ref

    def guarded(self, package: str, route: tuple[str, ...], guards: tuple[Test, ...]) -> bool:
        holders = (".".join(route[:length]) for length in range(2, len(route)))
        subjects = ("*", package, package + INSTANCE if INSTANCE in route else package, *holders)
        return any(not self._asks_about(test).isdisjoint(subjects) for test in guards)

    def resolve(self, ref: Ref) -> list[Ref]:
        found = self._variable(ref.root) if isinstance(ref.root, Variable) else [Ref(ref.root)]
        made: list[Ref] = []
        for step in ref.steps if found else ():
            holders = found
            found = [after for before in found for after in self._step(before, step)][:MAX_TARGETS]
            found = found or (made if step == INSTANCE else [])
            made = _instances(holders) if MAKER.fullmatch(step) and _foreign(found) else []
        return _within(ref, found)

    def _asks_about(self, test: Test) -> set[str]:
        if test not in self._guarded:
            packages = self._guarded[test] = {"*"} if test.always else set()
            for mention in test.mentions:
                for ref in self.resolve(mention.ref):
                    if isinstance(ref.root, Test):
                        packages.update(self._asks_about(ref.root))
                    elif isinstance(ref.root, str) and _asks(test, mention, ref):
                        packages.update(self._subjects((ref.root, *ref.steps), mention.probe))
        return self._guarded[test]

    def _subjects(self, route: tuple[str, ...], probe: bool) -> list[str]:
        """A question about an instance or a setting says nothing of the package's other names."""
        if probe and INSTANCE in route:
            return [name + INSTANCE for name in self.owners(route)]
        if (
            probe
            and len(route) > 2
            and not any(CLASS.fullmatch(s) or VERSION.fullmatch(s) for s in route[-2:])
        ):
            return [".".join(route[:-1])]
        return list(self.owners(route))

    def _variable(self, variable: Variable) -> list[Ref]:
        scope, name = variable
        while name not in scope.names and scope.parent:
            scope = scope.parent
        if scope.names.get(name) == [None] and name not in scope.tests:  # Most variables.
            return []
        return self._own(scope, name) if name in scope.names else self._starred(scope, name)

    def _step(self, ref: Ref, step: str) -> list[Ref]:
        scope = ref.root
        if isinstance(scope, str):
            lost = step == INSTANCE and INSTANCE in ref.steps  # What a method returns is not evident.
            return [] if lost or step == INHERITED else [ref.then(step)]
        if not isinstance(scope, Scope):
            return []
        if step == INHERITED:
            return [ref._replace(steps=(INHERITED,))]
        if ref.steps == (INHERITED,):
            return _within(ref, self._inherited(scope, step))
        if step == INSTANCE and scope.kind == "class":
            return [] if ref.steps else [ref.then(INSTANCE)]
        if step == INSTANCE and scope.kind == "function":
            return _within(ref, self._own(scope, RESULT))
        return [] if scope.kind == "function" else _within(ref, self._member(scope, step))

    def _member(self, scope: Scope, name: str) -> list[Ref]:
        if name in scope.names:
            return self._own(scope, name) or ([Ref(scope.children[name])] if name in scope.children else [])
        if name in scope.children:
            return [Ref(scope.children[name])]
        return self._inherited(scope, name) if scope.kind == "class" else self._starred(scope, name)

    def _once(self, scope: Scope, key: str, work: Callable[[], list[Ref]]) -> list[Ref]:
        if (scope, key) not in self._members:
            if self._depth > MAX_DEPTH:
                return []
            self._members[scope, key] = []  # What a cycle sees.
            self._depth += 1
            self._members[scope, key] = list(dict.fromkeys(work()))[:MAX_TARGETS]
            self._depth -= 1
        return self._members[scope, key]

    def _own(self, scope: Scope, name: str) -> list[Ref]:
        def work() -> list[Ref]:
            each = [self.resolve(value) if value else [] for value in scope.names.get(name, ())]
            found = [ref for refs in each for ref in refs]
            places = {ref[:2] for ref in found if not isinstance(ref.root, Test)}
            # `import a.b` and `import a.c` bind one name twice to the same thing.
            if len(places) > 1 or not all(each):
                found = [ref.doubted() for ref in found]
            return [*found, Ref(scope.tests[name])] if name in scope.tests else found

        return self._once(scope, name, work)

    def _starred(self, scope: Scope, name: str) -> list[Ref]:
        if WHOLE in scope.names:
            return self._first_of(scope, name, [*scope.names[WHOLE], *scope.stars], ())
        return self._first_of(scope, name, scope.stars, ())

    def _inherited(self, scope: Scope, name: str) -> list[Ref]:
        found = self._first_of(scope, name, scope.bases, (INSTANCE,))
        return [ref.doubted() for ref in found] if "__getattr__" in scope.names else found

    def _first_of(
        self, scope: Scope, name: str, sources: list[Ref | None], via: tuple[str, ...]
    ) -> list[Ref]:
        """The name in the first source that is seen to define it, else in each that might."""

        def work() -> list[Ref]:
            found: list[Ref] = []
            unknown = False
            for source in sources:
                places = self.resolve(source) if source else []
                unknown |= not places
                for place in places:
                    if isinstance(place.root, Scope) and name in place.root.names:
                        return self._step(place, name)
                    found += self._step(place.then(*via) if isinstance(place.root, str) else place, name)
            return [ref.doubted() for ref in found] if unknown or len(set(found)) > 1 else found

        return self._once(scope, f"<from> {name}", work) if sources else []


def _within(outer: Ref, found: list[Ref]) -> list[Ref]:
    if outer.certain and not outer.guards:
        return found
    return [
        Ref(ref.root, ref.steps, ref.guards + outer.guards, ref.certain and outer.certain) for ref in found
    ]


def _foreign(found: list[Ref]) -> bool:
    return bool(found) and all(isinstance(ref.root, str) for ref in found)


def _instances(holders: list[Ref]) -> list[Ref]:
    """What an inherited constructor such as `Order.parse_obj` most likely gives."""
    classes = [ref for ref in holders if getattr(ref.root, "kind", "") == "class" and not ref.steps]
    return [ref.then(INSTANCE).doubted() for ref in classes]


def _asks(test: Test, mention: Mention, ref: Ref) -> bool:
    if test.fallback:
        return mention.kind in ("call", "import")
    direct = ref.steps[: ref.steps.index(INSTANCE)] if INSTANCE in ref.steps else ref.steps
    return mention.probe or any(VERSION.fullmatch(step) for step in direct)
