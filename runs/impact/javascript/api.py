"""Looks names up in the exports and type declarations of an installed JavaScript package."""

import posixpath
import re
from dataclasses import replace
from typing import NamedTuple

from ast_grep_py import SgNode

from runs.impact.api import ABSENT, UNDECLARED, UNKNOWN, Member, Route
from runs.impact.contents import Contents
from runs.impact.javascript.definitions import describe, members, refusal
from runs.impact.javascript.entries import entries, is_import_only, locate, manifest
from runs.impact.javascript.exports import Binding, Exports, Imported, required
from runs.impact.javascript.syntax import CLASSES, FUNCTIONS, field_text
from runs.impact.values import INSTANCE

MAX_DEPTH = 30


class Definition(NamedTuple):
    file: Exports
    nodes: list[SgNode]  # Several for overloads and merged declarations.


Found = Exports | Definition | Member


class JavaScriptApi:
    def __init__(self, contents: Contents, name: str) -> None:
        self.contents, self.name = contents, name
        self._files: dict[str, Exports] = {}
        self._asked: dict[tuple[str, str], Found] = {}

    def lookup(self, route: Route) -> Member:
        if not route:
            return UNKNOWN
        files = self._entries(route[0])
        if not files:
            return (
                ABSENT if route[0] != self.name and len(route) == 1 and manifest(self.contents) else UNKNOWN
            )
        answers = [self._describe(found) for found in self._find(route)]
        present = [answer for answer in answers if answer.state == "present"]
        if refused := [answer for answer in answers if answer.state == "absent" and answer.message]:
            doubted = any(
                answer.body and answer.kind != "type" and not answer.signature for answer in present
            )
            return replace(refused[0], state="undeclared") if doubted else refused[0]
        if not present:
            agreed = (state for state in (ABSENT, UNKNOWN) if all(each is state for each in answers))
            return next(agreed, UNDECLARED)
        best = min(
            present, key=lambda answer: ("function", "class", "value", "module", "type").index(answer.kind)
        )
        return replace(
            best,
            message=max((answer.message for answer in present), key=len),
            signature=next((answer.signature for answer in present if answer.signature), None),
            import_only=len(route) == 1 and is_import_only(self.contents, files),
        )

    def names(self, route: Route) -> list[str]:
        names: list[str] = []
        for found in self._find(route) if route else ():
            if isinstance(found, Exports):
                names += found.names
                found = self._bound(found, [found.whole]) if found.whole else found
            if isinstance(found, Definition):
                names += [name for node in found.nodes for name in members(node)]
        return list(dict.fromkeys(names))

    def homes(self, name: str) -> list[str]:
        exports = manifest(self.contents).get("exports")
        keys = (
            [key for key in exports if key.startswith(".") and "*" not in key]
            if isinstance(exports, dict)
            else []
        )
        specifiers = [self.name + key[1:] for key in keys[:20]]
        return [f"{each}.{name}" for each in specifiers if self.lookup((each, name)).state == "present"]

    def _entries(self, specifier: str) -> list[str]:
        return entries(self.contents, specifier[len(self.name) + 1 :])

    def _find(self, route: Route) -> list[Found]:
        """One answer for each entry file."""
        found = [self._load(file) for file in self._entries(route[0])]
        for step in route[1:]:
            found = [self._step(each, step) for each in found]
        return found

    def _load(self, file: str | None) -> Found:
        if not file or not re.search(r"\.[cm]?[jt]sx?$", file) or not (text := self.contents.read(file)):
            return Member()
        if file not in self._files:
            self._files[file] = Exports(file, text)
        return self._files[file]

    def _module(self, origin: Exports, specifier: str) -> Found:
        path = posixpath.join(posixpath.dirname(origin.file), specifier)
        return self._load(locate(self.contents, path, origin.typed) if specifier.startswith(".") else None)

    def _step(self, holder: Found, name: str) -> Found:
        if name == INSTANCE:
            holder = self._itself(holder)
            is_class = isinstance(holder, Definition) and any(node.kind() in CLASSES for node in holder.nodes)
            return holder if is_class else UNKNOWN
        if isinstance(holder, Exports):
            if (holder.file, name) not in self._asked:
                self._asked[holder.file, name] = UNKNOWN  # What a cycle sees.
                self._asked[holder.file, name] = self._exported(holder, name)
            return self._asked[holder.file, name]
        if isinstance(holder, Member):
            return UNKNOWN
        tables = [members(node) for node in holder.nodes]
        if nodes := [node for table in tables for node in table.get(name, ())]:
            return self._bound(holder.file, list(nodes))
        complete = any(tables) and not any("*" in table for table in tables)
        return (
            UNDECLARED
            if complete and not re.search(rf"\.{re.escape(name)}\s*=[^=]", holder.file.text)
            else UNKNOWN
        )

    def _exported(self, file: Exports, name: str) -> Found:
        if name in file.names:
            return self._bound(file, file.names[name])
        sources = [self._module(file, star) for star in file.stars]
        # A default import may hold the name as well, and is not told apart from the module.
        values = [*([file.whole] if file.whole else []), *file.names.get("default", ())]
        answers = [
            self._step(each, name) for each in (*sources, *(self._bound(file, [value]) for value in values))
        ]
        if found := [each for each in answers if not isinstance(each, Member) or each.state == "present"]:
            return found[0]
        if any(each is UNKNOWN for each in answers) or not file.closed:
            return UNKNOWN
        literal = all(value.kind() == "object" for value in values if isinstance(value, SgNode))
        return (
            ABSENT
            if all(each is ABSENT for each in answers[: len(sources) if literal else None])
            else UNDECLARED
        )

    def _bound(self, file: Exports, bindings: list[Binding], depth: int = 0) -> Found:
        """Goes through imports and plain names. What is bound is present, whatever it leads to."""
        first, found = bindings[0], None
        if depth > MAX_DEPTH:
            return Member()
        if isinstance(first, Imported):
            module = self._module(file, first.specifier)
            found = self._step(module, first.name) if first.name else module
        elif first.kind() in ("identifier", "shorthand_property_identifier") and first.text() in file.locals:
            found = self._bound(file, file.locals[first.text()], depth + 1)
        elif first.kind() in ("variable_declarator", "pair") and (value := first.field("value")):
            found = self._bound(file, [value], depth + 1)
        elif first.kind() == "member_expression" and (holder := first.field("object")):
            found = self._step(self._bound(file, [holder], depth + 1), field_text(first, "property"))
        elif specifier := required(first):
            found = self._module(file, specifier)
        if found is None:
            return Definition(file, [each for each in bindings if isinstance(each, SgNode)])
        return Member() if found is ABSENT or found is UNDECLARED or found is UNKNOWN else found

    def _itself(self, found: Found) -> Found:
        """What a module is when it is called or constructed."""
        for _ in range(MAX_DEPTH):
            if not isinstance(found, Exports) or not (found.whole or "default" in found.names):
                break
            found = self._bound(found, [found.whole] if found.whole else found.names["default"])
        return found

    def _describe(self, found: Found) -> Member:
        itself = self._itself(found)
        if isinstance(itself, Exports):
            return Member(kind="module" if itself.closed else "value")
        if isinstance(itself, Member):
            return itself
        node = itself.nodes[0]
        maker = (
            itself.file.locals.get(field_text(node, "function"), [None])[0]
            if node.kind() == "call_expression"
            else None
        )
        if isinstance(maker, SgNode) and (message := refusal(maker, node)):
            return Member("absent", message=message)
        if node.kind() in FUNCTIONS and itself is found and (message := refusal(node)):
            return Member("absent", message=message)
        return describe(itself.nodes, itself.file.typed)
