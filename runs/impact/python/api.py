"""Looks names up in the source of an installed Python package."""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import griffe

from runs.impact.api import ABSENT, UNDECLARED, UNKNOWN, Member, Route, Signature
from runs.impact.contents import Contents
from runs.impact.python.expressions import last_name
from runs.impact.python.functions import deprecation, signature
from runs.impact.python.hooks import Hook
from runs.impact.python.library import Library, node_of
from runs.impact.python.runtime import class_may_make, module_may_make, set_elsewhere
from runs.impact.python.syntax import Function
from runs.impact.values import INSTANCE

Found = griffe.Object | Member | str  # A text is the path of a module.
PLAIN_BASES = {"Generic", "ABC", "Protocol"}


class PythonApi:
    def __init__(self, contents: Contents, modules: Sequence[str]) -> None:
        self.library = Library(contents, modules)
        self._found: dict[Route, Found] = {}
        self._members: dict[Route, Member] = {}

    def lookup(self, route: Route) -> Member:
        if route not in self._members:
            found = self._find(route)
            if found is ABSENT and set_elsewhere(
                self.library, route, not isinstance(self._find(route[:-1]), str)
            ):
                found = UNDECLARED
            self._members[route] = self._describe(found)
        return self._members[route]

    def names(self, route: Route) -> list[str]:
        found = self._find(route)
        if isinstance(found, griffe.Class):
            return [name for each in self._lineage(found) if each for name in each.members]
        module = self.library.load(found) if isinstance(found, str) else None
        members = module.members.items() if module else ()
        return [
            name
            for name, each in members
            if not isinstance(each, griffe.Alias) or self.library.owns(each.target_path)
        ]

    def homes(self, name: str) -> list[str]:
        pattern = re.compile(rf"^(?:(?:async )?def|class) {re.escape(name)}\b|^{re.escape(name)} =", re.M)
        paths = [path for path, text in self.library.containing(name) if pattern.search(text)]
        return [f"{path}.{name}" for path in sorted(paths, key=len) if "._" not in f".{path}"]

    def _find(self, route: Route) -> Found:
        if route not in self._found:
            self._found[route] = UNKNOWN  # What a cycle sees.
            if len(route) > 1:
                self._found[route] = self._step(self._find(route[:-1]), route[-1])
            elif route and self.library.exists(route[0]):
                self._found[route] = route[0]
            elif route and self.library.modules and not self.library.owns(route[0]):
                self._found[route] = ABSENT
        return self._found[route]

    def _step(self, holder: Found, name: str) -> Found:
        if isinstance(holder, str):
            return self._in_module(holder, name)
        if isinstance(holder, griffe.Class):
            return holder if name == INSTANCE else self._in_class(holder, name)
        return UNKNOWN

    def _in_module(self, path: str, name: str) -> Found:
        module, stub = self.library.load(path), self.library.load(path, ".pyi")
        submodule = f"{path}.{name}" if self.library.exists(f"{path}.{name}") else None
        if module and name in module.members:
            found = self._follow(module.members[name])
            return submodule if submodule and isinstance(found, Member) else found
        if submodule:
            return submodule
        starred = [
            self._find((*star.split("."), name)) if self.library.owns(star) else UNKNOWN
            for star in _stars(module)
        ]
        if present := [each for each in starred if not isinstance(each, Member) or each.state == "present"]:
            return present[-1]
        hooked = (
            Hook(module, name, self._resolve).answer()
            if module and "__getattr__" in module.members
            else ABSENT
        )
        if hooked.message or hooked.state == "present":
            return hooked
        if stub and (name in stub.members or name in stub.overloads):
            return self._follow(stub.members[name]) if name in stub.members else Member()
        if module is None:
            return ABSENT if self.library.is_namespace(path) else UNDECLARED if stub else UNKNOWN
        if UNKNOWN in starred or name in ("__name__", "__file__", "__doc__", "__path__", "__package__"):
            return UNKNOWN
        if made := module_may_make(node_of(module), self.library.text(module), name):
            return made
        return UNDECLARED if UNDECLARED in (hooked, *starred) else ABSENT

    def _in_class(self, start: griffe.Class, name: str) -> Found:
        lineage = list(self._lineage(start))
        for each in lineage:
            if each and name in each.members:
                return self._follow(each.members[name])
        if (
            None in lineage
            or name.startswith("__")
            or any(each and name in each.overloads for each in lineage)
        ):
            return UNKNOWN
        made = (class_may_make(node_of(each), name) for each in lineage if each)
        return min(filter(None, made), key=lambda member: member is UNDECLARED, default=ABSENT)

    def _lineage(self, start: griffe.Class) -> Iterator[griffe.Class | None]:
        """The class and its bases, each before its own bases, with None for one that cannot be read."""
        order: list[griffe.Class | None] = []
        pending: list[griffe.Class | None] = [start]
        while pending and len(order) < 500:
            order.append(current := pending.pop())
            for base in reversed(node_of(current).bases if current else ()):
                base = base.value if isinstance(base, ast.Subscript) else base
                found = self._named(current, base) if current else None
                if isinstance(found, griffe.Class) and found is not current:
                    pending.append(found)
                elif last_name(base) not in PLAIN_BASES and not hasattr(builtins, last_name(base)):
                    pending.append(None)
        return reversed(dict.fromkeys(reversed([*order, *(None for _ in pending)])))

    def _follow(self, thing: griffe.Object | griffe.Alias) -> Found:
        """Goes through imports and plain assignments. What is bound is present, whatever it leads to."""
        found: Found
        if isinstance(thing, griffe.Alias):
            owned = self.library.owns(thing.target_path)
            found = self._absolute(thing.target_path) if owned else UNKNOWN
        elif thing.labels & {"module-attribute", "class-attribute"} and last_name(
            value := getattr(node_of(thing), "value", None)
        ):
            found = self._named(thing, value)
        else:
            return thing
        return Member() if isinstance(found, Member) and found.state != "present" else found

    def _absolute(self, path: str) -> Found:
        module, _, name = path.rpartition(".")
        if module and self.library.exists(module):  # A function may hide the module of its name.
            if (key := (module, "", name)) not in self._found:
                self._found[key] = UNKNOWN
                self._found[key] = self._in_module(module, name)
            return self._found[key]
        return self._find(tuple(path.split(".")))

    def _named(self, place: griffe.Object, node: ast.AST | None) -> Found:
        """What a name or a chain of attributes means in the module of an object."""
        if isinstance(node, ast.Attribute):
            return self._step(self._named(place, node.value), node.attr)
        return self._absolute(f"{place.module.path}.{node.id}") if isinstance(node, ast.Name) else UNKNOWN

    def _resolve(self, place: griffe.Object, name: str) -> griffe.Object | None:
        found = self._absolute(f"{place.module.path}.{name}") if name in place.module.members else None
        return found if isinstance(found, griffe.Object) else None

    def _describe(self, found: Found) -> Member:
        if isinstance(found, Member):
            return found
        if isinstance(found, str):
            module = self.library.load(found)
            return Member(kind="module", message=deprecation(node_of(module)) if module else "")
        node = node_of(found)
        if not isinstance(node, Function | ast.ClassDef):
            return Member()
        lines = self.library.text(found.module).split("\n")
        body = "\n".join(lines[node.lineno : node.end_lineno])
        if isinstance(found, griffe.Class):
            inits = [
                each.members["__init__"]
                for each in self._lineage(found)
                if each and "__init__" in each.members
            ]
            own = node_of(inits[0]) if inits and isinstance(inits[0], griffe.Function) else None
            message = deprecation(node) or (deprecation(own) if own else "")
            return Member(kind="class", message=message, signature=self._constructor(found), body=body)
        if isinstance(node, ast.ClassDef) or not found.is_function:
            return Member(message=deprecation(node))
        result = self._named(found, node.returns)
        returns = tuple(result.path.split(".")) if isinstance(result, griffe.Class) else ()
        parameters = signature(node, isinstance(found.parent, griffe.Class))
        return Member("present", "function", deprecation(node), parameters, body, returns)

    def _constructor(self, start: griffe.Class) -> Signature | None:
        """The parameters of `__init__`, with those of the bases to which it passes its keywords on."""
        result: Signature | None = None
        for each in self._lineage(start):
            init = each.members.get("__init__") if each else None
            if not each or (not init and node_of(each).decorator_list):  # As for a dataclass.
                break
            if isinstance(init, griffe.Function):
                own = replace(signature(node_of(init), in_class=True), method=False)
                result = _widened(result, own) if result else own
                if own.more_keywords != "passed on" or "super()" not in ast.unparse(node_of(init)):
                    break
        return result


def _widened(own: Signature, base: Signature) -> Signature:
    """A constructor's signature, with the keywords of the base to which it passes them on."""
    keywords, deprecated = own.keywords | base.keywords, {**base.deprecated, **own.deprecated}
    return replace(own, keywords=keywords, more_keywords=base.more_keywords, deprecated=deprecated)


def _stars(module: griffe.Module | None) -> list[str]:
    members = module.members.items() if module else ()
    return [
        each.target_path for name, each in members if name.endswith("*") and isinstance(each, griffe.Alias)
    ]
