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
        self._is_module = False
        root = parse(file, text)
        for statement in parts(root):
            self._statement(statement)
        understood = [] if self._is_module else [self._commonjs(each) for each in _mentions(root)]
        # Otherwise code that is not understood may add to the exports.
        self.closed = self._is_module or (bool(understood) and all(understood))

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

    def _commonjs(self, mention: SgNode) -> bool:
        """Records what one mention of `exports` does, at any depth, and says whether that is understood."""
        holder = (mention.parent() if mention.kind() == "property_identifier" else mention) or mention
        around = holder.parent()
        if not around or holder.text() not in EXPORTS:
            return False
        arguments, call = parts(around), around.parent() or around
        if around.kind() == "member_expression":
            if value := _assigned(around):
                self.names[field_text(around, "property")] = [value]
            return True
        if value := _assigned(holder):
            if call.kind() != "expression_statement":
                return False  # Something else holds the object too, and may add to it.
            if (call.parent() or call).kind() == "program":
                self.whole = value
            elif source := required(value):  # One build for development and one for production.
                self.stars.append(source)
            return self.whole is value or bool(required(value))
        function = field_text(call, "function") if around.kind() == "arguments" and len(arguments) > 1 else ""
        if function == "Object.defineProperty" and (name := literal(arguments[1])):
            self.names[name] = [call]
            return True
        if "__exportStar" in function and (source := required(arguments[0])):
            self.stars.append(source)
            return True
        return False


def _assigned(target: SgNode) -> SgNode | None:
    around = target.parent()
    if around and around.kind() == "assignment_expression" and field_text(around, "left") == target.text():
        return around.field("right")
    return None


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


def _mentions(root: SgNode) -> list[SgNode]:
    return root.find_all(regex="^exports$", any=[{"kind": "identifier"}, {"kind": "property_identifier"}])
