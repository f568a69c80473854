"""Reads what one file of a JavaScript package declares and exports."""

import re
from dataclasses import dataclass

from ast_grep_py import SgNode

from runs.impact.javascript.entries import TYPES
from runs.impact.javascript.syntax import field_text, has_token, literal, parse, parts

EXPORTS = ("exports", "module.exports")


@dataclass(frozen=True)
class Imported:
    specifier: str
    name: str = ""  # Empty for the whole module.


Binding = SgNode | Imported


class Exports:
    def __init__(self, file: str, text: str) -> None:
        self.file, self.typed = file, file.endswith(TYPES)
        self.locals: dict[str, list[Binding]] = {}
        self.names: dict[str, list[Binding]] = {}
        self.stars: list[str] = []
        self.whole: SgNode | None = None  # `module.exports = x` or `export = x`
        self.text = text
        self._understood = 0  # Mentions of `exports` whose meaning is known.
        self._is_module = False
        root = parse(file, text)
        for statement in parts(root):
            self._statement(statement)
        # Otherwise code that is not understood may add to the exports.
        self.closed = self._is_module or 0 < _mentions(root) <= self._understood

    def _statement(self, node: SgNode) -> None:
        kind = node.kind()
        if kind == "export_statement":
            self._is_module = True
            self._export(node)
        elif kind == "import_statement":
            source = field_text(node, "source")
            for each in node.find_all(kind="import_specifier"):
                name = field_text(each, "name")
                self.locals[field_text(each, "alias") or name] = [Imported(source, name)]
        elif kind == "expression_statement":
            for expression in parts(node):
                self._commonjs(expression)
        else:
            for name, value in declared(node):
                self.locals.setdefault(name, []).append(value)
                if self.typed and "export {" not in self.text and "export =" not in self.text:
                    self.names.setdefault(name, []).append(value)

    def _export(self, node: SgNode) -> None:
        source, value = literal(node.field("source")), (parts(node) or [node])[-1]
        if source and has_token(node, "*"):
            self.stars.append(source)
        elif has_token(node, "="):
            self.whole = value
        elif has_token(node, "default"):
            self.names["default"] = [value]
        for part in parts(node):
            if part.kind() == "namespace_export":
                self.names[parts(part)[0].text()] = [Imported(source or "")]
            for each in parts(part) if part.kind() == "export_clause" else ():
                name = field_text(each, "name")
                binding = Imported(source, name) if source else each.field("name") or each
                self.names[field_text(each, "alias") or name] = [binding]
            for name, value in declared(part):
                self.locals.setdefault(name, []).append(value)
                self.names.setdefault(name, []).append(value)

    def _commonjs(self, node: SgNode) -> None:
        left, right, arguments = node.field("left"), node.field("right"), parts(node.field("arguments"))
        if node.kind() == "assignment_expression" and left and right:
            if left.text() in EXPORTS:
                self.whole = self.whole if right.kind() == "assignment_expression" else right
                self._understood += 1
            elif left.kind() == "member_expression" and field_text(left, "object") in EXPORTS:
                self.names[field_text(left, "property")] = [right]
                self._understood += 1
            self._commonjs(right)
        elif len(arguments) > 1 and (function := field_text(node, "function")):
            if (
                function == "Object.defineProperty"
                and arguments[0].text() in EXPORTS
                and literal(arguments[1])
            ):
                self.names[literal(arguments[1]) or ""] = [node]
                self._understood += 1
            elif "__exportStar" in function and (source := required(arguments[0])):
                self.stars.append(source)
                self._understood += 1


def declared(node: SgNode) -> list[tuple[str, SgNode]]:
    kind = node.kind()
    if kind in ("ambient_declaration", "lexical_declaration", "variable_declaration", "export_statement"):
        return [pair for part in parts(node) for pair in declared(part)]
    name = node.field("name")
    if name and name.kind().endswith("pattern"):
        return [(word, name) for word in re.findall(r"[\w$]+", name.text())]
    return [(name.text(), node)] if name else []


def required(node: SgNode) -> str | None:
    arguments = parts(node.field("arguments"))
    return literal(arguments[0]) if arguments and field_text(node, "function") == "require" else None


def _mentions(root: SgNode) -> int:
    return len(
        root.find_all(regex="^exports$", any=[{"kind": "identifier"}, {"kind": "property_identifier"}])
    )
